// The subscriber's side of a webhook, for any web framework.

import { Webhook, WebhookVerificationError } from "standardwebhooks";

import type { components } from "./api.js";

export type Notification = components["schemas"]["Notification"];
type Call = Notification | components["schemas"]["SubscriptionConfirmation"];

export interface Receiver {
  secret: string;
  stackUrl: string;
  topicId: string;
  handle(notification: Notification): void | Promise<void>;
}

/** Returns the status to answer with. Pass the body's bytes exactly as they arrived. */
export async function receive(receiver: Receiver, headers: Record<string, string>, body: Uint8Array) {
  let call: Call;
  try {
    call = new Webhook(receiver.secret).verify(body, headers) as Call;
  } catch (error) {
    if (error instanceof WebhookVerificationError) return 401;
    throw error;
  }
  if (call.topicId !== receiver.topicId) return 403;
  if (call.type === "Notification") {
    await receiver.handle(call);
    return 204;
  }
  if (!call.confirmUrl.startsWith(`${receiver.stackUrl}/v1/subscriptions/confirm?`)) return 403;
  const { status } = await fetch(call.confirmUrl);
  // 404 is a link that was already used, so there is no point in being asked again.
  return status === 200 || status === 404 ? 204 : 503;
}
