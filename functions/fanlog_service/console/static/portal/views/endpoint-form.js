// Adding an endpoint, and editing one.

import { post } from "../../api/client.js";
import { isUnconfirmed, latestEndpoint } from "../../api/status.js";
import { openForm } from "../../ui/dialog.js";
import { h, uniqueId } from "../../ui/dom.js";
import { unquoted } from "../../ui/filters.js";
import { choice, field, fieldset, input, invalid, textarea } from "../../ui/form.js";
import { pollFaster, refresh } from "../../ui/live.js";
import { go } from "../../ui/page.js";
import { carefulSave } from "../../ui/revision.js";
import { toast } from "../../ui/toast.js";
import { listEndpoints, listEventTypes, session, topicPath } from "../session.js";
import { eventTypePicker } from "./event-type-picker.js";

const MAX_PER_SECOND = 100;

export async function openNewEndpoint() {
  const [catalogue, others] = await Promise.all([listEventTypes(), listEndpoints()]);
  if (others.length >= session.maxSubscriptions) {
    throw new Error(`You can have up to ${session.maxSubscriptions} endpoints. Remove one to add another.`);
  }
  const { fields, read } = endpointFields(null, catalogue, others);
  openForm("Add an endpoint", {
    fields,
    submitLabel: "Add endpoint",
    submit() {
      const wanted = read();
      const protocol = /^http:/i.test(wanted.endpoint) ? "http" : "https";
      return post(topicPath("/subscriptions"), { protocol, ...wanted }, { expand: true });
    },
    ifUncertain: () => "It may have been added all the same. Adding it again does no harm.",
    done({ subscriptionId, created }) {
      if (!created) toast("You have this endpoint already, so nothing was added.", "info");
      pollFaster();
      go(`/endpoints/${subscriptionId}`);
    },
  });
}

export async function openEditEndpoint(subscriptionId) {
  // The page's copy may be several seconds old.
  const [catalogue, all] = await Promise.all([listEventTypes(), listEndpoints()]);
  const endpoint = all.find((each) => each.subscriptionId === subscriptionId);
  if (!endpoint) throw new Error("This endpoint has been removed.");
  const others = all.filter((each) => each !== endpoint);
  const { fields, read } = endpointFields(endpoint, catalogue, others);
  const save = carefulSave(endpoint, summaryOf);
  openForm("Edit endpoint", {
    fields,
    submitLabel: "Save",
    submit() {
      const { endpoint: url, ...wanted } = read();
      // Giving a pending URL again repeats its confirmation request, but keeps headers from the old URL.
      const statesUrl = (seen) => url !== latestEndpoint(seen) || (seen.pendingEndpoint && wanted.headers);
      return save((seen) => (statesUrl(seen) ? { endpoint: url, ...wanted } : wanted));
    },
    done() {
      toast("Saved.");
      pollFaster();
      refresh();
    },
  });
}

const summaryOf = (endpoint) => ({
  URL: latestEndpoint(endpoint),
  "Event types": endpoint.eventTypes?.join(", ") ?? "All events",
  "Rate limit": String(endpoint.deliveryPolicy.maxPerSecond ?? "None"),
  Headers: endpoint.headerNames.join(", "),
  Confirmation: endpoint.confirmBy === "reply" ? "By its answer" : "By a link",
});

/** `current` is null for a new endpoint. */
function endpointFields(current, catalogue, others) {
  const url = input({
    required: true,
    inputmode: "url",
    placeholder: "https://example.com/webhooks",
    value: current && latestEndpoint(current),
  });
  const urlHint = [
    current && !isUnconfirmed(current)
      ? "A new URL takes over once it is confirmed. It keeps the secret, the history and the waiting events."
      : "Events arrive here as POST requests.",
    current?.headerNames.length > 0 && " If you change it, give the headers again below.",
  ];
  const types = eventTypePicker(catalogue, current?.eventTypes ?? null);
  const rate = input({
    type: "number",
    min: 1,
    max: MAX_PER_SECOND,
    value: current?.deliveryPolicy.maxPerSecond,
  });
  const rateHint = `Optional. Requests a second, 1 to ${MAX_PER_SECOND}. Events beyond it wait their turn.`;
  const headers = headerFields(current ?? { headerNames: [] });
  const confirmation = session.confirmByReply && confirmationFields(current?.confirmBy ?? "reply");

  function readUrl() {
    const value = unquoted(url.value);
    if (!/^https?:\/\//i.test(value)) throw invalid(url, "it must start with https://.");
    const changed = !current || value !== latestEndpoint(current);
    if (changed && others.some((each) => [each.endpoint, each.pendingEndpoint].includes(value))) {
      throw invalid(url, "another of your endpoints has it already.");
    }
    return value;
  }

  const more = h("div", { class: "stack" }, headers.fields, confirmation && confirmation.fields);
  return {
    fields: [
      field("URL", url, urlHint),
      types.fields,
      field("Rate limit", rate, rateHint),
      h("details", { open: current?.headerNames.length > 0 }, h("summary", {}, "More options"), more),
    ],
    read: () => ({
      endpoint: readUrl(),
      eventTypes: types.read(),
      deliveryPolicy: { maxPerSecond: rate.value ? rate.valueAsNumber : null },
      headers: headers.read(),
      confirmBy: confirmation ? confirmation.read() : undefined,
    }),
  };
}

function headerFields({ headerNames, pendingEndpoint }) {
  // The stored ones are the old URL's, which this form leaves alone while a new one is pending.
  const storedNames = pendingEndpoint ? [] : headerNames;
  const text = textarea({ rows: 2, placeholder: "Authorization: Bearer …" });
  const clear = h("input", { type: "checkbox" });
  const sentTo = pendingEndpoint ? "only to the URL above" : "with every request";
  const hint = storedNames.length
    ? `These add to or replace the stored ones: ${storedNames.join(", ")}. A new URL gets only what is given here.`
    : `Optional. One to a line, sent ${sentTo}. Their values are not shown again.`;

  function parsed(line) {
    const [, name, value] = line.match(/^([^:]+):(.*)$/) ?? [];
    if (!name) throw invalid(text, "write each as a name, a colon and a value.");
    return [name.trim(), value.trim()];
  }

  function read() {
    const lines = text.value.split("\n").filter((line) => line.trim());
    const removed = clear.checked ? storedNames.map((name) => [name, null]) : [];
    const given = lines.map(parsed);
    const names = given.map(([name]) => name.toLowerCase());
    const [repeated] = given.find((_, index) => names.indexOf(names[index]) < index) ?? [];
    if (repeated) throw invalid(text, `${repeated} is given more than once.`);
    const changes = [...removed, ...given];
    return changes.length ? Object.fromEntries(changes) : undefined;
  }

  const fields = [
    field("Headers", text, hint),
    storedNames.length > 0 && choice(clear, "Remove the stored headers"),
  ];
  return { fields, read };
}

function confirmationFields(chosen) {
  const name = uniqueId();
  const [reply, link] = ["reply", "link"].map((way) =>
    h("input", { type: "radio", name, checked: way === chosen }),
  );
  const fields = fieldset(
    "Confirmation",
    choice(
      reply,
      "By its answer",
      "A new URL is confirmed when it answers a first request with a 2xx status.",
    ),
    choice(link, "By a link", "That request holds a link, which you or your code must open."),
  );
  return { fields, read: () => (reply.checked ? "reply" : "link") };
}
