// What the link allows, and whose portal this is.

import { getAll } from "../api/client.js";

export let session;

export function setSession({ session: granted, name, logoUrl, confirmByReply }) {
  session = { ...granted, name, logoUrl, confirmByReply };
}

/** Controls that change something, which a read-only link does not show. */
export const ifWritable = (...controls) => (session.readOnly ? null : controls);

export const senderName = () => session.name ?? "the sender";

export const topicPath = (rest = "") => `/v1/topics/${session.topicId}${rest}`;
export const endpointPath = ({ subscriptionId }, rest = "") => `/v1/subscriptions/${subscriptionId}${rest}`;

export async function listEndpoints() {
  const endpoints = await getAll(topicPath("/subscriptions"), "subscriptions");
  return endpoints.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt));
}

export const listEventTypes = () => getAll("/v1/event-types", "eventTypes");
