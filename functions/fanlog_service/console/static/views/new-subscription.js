import { post } from "../api/client.js";
import { isUnconfirmed } from "../api/status.js";
import { openDetails, openForm } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { field, input, select } from "../ui/form.js";
import { live, refresh } from "../ui/live.js";
import { copyable, link } from "../ui/page.js";
import { toast } from "../ui/toast.js";
import { askAgain, showAsked } from "./confirmation.js";
import { filterFields } from "./filter.js";
import { listRoutes, routeFields } from "./route-names.js";
import { endpointField, eventTypesField, kindOf, retryDelaysField } from "./subscription-fields.js";
import { topicField } from "./topic-field.js";

const KINDS = [
  ["webhook", "Webhook"],
  ["pull", "Pull"],
  ["sqs", "SQS queue"],
  ["sms", "SMS"],
];
const STARTS = [
  ["latest", "New messages only"],
  ["earliest", "The earliest message in the log"],
];

/** Without a topic, it asks for one. */
export function openNewSubscription(given) {
  const topic = given ? { fields: null, read: () => given.topicId } : topicField();
  const destination = destinationFields();
  const externalId = input({ name: "externalId", maxlength: 256 });
  const eventTypes = eventTypesField();
  const filter = filterFields();
  const startFrom = select(STARTS, "latest", { name: "startFrom" });
  openForm(given ? `New subscription to ${given.name}` : "New subscription", {
    fields: [
      topic.fields,
      h(
        "div",
        { class: "pair" },
        field("External id", externalId, "Optional. Your own name for it."),
        field("Start from", startFrom),
      ),
      destination.fields,
      eventTypes.fields,
      filter.fields,
    ],
    submitLabel: "Subscribe",
    async submit() {
      const wanted = {
        ...destination.read(),
        ...filter.read(),
        externalId: externalId.value.trim() || undefined,
        eventTypes: eventTypes.read(),
        startFrom: startFrom.value,
      };
      return post(`/v1/topics/${await topic.read()}/subscriptions`, wanted, { expand: true });
    },
    done: showOutcome,
  });
}

function destinationFields() {
  const kind = select(KINDS, "webhook", { onchange: showFields });
  const endpoints = {};
  const delays = retryDelaysField(null, "the default schedule");
  const dependent = h("div", { class: "stack" });
  let routes, routesRegion;

  function showFields() {
    if (kind.value === "pull") return fill(dependent);
    endpoints[kind.value] ??= endpointField(kind.value);
    if (kind.value === "sms") routesRegion ??= live(listRoutes, (all) => (routes = routeFields(all)).fields);
    fill(dependent, endpoints[kind.value].fields, kind.value === "sms" && routesRegion, delays.fields);
  }

  function read() {
    if (kind.value === "pull") return { protocol: "pull" };
    if (kind.value === "sms" && !routes) throw new Error("Choose a route, once the routes have loaded.");
    const endpoint = endpoints[kind.value].read();
    const scheme = /^http:/i.test(endpoint) ? "http" : "https";
    const seconds = delays.read();
    return {
      protocol: kind.value === "webhook" ? scheme : kind.value,
      endpoint,
      routeIds: kind.value === "sms" ? routes.read() : undefined,
      deliveryPolicy: seconds.length ? { retryDelaysSeconds: seconds } : undefined,
    };
  }

  showFields();
  return { fields: [field("Protocol", kind), dependent], read };
}

function showOutcome(subscription) {
  refresh();
  const { subscriptionId, created, confirmationRequested, signingSecret } = subscription;
  const opening = link(`/subscriptions/${subscriptionId}`, "Open the subscription");
  const request = confirmationRequested && "A confirmation request is on its way to the endpoint. ";
  const secret = kindOf(subscription) === "webhook" && [
    h("p", {}, "Your endpoint verifies our calls with this signing secret."),
    copyable(signingSecret, "signing secret"),
  ];
  if (created && !secret) return toast(["Subscribed. ", request, opening]);
  if (created) return openDetails("Keep the signing secret", [secret, h("p", {}, request, opening)]);

  const title = "This subscription already exists";
  const unasked = isUnconfirmed(subscription) && !confirmationRequested;
  const waiting = unasked && "Its endpoint has yet to confirm, and was not asked again just now. ";
  const content = [h("p", {}, "Nothing was created. ", request, waiting, opening), secret];
  if (!unasked) return openDetails(title, content);
  openForm(title, {
    fields: content,
    submitLabel: "Ask again",
    cancelLabel: "Close",
    submit: () => askAgain(subscription),
    done: showAsked,
  });
}
