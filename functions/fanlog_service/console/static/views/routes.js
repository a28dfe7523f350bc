import { badge } from "../ui/badges.js";
import { SLOW_POLL_SECONDS } from "../ui/live.js";
import { card, link, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pagesOf } from "../ui/table.js";
import { openNewRoute } from "./new-route.js";
import { shareOfAttempts, shareQuarantined } from "./quality.js";
import { writeButton } from "./write-button.js";

export function routesView() {
  const list = pagedTable({
    label: "Routes",
    poll: true,
    pollSeconds: SLOW_POLL_SECONDS,
    loadPage: pagesOf("/v1/routes", "routes", { query: { expand: true } }),
    columns: [
      ["Name", (route) => link(`/routes/${route.routeId}`, route.name), "wide"],
      ["Provider", (route) => badge(route.provider)],
      ["Attempts delivered", ({ quality }) => shareOfAttempts(quality, "delivered"), "end"],
      ["Attempts unknown", ({ quality }) => shareOfAttempts(quality, "unknown"), "end"],
      ["Receipts quarantined", ({ quality }) => shareQuarantined(quality), "end"],
    ],
    whenEmpty: empty("No routes yet", "Create one to get a URL for a provider's receipts."),
  });
  const about =
    "A route takes one provider's delivery receipts, and may send texts through it. The figures are of the last day.";
  const actions = [refreshButton(), writeButton("New route", openNewRoute, { class: "primary" })];
  return [pageHeader("Routes", { about, actions }), card(null, list)];
}
