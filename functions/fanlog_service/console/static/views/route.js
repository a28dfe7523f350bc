// One route: its quality, its report, its outbounds, its quarantine and its settings.

import { get } from "../api/client.js";
import { badge } from "../ui/badges.js";
import { code, counted, duration, number, time } from "../ui/format.js";
import { live, SLOW_POLL_SECONDS } from "../ui/live.js";
import { card, copyable, facts, link, padded, pageHeader, refreshButton } from "../ui/page.js";
import { recentOutboundCard } from "./outbound-list.js";
import { qualityTable } from "./quality.js";
import { quarantineCard } from "./quarantine.js";
import { reportCard } from "./report.js";
import { sendButton } from "./send-text.js";

const TEXTING_PROVIDERS = ["twilio", "vonage"];

export async function routeView({ routeId }) {
  const path = `/v1/routes/${routeId}`;
  const route = await get(path);
  const topics = await Promise.all([route.statusTopicId, route.inboundTopicId].map(topicLink));
  const polling = { poll: true, pollSeconds: SLOW_POLL_SECONDS };
  const quality = live(() => get(`${path}/quality`), qualityTable, polling);
  return [
    pageHeader(route.name, {
      trail: [link("/routes", "Routes")],
      status: badge(route.provider),
      actions: [refreshButton(), route.send && sendButton(routeId)],
    }),
    card("Quality", quality),
    reportCard(routeId),
    recentOutboundCard(routeId),
    quarantineCard(routeId),
    card("Settings", padded(settings(route, topics))),
  ];
}

async function topicLink(topicId) {
  if (!topicId) return null;
  // Without its name, the topic is shown by its id.
  const topic = await get(`/v1/topics/${topicId}`).catch(() => null);
  return link(`/topics/${topicId}`, topic?.name ?? code(topicId));
}

function settings(
  { routeId, receiptUrl, signed, urlToken, allowlist, send, ...route },
  [statusTopic, inboundTopic],
) {
  const days = route.outboundRetentionDays;
  const checks = [signed && "Signature", urlToken && "URL token", ...allowlist].filter(Boolean);
  return facts({
    Id: copyable(routeId, "route id"),
    "Receipt URL": receiptUrl
      ? copyable(receiptUrl, "receipt URL")
      : "Hidden, because it holds the URL token",
    "Verified by": checks.join(", ") || "Nothing yet, so no receipt is admitted",
    "Receipt deadline": duration(route.receiptDeadlineSeconds),
    "Reference grace": duration(route.referenceGraceSeconds),
    "Status topic": statusTopic,
    "Inbound topic": TEXTING_PROVIDERS.includes(route.provider) && inboundTopic,
    "Outbounds kept": days ? counted(days, "day") : "Until they are erased",
    ...(send && sending(send)),
    Created: time(route.createdAt),
  });
}

const sending = ({ from, baseUrl, countries, maxPerSecond, maxPerRecipientPerHour }) => ({
  "Sends from": from,
  "Carrier's URL": baseUrl ? code(baseUrl) : false,
  Countries: countries?.join(", ") ?? "All",
  "Texts a second": maxPerSecond ? `At most ${number(maxPerSecond)}` : "No limit",
  "Texts to a number": maxPerRecipientPerHour
    ? `At most ${number(maxPerRecipientPerHour)} an hour`
    : "At most 30 an hour, and no limit for subscriptions",
});
