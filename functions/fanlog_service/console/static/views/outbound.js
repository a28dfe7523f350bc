// One outbound, with its ledger as a timeline.

import { get } from "../api/client.js";
import { badge, stateBadge, toneOf } from "../ui/badges.js";
import { h } from "../ui/dom.js";
import { code, muted, time, words } from "../ui/format.js";
import { live } from "../ui/live.js";
import {
  card,
  columns,
  copyable,
  facts,
  link,
  padded,
  pageHeader,
  refreshButton,
  timeline,
} from "../ui/page.js";
import { notice } from "../ui/states.js";
import { listRoutes, routeName } from "./route-names.js";

const CONFLICT = "The carrier contradicted itself. The first final state stands, and the ledger keeps both.";

export async function outboundView({ outboundId }) {
  const load = () => get(`/v1/outbound/${outboundId}`);
  const [initial, routeLink] = await Promise.all([load(), routeLinker()]);
  return live(load, (outbound) => record(outbound, routeLink), { initial, poll: true });
}

export const outboundBadges = ({ state, conflict }) =>
  h("span", { class: "row" }, stateBadge(state), conflict && badge("Conflict", "warn"));

/** Gives a function that links to a route by its name, or by its id if the names could not be read. */
export async function routeLinker() {
  const routes = await listRoutes().catch(() => []);
  return (routeId) => link(`/routes/${routeId}`, routeName(routes, routeId) ?? code(routeId));
}

function record(outbound, routeLink) {
  const { outboundId, recipient, clientRef, conflict, attempts, ledger } = outbound;
  const summary = facts({
    Id: copyable(outboundId, "outbound id"),
    Recipient: recipient,
    "Client reference": clientRef,
    Reason: outbound.reason ?? false,
    "Provider code": outbound.providerCode ?? false,
    Version: outbound.version,
  });
  return h(
    "div",
    { class: "stack" },
    pageHeader(recipient ?? clientRef ?? outboundId, {
      trail: [link("/outbound", "Outbound")],
      status: outboundBadges(outbound),
      actions: refreshButton(),
    }),
    conflict && notice("warn", h("strong", {}, "Conflict. "), CONFLICT),
    columns(
      card(
        "Ledger",
        padded(
          timeline(
            "Ledger",
            ledger.map((fact) => event(fact, attempts.length > 1)),
          ),
        ),
      ),
      card(
        "Details",
        padded(
          summary,
          attempts.map((attempt, index) => attemptDetails(attempt, index, routeLink)),
        ),
      ),
    ),
  );
}

function event({ status, state, source, at, attempt, providerRef, providerCode, reason }, severalAttempts) {
  const remarks = [
    words(source),
    severalAttempts && `attempt ${attempt}`,
    providerRef,
    providerCode && `code ${providerCode}`,
    reason,
  ];
  return {
    tone: toneOf(state),
    // A provider's own word is shown where it is not ours.
    title:
      source === "receipt"
        ? [state && stateBadge(state), status !== state && code(status)]
        : stateBadge(status),
    when: muted(time(at)),
    details: h("p", { class: "muted" }, remarks.filter(Boolean).join(" · ")),
  };
}

function attemptDetails({ routeId, outcome, parts, deadline }, index, routeLink) {
  const part = ({ providerRef, state }) => h("div", { class: "row" }, code(providerRef), stateBadge(state));
  return [
    h("h3", {}, `Attempt ${index + 1}`),
    facts({
      Route: routeLink(routeId),
      Outcome: words(outcome),
      Parts: parts.length > 0 && parts.map(part),
      "Receipt deadline": time(deadline),
    }),
  ];
}
