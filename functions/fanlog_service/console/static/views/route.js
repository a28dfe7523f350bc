// One route: its quality, its quarantine and its settings.

import { get } from "../api/client.js";
import { badge } from "../ui/badges.js";
import { code, duration, time } from "../ui/format.js";
import { live, SLOW_POLL_SECONDS } from "../ui/live.js";
import { card, copyable, facts, link, padded, pageHeader, refreshButton } from "../ui/page.js";
import { qualityTable } from "./quality.js";
import { quarantineCard } from "./quarantine.js";

export async function routeView({ routeId }) {
  const path = `/v1/routes/${routeId}`;
  const route = await get(path);
  // Without its name, the topic is shown by its id.
  const topic = route.statusTopicId && (await get(`/v1/topics/${route.statusTopicId}`).catch(() => null));
  const polling = { poll: true, pollSeconds: SLOW_POLL_SECONDS };
  const quality = live(() => get(`${path}/quality`), qualityTable, polling);
  return [
    pageHeader(route.name, {
      trail: [link("/routes", "Routes")],
      status: badge(route.provider),
      actions: refreshButton(),
    }),
    card("Quality", quality),
    quarantineCard(routeId),
    card("Settings", padded(settings(route, topic))),
  ];
}

function settings(
  { routeId, receiptUrl, signed, urlToken, allowlist, statusTopicId, send, ...route },
  topic,
) {
  const checks = [signed && "Signature", urlToken && "URL token", ...allowlist].filter(Boolean);
  return facts({
    Id: copyable(routeId, "route id"),
    "Receipt URL": receiptUrl
      ? copyable(receiptUrl, "receipt URL")
      : "Hidden, because it holds the URL token",
    "Verified by": checks.join(", ") || "Nothing yet, so no receipt is admitted",
    "Receipt deadline": duration(route.receiptDeadlineSeconds),
    "Reference grace": duration(route.referenceGraceSeconds),
    "Status topic": statusTopicId && link(`/topics/${statusTopicId}`, topic?.name ?? code(statusTopicId)),
    "Sends from": send?.from ?? false,
    Created: time(route.createdAt),
  });
}
