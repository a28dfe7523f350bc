// Creating a route, and showing the URL to give its provider.

import { get, nullIfAbsent, post } from "../api/client.js";
import { button } from "../ui/buttons.js";
import { openDialog, openForm } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { unquoted } from "../ui/filters.js";
import { code } from "../ui/format.js";
import { choice, field, input, invalid, listIn, select, textarea } from "../ui/form.js";
import { refresh } from "../ui/live.js";
import { copyable, link } from "../ui/page.js";
import { notice } from "../ui/states.js";

const PROVIDERS = {
  twilio: { label: "Twilio", secret: "The account's Auth Token.", own: twilioFields },
  vonage: { label: "Vonage", secret: "The signature secret, not the API secret.", own: vonageFields },
  whatsapp: { label: "WhatsApp", secret: "The Meta app's secret.", own: whatsappFields },
  sendgrid: { label: "SendGrid", secret: "The Event Webhook's verification key, in base64 or PEM." },
  smpp: { label: "SMPP, Kannel or Jasmin", own: smppFields },
  generic: { label: "Another, in the generic format", secret: "A Standard Webhooks secret: whsec_…" },
};

const textIn = (control) => control.value.trim() || undefined;
const numberIn = (control) => control.valueAsNumber || undefined;

export function openNewRoute() {
  const name = input({ name: "name", required: true });
  const labels = Object.entries(PROVIDERS).map(([value, { label }]) => [value, label]);
  const provider = select(labels, "twilio", { onchange: showProvider });
  const urlToken = h("input", { type: "checkbox" });
  const allowlist = input({ name: "allowlist", placeholder: "203.0.113.0/24" });
  const statusTopic = input({ name: "statusTopicId" });
  const deadline = input({ type: "number", min: 1, max: 720, value: 72, required: true });
  const retention = input({ name: "outboundRetentionDays", type: "number", min: 1, max: 3650 });
  const [secretField, ownFields] = [h("div"), h("div", { class: "stack" })];
  let secret, own;

  function showProvider() {
    const chosen = PROVIDERS[provider.value];
    secret = textarea({ name: "secret", rows: 1 });
    own = chosen.own?.();
    secretField.hidden = !chosen.secret;
    fill(secretField, field("Secret", secret, `Verifies each receipt's signature. ${chosen.secret}`));
    ownFields.hidden = !own;
    fill(ownFields, own?.fields);
  }

  async function submit() {
    return post("/v1/routes", {
      name: name.value.trim(),
      provider: provider.value,
      secret: textIn(secret),
      urlToken: urlToken.checked,
      allowlist: listIn(allowlist),
      statusTopicId: await topicIdIn(statusTopic),
      receiptDeadlineSeconds: deadline.valueAsNumber * 3600,
      outboundRetentionDays: numberIn(retention),
      ...(await own?.read()),
    });
  }

  showProvider();
  const more = [
    field("Allowed addresses", allowlist, "Optional. Addresses or CIDR ranges, with commas between."),
    field("Status topic", statusTopic, "Optional. A topic's name or id. It receives each change of state."),
    field(
      "Receipt deadline, in hours",
      deadline,
      "With no conclusive receipt by then, the state is unknown.",
    ),
    field("Keep outbounds, in days", retention, "Optional. Older ones are erased, with their recipients."),
  ];
  openForm("New route", {
    fields: [
      h("div", { class: "pair" }, field("Name", name), field("Provider", provider)),
      secretField,
      choice(urlToken, "Put a token in the receipt URL", "For a provider that does not sign its receipts."),
      ownFields,
      folded("More options", more),
    ],
    submitLabel: "Create route",
    submit,
    done: showCreated,
  });
}

const folded = (summary, fields) =>
  h("details", {}, h("summary", {}, summary), h("div", { class: "stack" }, fields));

async function topicIdIn(control) {
  const text = unquoted(control.value);
  if (!text) return undefined;
  const topic = await get(`/v1/topics/${encodeURIComponent(text)}`).catch(nullIfAbsent);
  if (!topic) throw invalid(control, "there is no topic with this name or id.");
  return topic.topicId;
}

