// Sends an event to a webhook in this process, then reads it back as the customer would.
// With `make dev` running: . ../../.fanlog/env.sh && npm ci && npm run types && npm start

import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { connect, connectWithToken, ok } from "./fanlog.js";
import { type Notification, type Receiver, receive } from "./receiver.js";

function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`Set ${name}. The local stack's settings are in .fanlog/env.sh`);
  return value;
}

const stackUrl = setting("FANLOG_URL");
const fanlog = connect(stackUrl, {
  accessKeyId: setting("FANLOG_ACCESS_KEY_ID"),
  secretAccessKey: setting("FANLOG_SECRET_ACCESS_KEY"),
  region: setting("FANLOG_REGION"),
});

const { topicId } = await ok(fanlog.POST("/v1/topics", { body: { name: "customer-acme" } }));
const params = { path: { topicId } };

const inbox = new EventEmitter<{ notification: [Notification] }>();
const receiver: Receiver = {
  // Made here, because the confirmation request is signed too and may come before `subscribe` returns.
  secret: `whsec_${randomBytes(32).toString("base64")}`,
  stackUrl,
  topicId,
  handle: (notification) => void inbox.emit("notification", notification),
};
const server = createServer((request, response) => {
  buffer(request)
    .then((body) => receive(receiver, request.headers as Record<string, string>, body))
    .catch((error) => (console.error(error), 500))
    .then((status) => response.writeHead(status).end());
});
await once(server.listen(0, "127.0.0.1"), "listening");

const { subscriptionId } = await ok(
  fanlog.POST("/v1/topics/{topicId}/subscriptions", {
    params,
    body: {
      protocol: "http",
      endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
      signingSecret: receiver.secret,
      eventTypes: ["invoice.*"],
      filterPolicy: { cents: [{ numeric: [">", 0] }] },
      portal: true,
    },
  }),
);
const subscription = { params: { path: { subscriptionId } } };
while ((await ok(fanlog.GET("/v1/subscriptions/{subscriptionId}", subscription))).status !== "Confirmed") {
  await sleep(200);
}

const arrival = once(inbox, "notification");
const { messageId } = await ok(
  fanlog.POST("/v1/topics/{topicId}/messages", {
    params,
    body: {
      eventType: "invoice.paid",
      clientRef: "invoice 123",
      body: JSON.stringify({ invoice: 123, cents: 4200 }),
      attributes: { cents: 4200 },
    },
  }),
);
console.log(`Published ${messageId}`);
const [notification] = (await arrival) as [Notification];
console.log(`Received ${notification.messageId}: ${notification.eventType} ${notification.body}`);

const session = await ok(fanlog.POST("/v1/topics/{topicId}/portal-sessions", { params }));
const customer = connectWithToken(stackUrl, session.token);
const { subscriptions } = await ok(customer.GET("/v1/topics/{topicId}/subscriptions", { params }));
console.log(`The customer sees ${subscriptions.map((each) => each.subscriptionId).join(", ")}`);

await ok(fanlog.DELETE("/v1/subscriptions/{subscriptionId}", subscription));
server.close();
console.log(`Portal: ${session.url}`);
