import { post } from "../api/client.js";
import { openDetails, openForm } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { field, input, invalid, select } from "../ui/form.js";
import { copyable, link } from "../ui/page.js";
import { refresh } from "../ui/live.js";
import { toast } from "../ui/toast.js";
import { filterFields } from "./filter.js";

const PROTOCOLS = [
  ["webhook", "Webhook"],
  ["pull", "Pull"],
  ["sqs", "SQS queue"],
  ["sms", "SMS"],
];
const ENDPOINTS = {
  webhook: ["Endpoint URL", "https://example.com/hooks/orders"],
  sqs: ["Queue ARN", "arn:aws:sqs:us-east-1:111122223333:orders"],
  sms: ["Phone number", "+15005550006"],
};
const STARTS = [
  ["latest", "New messages only"],
  ["earliest", "The earliest message in the log"],
];

const listIn = (control) => control.value.split(/[\s,]+/).filter(Boolean);

export function openNewSubscription(topics) {
  if (topics.length === 0) return toast(["Create a ", link("/topics", "topic"), " first."], "bad");
  const topic = select(topics.map(({ topicId, name }) => [topicId, name]));
  const destination = destinationFields();
  const externalId = input({ maxlength: 256 });
  const eventTypes = input({ placeholder: "invoice.*, order.shipped" });
  const filter = filterFields();
  const startFrom = select(STARTS);
  openForm("New subscription", {
    fields: [
      h("div", { class: "pair" }, field("Topic", topic), field("Start from", startFrom)),
      field("External id", externalId, "Optional. Your own name for this subscription."),
      destination.fields,
      field("Event types", eventTypes, "Optional. Names or prefixes; blank is all."),
      filter.fields,
    ],
    submitLabel: "Subscribe",
    submit: () =>
      post(`/v1/topics/${topic.value}/subscriptions`, {
        ...destination.read(),
        ...filter.read(),
        externalId: externalId.value.trim() || undefined,
        eventTypes: listIn(eventTypes).length ? listIn(eventTypes) : undefined,
        startFrom: startFrom.value,
      }),
    done: showCreated,
  });
}

function destinationFields() {
  const kind = select(PROTOCOLS, "webhook", { onchange: showFields });
  const endpoint = input({ required: true });
  const routeIds = input({ required: true });
  const delays = input();
  const dependent = h("div", { class: "stack" });

  function showFields() {
    if (kind.value === "pull") return fill(dependent);
    const [label, placeholder] = ENDPOINTS[kind.value];
    endpoint.placeholder = placeholder;
    fill(
      dependent,
      field(label, endpoint),
      kind.value === "sms" && field("Route ids", routeIds, "Routes that can send, in order of preference."),
      field("Retry delays", delays, "Optional. Seconds before each retry, such as 5, 30, 300."),
    );
  }

  function read() {
    if (kind.value === "pull") return { protocol: "pull" };
    const address = endpoint.value.trim();
    const scheme = /^http:/i.test(address) ? "http" : "https";
    const seconds = listIn(delays);
    if (!seconds.every((each) => /^\d+$/.test(each)))
      throw invalid(delays, "give whole seconds, with commas.");
    return {
      protocol: kind.value === "webhook" ? scheme : kind.value,
      endpoint: address,
      routeIds: kind.value === "sms" ? listIn(routeIds) : undefined,
      deliveryPolicy: seconds.length ? { retryDelaysSeconds: seconds.map(Number) } : undefined,
    };
  }

  showFields();
  return { fields: [field("Protocol", kind), dependent], read };
}

function showCreated({ subscriptionId, protocol, signingSecret }) {
  refresh();
  const opening = link(`/subscriptions/${subscriptionId}`, "Open the subscription");
  if (!protocol.startsWith("http")) return toast(["Subscribed. ", opening]);
  openDetails("Keep the signing secret", [
    h("p", {}, "Your endpoint verifies our calls with it. It is not shown again."),
    copyable(signingSecret, "signing secret"),
    h("p", {}, "A confirmation request is on its way to the endpoint. ", opening),
  ]);
}
