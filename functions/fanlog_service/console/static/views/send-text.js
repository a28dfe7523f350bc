// Sending one text.

import { post } from "../api/client.js";
import { onceLoaded, openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { counted } from "../ui/format.js";
import { choice, field, input, textarea } from "../ui/form.js";
import { pollFaster } from "../ui/live.js";
import { go } from "../ui/page.js";
import { toast } from "../ui/toast.js";
import { listRoutes, routeFields } from "./route-names.js";
import { writeButton } from "./write-button.js";

const ORDER =
  "A fallback is tried if a route refuses. It may also go first: when it delivers better, and now and then as a probe.";
const FAILOVER_RISK =
  "After a timeout or a server error, try the next route. The first carrier may have sent the text, so the person may get it twice, and you may pay twice.";
const MAY_BE_SENT =
  "The text may have been sent all the same. It is safe to send this form again unchanged. If you change it, it is another text.";

/** `routeId` is the route to offer first. */
export function sendButton(routeId) {
  const open = () => onceLoaded(listRoutes(), (routes) => openSendText(routes, routeId));
  return writeButton("Send a text", open, { class: "primary" });
}

function openSendText(allRoutes, routeId) {
  const to = input({ name: "to", type: "tel", required: true, placeholder: "+15555550100" });
  const body = textarea({ name: "body", required: true, rows: 3 });
  const routes = routeFields(allRoutes, routeId ? [routeId] : []);
  const ttl = input({ name: "ttlSeconds", type: "number", min: 20, max: 36_000 });
  const clientRef = input({ name: "clientRef" });
  const failover = h("input", { type: "checkbox" });
  const keyOf = idempotencyKeys();

  function submit() {
    const text = {
      to: to.value.trim(),
      body: body.value,
      routeIds: routes.read(),
      ttlSeconds: ttl.valueAsNumber || undefined,
      clientRef: clientRef.value.trim() || undefined,
      failoverOn: failover.checked ? ["uncertain"] : undefined,
    };
    return post("/v1/sms", { ...text, idempotencyKey: keyOf(text) });
  }

  openForm("Send a text", {
    fields: [
      field("To", to, "With + and the country code."),
      field("Body", body, "This is a real text, and the carrier charges for each segment."),
      routes.fields,
      h("small", { class: "muted" }, ORDER),
      h(
        "div",
        { class: "pair" },
        field("Time to live, in seconds", ttl, "Optional. It is not sent after this. Blank is ten hours."),
        field("Client reference", clientRef, "Optional. Your own label, to find it by."),
      ),
      choice(failover, "Fail over after an uncertain submit", FAILOVER_RISK),
    ],
    submitLabel: "Send",
    submit,
    ifUncertain: () => MAY_BE_SENT,
    done({ outboundId, segments }) {
      toast(`Accepted the text: ${counted(segments, "segment")}.`);
      pollFaster();
      go(`/outbound/${outboundId}`);
    },
  });
}

/** One key for each content. Under an earlier text's key, a corrected one would silently not be sent. */
function idempotencyKeys() {
  const keys = new Map();
  return (text) => {
    const content = JSON.stringify(text);
    if (!keys.has(content)) keys.set(content, `console-${crypto.randomUUID()}`);
    return keys.get(content);
  };
}
