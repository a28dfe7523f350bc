// One outbound, with its ledger as a timeline.

import { get, remove } from "../api/client.js";
import { addressOf } from "../ui/address.js";
import { badge, stateBadge, toneOf } from "../ui/badges.js";
import { openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { code, muted, time, words } from "../ui/format.js";
import { live } from "../ui/live.js";
import {
  card,
  columns,
  copyable,
  facts,
  go,
  link,
  padded,
  pageHeader,
  refreshButton,
  timeline,
} from "../ui/page.js";
import { toast } from "../ui/toast.js";
import { outboundNotices, reasonText } from "./outbound-notices.js";
import { routeLinker } from "./route-names.js";
import { writeButton } from "./write-button.js";

export async function outboundView({ outboundId }) {
  const load = () => get(`/v1/outbound/${outboundId}`);
  const [initial, routeLink] = await Promise.all([load(), routeLinker()]);
  return live(load, (outbound) => record(outbound, routeLink), { initial, poll: true });
}

export const outboundBadges = ({ state, conflict }) =>
  h("span", { class: "row" }, stateBadge(state), conflict && badge("Conflict", "warn"));

function record(outbound, routeLink) {
  const { outboundId, recipient, clientRef, reason, attempts, ledger } = outbound;
  const summary = facts({
    Id: copyable(outboundId, "outbound id"),
    Recipient: recipient && link(addressOf("/outbound", { recipient }), recipient),
    "Client reference": clientRef,
    Route: attempts.length === 0 && routeLink(outbound.routeId),
    Attempts: attempts.length === 0 && "None",
    Reason: reasonText(reason) ?? false,
    "Provider code": outbound.providerCode ?? false,
    Version: outbound.version,
  });
  return h(
    "div",
    { class: "stack" },
    pageHeader(recipient ?? clientRef ?? outboundId, {
      trail: [link("/outbound", "Outbound")],
      status: outboundBadges(outbound),
      actions: [refreshButton(), writeButton("Erase", () => confirmErase(outbound))],
    }),
    outboundNotices(outbound),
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
    // A fact about no attempt is a decision of our own, and involves no carrier.
    attempt === 0 ? "Fanlog" : words(source),
    severalAttempts && attempt > 0 && `attempt ${attempt}`,
    providerRef,
    providerCode && `code ${providerCode}`,
    source === "receipt" ? reason : reasonText(reason),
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
      "Receipt deadline": outcome !== "refused" && time(deadline),
    }),
  ];
}

function confirmErase({ outboundId, state }) {
  const text =
    state === "queued"
      ? "If the text is still queued, it will not be sent."
      : "It does not call back a message that a carrier has.";
  openForm("Erase this outbound?", {
    fields: [
      h(
        "p",
        {},
        "This erases ",
        code(outboundId),
        ", with its recipient and its ledger. It cannot be undone.",
      ),
      h("p", {}, text, " The daily report still counts it."),
    ],
    submitLabel: "Erase outbound",
    tone: "danger",
    submit: () => remove(`/v1/outbound/${outboundId}`),
    done() {
      toast("Erased the outbound.");
      go("/outbound");
    },
  });
}
