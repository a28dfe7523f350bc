// Sending a test event, and showing the answer.

import { get, post } from "../../api/client.js";
import { sleep } from "../../api/http.js";
import { button } from "../../ui/buttons.js";
import { openDialog } from "../../ui/dialog.js";
import { fill, h } from "../../ui/dom.js";
import { field, form, select, textarea } from "../../ui/form.js";
import { refresh } from "../../ui/live.js";
import { notice } from "../../ui/states.js";
import { endpointPath, listEventTypes } from "../session.js";
import { responseOf, timedAnswer } from "./attempts.js";
import { exampleOf } from "./event-types.js";

const POLL_MS = 600;
// Longer than the longest timeout that an endpoint can have.
const PATIENCE_MS = 45_000;

export async function openTest(endpoint) {
  const catalogue = await listEventTypes();
  const first = catalogue.find(({ name }) => isWanted(name, endpoint)) ?? catalogue[0];
  const payloadOf = (type) => (type && exampleOf(type)) ?? "{}";
  const payload = textarea({ rows: 10 }, payloadOf(first));
  const type = select(
    catalogue.map(({ name }) => [name, name]),
    first?.name,
    {
      onchange: () => (payload.value = payloadOf(catalogue[type.selectedIndex])),
    },
  );
  const result = h("div", { class: "stack", role: "status" });

  async function onSubmit() {
    fill(result);
    const test = { eventType: type.value || undefined, body: payload.value };
    const { messageId } = await post(endpointPath(endpoint, "/test"), test);
    fill(result, notice("plain", "Waiting for your endpoint's answer…"));
    const attempt = await attemptAt(endpoint, messageId, () => result.isConnected).finally(() =>
      fill(result),
    );
    fill(result, verdict(attempt));
    result.scrollIntoView({ block: "nearest" });
    refresh();
  }

  const fields = [
    catalogue.length > 0 && field("Event type", type),
    field("Payload", payload, "It is signed like any event, marked as a test, and tried only once."),
    result,
  ];
  openDialog("Send a test event", (close) =>
    form({ fields, submitLabel: "Send", onSubmit, beside: button("Close", close) }),
  );
}

const isWanted = (name, { eventTypes }) =>
  !eventTypes ||
  eventTypes.some((each) => (each.endsWith("*") ? name.startsWith(each.slice(0, -1)) : name === each));

async function attemptAt(endpoint, messageId, stillWanted) {
  const deadline = Date.now() + PATIENCE_MS;
  while (stillWanted() && Date.now() < deadline) {
    await sleep(POLL_MS);
    const { attempts } = await get(endpointPath(endpoint, `/messages/${messageId}`));
    if (attempts.length > 0) return attempts[0];
  }
  return null;
}

function verdict(attempt) {
  if (!attempt) return notice("warn", "There is no result yet. It will be among the endpoint's attempts.");
  const [tone, title] = attempt.outcome === "delivered" ? ["good", "It worked."] : ["bad", "It failed."];
  return [notice(tone, h("strong", {}, title), " ", timedAnswer(attempt)), responseOf(attempt)];
}