function twilioFields() {
  return sendFields({ accountSid: "Account SID", authToken: "Auth Token" });
}

function vonageFields() {
  return sendFields({ apiKey: "API key", apiSecret: "API secret" });
}

/** `credentials` maps the API's names to labels. */
function sendFields(credentials) {
  const labels = { from: "From", ...credentials };
  const needed = Object.keys(labels).map((key) => [key, input({ name: `send.${key}` })]);
  const countries = input({ name: "send.countries", placeholder: "US, CA, GB" });
  const perSecond = input({ name: "send.maxPerSecond", type: "number", min: 1, max: 200 });
  const perRecipient = input({ name: "send.maxPerRecipientPerHour", type: "number", min: 1, max: 1000 });
  const baseUrl = input({ name: "send.baseUrl" });
  const inboundTopic = input({ name: "inboundTopicId" });

  function readSend() {
    const send = {
      ...Object.fromEntries(needed.map(([key, control]) => [key, textIn(control)])),
      countries: listIn(countries).length > 0 ? listIn(countries) : undefined,
      maxPerSecond: numberIn(perSecond),
      maxPerRecipientPerHour: numberIn(perRecipient),
      baseUrl: textIn(baseUrl),
    };
    if (!Object.values(send).some(Boolean)) return undefined;
    const [, blank] = needed.find(([key]) => !send[key]) ?? [];
    if (blank) throw invalid(blank, "it is needed to send.");
    return send;
  }

  const sending = [
    h("p", { class: "muted" }, "Only if Fanlog is to send texts through this route."),
    needed.map(([key, control]) => field(labels[key], control)),
    field("Countries", countries, "Optional. ISO codes of the only countries to send to. Blank allows all."),
    h(
      "div",
      { class: "pair" },
      field("Most texts a second", perSecond, "Optional. Further texts wait their turn."),
      field(
        "Most texts to a number in an hour",
        perRecipient,
        "Blank is 30, and no limit for subscriptions.",
      ),
    ),
    field("Carrier's URL", baseUrl, "Optional. For a regional API, or a stand-in while you test."),
  ];
  const replies = field(
    "Inbound topic",
    inboundTopic,
    "Optional. A topic's name or id. It receives each reply.",
  );
  return {
    fields: [folded("Sending", sending), folded("Replies", replies)],
    read: async () => ({ send: readSend(), inboundTopicId: await topicIdIn(inboundTopic) }),
  };
}

function whatsappFields() {
  const token = input({ name: "verifyToken" });
  const fields = field("Verify token", token, "Any text. Give the same in the app's webhook settings.");
  return { fields, read: () => ({ verifyToken: textIn(token) }) };
}

function smppFields() {
  const bases = [
    ["opaque", "Text"],
    ["hex", "Hexadecimal"],
    ["decimal", "Decimal"],
  ];
  const [submit, receipt] = ["submitIdBase", "receiptIdBase"].map((name) =>
    select(bases, "opaque", { name }),
  );

  function read() {
    if ((submit.value === "opaque") !== (receipt.value === "opaque")) {
      throw invalid(receipt, "choose Text for both kinds of id, or for neither.");
    }
    return { submitIdBase: submit.value, receiptIdBase: receipt.value };
  }

  const fields = h(
    "div",
    { class: "pair" },
    field("Ids of submits", submit),
    field("Ids in receipts", receipt),
  );
  return { fields, read };
}

function showCreated({ routeId, name, receiptUrl, signed, urlToken, allowlist }) {
  const admitsNothing = !signed && !urlToken && allowlist.length === 0;
  refresh();
  openDialog(`Created ${name}`, (close) => [
    h("p", {}, "Give your provider this URL for its receipts."),
    copyable(receiptUrl, "receipt URL"),
    urlToken && notice("warn", "Copy it now. It holds the token, so it is not shown again."),
    admitsNothing &&
      notice(
        "warn",
        "It admits no receipt until it has a secret, a URL token or allowed addresses. Add one with ",
        code("fanlog routes update"),
        ".",
      ),
    h("div", { class: "row buttons" }, link(`/routes/${routeId}`, "Open the route"), button("Close", close)),
  ]);
}
