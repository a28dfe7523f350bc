// The frame around every page, and which view an address shows.

import { badge } from "../ui/badges.js";
import { button } from "../ui/buttons.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/page.js";
import { showPageOf } from "../ui/router.js";
import { session } from "./session.js";
import { endpointView } from "./views/endpoint.js";
import { endpointsView } from "./views/endpoints.js";
import { eventTypesView } from "./views/event-types.js";
import { eventView } from "./views/event.js";
import { eventsView } from "./views/events.js";
import { guideView } from "./views/guide.js";

const PAGES = {
  "/endpoints": endpointsView,
  "/endpoints/:subscriptionId": endpointView,
  "/events": eventsView,
  "/events/:messageId": eventView,
  "/event-types": eventTypesView,
  "/guide": guideView,
};
const MENU = { endpoints: "Endpoints", events: "Events", "event-types": "Event types", guide: "Guide" };

export function openShell(app) {
  const main = h("main", { id: "page", tabindex: -1 });
  const skip = button("Skip to content", () => main.focus(), { class: "skip" });
  const sections = Object.entries(MENU).map(([section, title]) => link(`/${section}`, title));
  const bar = h(
    "div",
    {},
    brand(),
    h("nav", { class: "menu", "aria-label": "Main" }, sections),
    session.readOnly && badge("Read-only"),
  );
  app.replaceChildren(h("div", { class: "portal" }, skip, h("header", {}, bar), main));
  showPage();
}

export const showPage = () => showPageOf(PAGES, session?.name ?? "Webhooks");

function brand() {
  const { name, logoUrl } = session;
  return h(
    "div",
    { class: "brand" },
    logoUrl && h("img", { src: logoUrl, alt: "" }),
    h("bdi", { class: "clip" }, name ?? "Webhooks"),
  );
}
