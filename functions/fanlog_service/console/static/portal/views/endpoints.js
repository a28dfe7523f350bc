import { button } from "../../ui/buttons.js";
import { h } from "../../ui/dom.js";
import { code, counted, muted } from "../../ui/format.js";
import { live } from "../../ui/live.js";
import { card, link, pageHeader } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { ifWritable, listEndpoints, senderName, session } from "../session.js";
import { openNewEndpoint } from "./endpoint-form.js";
import { endpointBadge } from "./status.js";

const NAMED_TYPES = 2;

export const endpointName = ({ endpoint, subscriptionId }) => endpoint ?? subscriptionId;
export const endpointLink = (each) => link(`/endpoints/${each.subscriptionId}`, endpointTitle(each));

/** Its name, with leave to break the line before each part of the URL. */
export const endpointTitle = (endpoint) =>
  endpointName(endpoint)
    .split(/(?<![:/])(?=[/?&])/)
    .map((part) => [part, h("wbr")]);

export async function endpointsView() {
  const initial = await listEndpoints();
  const render = (endpoints) => (endpoints.length ? endpointsTable(endpoints) : firstSteps());
  return [
    pageHeader("Endpoints", {
      about: `An endpoint is a URL of yours that ${senderName()} calls when something happens.`,
      actions: ifWritable(button("Add endpoint", openNewEndpoint, { class: "primary" })),
    }),
    card(null, live(listEndpoints, render, { initial, poll: true })),
  ];
}

function endpointsTable(endpoints) {
  const url = (each) => [
    endpointLink(each),
    each.pendingEndpoint && h("small", { class: "clip muted" }, "Changing to ", each.pendingEndpoint),
  ];
  const columns = [
    ["URL", url, "wide lead"],
    ["Status", endpointBadge],
    ["Event types", ({ eventTypes }) => muted(typesInBrief(eventTypes))],
  ];
  return table("Endpoints", columns, endpoints);
}

function typesInBrief(eventTypes) {
  if (!eventTypes) return "All events";
  const text = eventTypes.join(", ");
  return eventTypes.length > NAMED_TYPES || text.length > 40
    ? counted(eventTypes.length, "type")
    : code(text);
}

function firstSteps() {
  if (session.readOnly) return empty("No endpoints yet", "This link is read-only, so it cannot add one.");
  const step = (title, ...text) => h("li", {}, h("strong", {}, title), h("p", { class: "muted" }, text));
  return [
    empty("No endpoints yet", "It takes three steps to start receiving events."),
    h(
      "ol",
      { class: "steps" },
      step("Add an endpoint", "Give its URL, and choose from the ", link("/event-types", "event types"), "."),
      step("Confirm it", "It gets one request first, to check that it wants these events."),
      step(
        "Send a test",
        "See what it answers. The ",
        link("/guide", "guide"),
        " shows how to handle a request.",
      ),
    ),
  ];
}
