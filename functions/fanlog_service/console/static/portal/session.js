// What the link allows, and whose portal this is.

import { get, getAll } from "../api/client.js";

export let session;

export function setSession({ session: granted, name, logoUrl, confirmByReply }) {
  session = { ...granted, name, logoUrl, confirmByReply };
}

/** Controls that change something, which a read-only link does not show. */
export const ifWritable = (...controls) => (session.readOnly ? null : controls);

export const senderName = () => session.name ?? "the sender";

export const topicPath = (rest = "") => `/v1/topics/${session.topicId}${rest}`;
export const endpointPath = ({ subscriptionId }, rest = "") => `/v1/subscriptions/${subscriptionId}${rest}`;

/** With a `messageId`, each has that event's `delivery`. */
export async function listEndpoints({ messageId } = {}) {
  const endpoints = await getAll(topicPath("/subscriptions"), "subscriptions", { messageId });
  return endpoints.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt));
}

/** What became of up to 25 events at an endpoint, with their types and references, in the same order. */
export async function summariesAt(endpoint, messageIds) {
  if (messageIds.length === 0) return [];
  return (await get(endpointPath(endpoint, "/messages"), { messageIds: messageIds.join() })).messages;
}

export const listEventTypes = () => getAll("/v1/event-types", "eventTypes");
