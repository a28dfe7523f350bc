// The fields that both subscribing and editing have.

import { unquoted } from "../ui/filters.js";
import { field, input, invalid, listIn, numbersIn } from "../ui/form.js";

const ENDPOINTS = {
  webhook: ["Endpoint URL", "https://example.com/hooks/orders"],
  sqs: ["Queue ARN", "arn:aws:sqs:us-east-1:111122223333:orders"],
  sms: ["Phone number", "+15005550006"],
};

export const kindOf = ({ protocol }) => (protocol.startsWith("http") ? "webhook" : protocol);

export function endpointField(kind, value, hint) {
  const [label, placeholder] = ENDPOINTS[kind];
  const control = input({ name: "endpoint", required: true, placeholder, value });

  function read() {
    const text = unquoted(control.value);
    if (kind === "webhook" && !/^https?:\/\//i.test(text))
      throw invalid(control, "it must start with https://.");
    return kind === "sms" ? text.replace(/[\s().-]/g, "") : text;
  }

  return { fields: field(label, control, hint), read };
}

/** `read` gives null for all event types. */
export function eventTypesField(eventTypes) {
  const control = input({
    name: "eventTypes",
    placeholder: "invoice.*, order.shipped",
    value: eventTypes?.join(", "),
  });
  return {
    fields: field("Event types", control, "Optional. Names or prefixes; blank is all."),
    read: () => (listIn(control).length ? listIn(control) : null),
  };
}

export function retryDelaysField(seconds, whenBlank) {
  const control = input({ name: "deliveryPolicy.retryDelaysSeconds", value: seconds?.join(", ") });
  const hint = `Seconds before each retry, such as 5, 30, 300. Blank is ${whenBlank}.`;
  return { fields: field("Retry delays", control, hint), read: () => numbersIn(control) };
}
