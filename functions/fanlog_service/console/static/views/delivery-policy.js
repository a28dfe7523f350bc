// Showing and editing a subscription's delivery policy.

import { get } from "../api/client.js";
import { h } from "../ui/dom.js";
import { duration, number, words } from "../ui/format.js";
import { choice, field, input, select } from "../ui/form.js";
import { card, facts, padded } from "../ui/page.js";
import { openEditor } from "./subscription-editor.js";
import { kindOf, retryDelaysField } from "./subscription-fields.js";
import { writeButton } from "./write-button.js";

export function policyCard(subscription) {
  const edit = () =>
    openEditor(subscription, {
      title: "Edit delivery policy",
      submitLabel: "Save policy",
      fieldsOf,
      summaryOf,
      outcomeOf: () => "Saved the delivery policy. It applies to the backlog too.",
    });
  const actions = writeButton("Edit policy", edit, { class: "small" });
  return card("Delivery policy", padded(facts(summaryOf(subscription))), actions);
}

function summaryOf({ protocol, deliveryPolicy: policy }) {
  const push = protocol !== "pull";
  return {
    Guarantee: words(policy.guarantee),
    Timeout: push && duration(policy.timeoutSeconds),
    "Retry delays": push && (policy.retryDelaysSeconds.map(duration).join(", ") || "No retries"),
    "When exhausted": push && words(policy.onExhausted),
    Concurrency: push && `Up to ${number(policy.maxConcurrency)}`,
    "Rate limit": push && (policy.maxPerSecond ? `${number(policy.maxPerSecond)} a second` : "None"),
    "Backlog limit": policy.maxBacklog
      ? `${number(policy.maxBacklog)}. ${words(policy.overflow)} beyond it`
      : "None",
    "Delivery limit": !push && (policy.maxDeliveries ? number(policy.maxDeliveries) : "None"),
    "Raw delivery": policy.raw && "Yes",
    "Content type": policy.contentType ?? false,
  };
}

async function fieldsOf(subscription) {
  const { topicId, deliveryPolicy: policy } = subscription;
  const kind = kindOf(subscription);
  const push = kind !== "pull";
  const fifo = push && (await get(`/v1/topics/${topicId}`)).type === "fifo";
  const readers = {};

  /** `make(attributes, value)` makes a setting's control, and `read(control)` takes its value. */
  function setting(key, make, read) {
    const control = make({ name: `deliveryPolicy.${key}` }, policy[key]);
    readers[key] = () => read(control);
    return control;
  }
  const whole = (key, max, required = false) =>
    setting(
      key,
      (named, value) => input({ ...named, type: "number", min: 1, max, required, value }),
      (control) => (control.value ? control.valueAsNumber : null),
    );
  const oneOf = (key, values) =>
    setting(
      key,
      (named, value) =>
        select(
          values.map((each) => [each, words(each)]),
          value,
          named,
        ),
      (control) => control.value,
    );
  const text = (key) =>
    setting(
      key,
      (named, value) => input({ ...named, value }),
      (control) => control.value.trim() || null,
    );
  const flag = (key) =>
    setting(
      key,
      (named, checked) => h("input", { ...named, type: "checkbox", checked }),
      (control) => control.checked,
    );

  const delays = push && retryDelaysField(policy.retryDelaysSeconds, "no retries");
  const paired = [
    field("Guarantee", oneOf("guarantee", ["atLeastOnce", "atMostOnce"]), "At most once never retries."),
    push && [
      field("Timeout", whole("timeoutSeconds", 30, true), "Seconds, up to 30."),
      field("Concurrency", whole("maxConcurrency", 10_000, true), "Requests at once."),
      field("Rate limit", whole("maxPerSecond", 100), "Optional. Requests a second."),
    ],
    !push && field("Delivery limit", whole("maxDeliveries", 1000), "Optional. Pulls before a dead letter."),
    field(
      "Backlog limit",
      whole("maxBacklog", 1e9),
      push ? "Optional." : "Optional. The oldest are dropped.",
    ),
    push && field("Beyond the limit", oneOf("overflow", ["deadLetter", "dropNewest"])),
    fifo &&
      field("When exhausted", oneOf("onExhausted", ["block", "deadLetter"]), "Block holds up the group."),
    kind === "webhook" && field("Content type", text("contentType"), "Optional. For raw delivery."),
  ];
  const raw = push && kind !== "sms" && choice(flag("raw"), "Raw delivery", "Sends the body alone.");

  function read() {
    const stated = Object.fromEntries(Object.entries(readers).map(([key, reader]) => [key, reader()]));
    if (stated.maxBacklog === null) stated.overflow = null;
    return { deliveryPolicy: { ...stated, retryDelaysSeconds: push ? delays.read() : undefined } };
  }

  return { fields: [delays.fields, h("div", { class: "pair" }, paired), raw], read };
}
