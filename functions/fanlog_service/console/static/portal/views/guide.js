// What the author of an endpoint needs to know.

import { copyButton } from "../../ui/buttons.js";
import { h } from "../../ui/dom.js";
import { code, verbatim } from "../../ui/format.js";
import { card, columns, padded, pageHeader } from "../../ui/page.js";
import { senderName } from "../session.js";

const REQUEST = String.raw`POST /webhooks
webhook-id: msg_…
webhook-timestamp: 1772352000
webhook-signature: v1,…

{
  "type": "Notification",
  "eventType": "invoice.paid",
  "clientRef": "INV-1042",
  "publishedAt": "2026-03-01T08:00:00Z",
  "body": "{\"amount\": 4200}",
  …
}`;

const NODE = `import { Webhook } from "standardwebhooks";

// Throws unless the signature is right.
const call = new Webhook(secret).verify(rawBody, headers);
if (call.confirmUrl) await fetch(call.confirmUrl);
else handle(call.eventType, JSON.parse(call.body));`;

const PYTHON = `from standardwebhooks import Webhook

# Raises unless the signature is right.
call = Webhook(secret).verify(raw_body, headers)
if "confirmUrl" in call:
    urllib.request.urlopen(call["confirmUrl"])
else:
    handle(call.get("eventType"), json.loads(call["body"]))`;

const p = (...text) => h("p", {}, text);
const unwrapped = (text) => h("div", { class: "sample" }, verbatim(text));

export function guideView() {
  const sample = (language, text) =>
    card(language, padded(unwrapped(text)), copyButton(text, `${language} code`));
  return [
    pageHeader("Guide", { about: `How to receive events from ${senderName()}.` }),
    columns(
      card("What arrives", padded(unwrapped(REQUEST), arrival())),
      h(
        "div",
        { class: "stack" },
        card("How to answer", padded(answering())),
        card("Check the signature", padded(checking())),
      ),
    ),
    columns(sample("Node.js", NODE), sample("Python", PYTHON)),
  ];
}

const arrival = () => [
  p(
    "The payload is the text in ",
    code("body"),
    ", and ",
    code("clientRef"),
    " is the event's reference. A test has ",
    code('"test": true'),
    ".",
  ),
  p("A new URL first gets one request with a ", code("confirmUrl"), ". Opening that link confirms it."),
];

const answering = () => [
  p(
    "Answer with a 2xx status at once, and do slow work afterwards. Anything else is retried, redirects included.",
  ),
  p(
    "An event can arrive twice, or out of order. Skip a ",
    code("webhook-id"),
    " that you have already handled.",
  ),
  p(
    "An endpoint is disabled if it fails for five days, or answers 410. Its events are kept until you resume it.",
  ),
];

const checking = () => [
  p("Anyone can call your URL, so check each request with the endpoint's signing secret."),
  p(
    "Signatures follow the Standard Webhooks specification, which has libraries for most languages. Give them the body exactly as it arrived.",
  ),
];
