// The frame around every page: the menu, the account, the search box, and the region that shows the current page.

import { currentSession, endSession } from "./api/session.js";
import { PAGES } from "./pages.js";
import { badge } from "./ui/badges.js";
import { button } from "./ui/buttons.js";
import { h } from "./ui/dom.js";
import { brand } from "./ui/page.js";
import { showPageOf } from "./ui/router.js";
import { searchBox, showSearchedText } from "./views/search-box.js";

const MENU = {
  Messaging: {
    overview: "Overview",
    topics: "Topics",
    subscriptions: "Subscriptions",
    "dead-letters": "Dead letters",
    "filter-tester": "Filter tester",
  },
  "SMS and receipts": {
    routes: "Routes",
    outbound: "Outbound",
    inbound: "Inbound",
    suppressions: "Suppressions",
  },
};

export function openShell(app, account) {
  const main = h("main", { id: "page", tabindex: -1 });
  const skip = button("Skip to content", () => main.focus(), { class: "skip" });
  const sidebar = h("header", { class: "sidebar" }, brand(), menu(), identity(account));
  const content = h("div", { class: "content" }, searchBox(showPage), main);
  app.replaceChildren(h("div", { class: "shell" }, skip, sidebar, content));
  showPage();
}

export function showPage() {
  showSearchedText();
  return showPageOf(PAGES, "Fanlog");
}

function menu() {
  const groups = Object.entries(MENU).map(([group, sections]) => [
    h("p", {}, group),
    Object.entries(sections).map(([section, title]) => h("a", { href: `#/${section}` }, title)),
  ]);
  return h("nav", { class: "menu", "aria-label": "Main" }, groups);
}

function identity(account) {
  return h(
    "div",
    { class: "identity" },
    h("strong", { class: "clip", title: account.accountId }, account.name),
    h("span", { class: "muted" }, currentSession().region),
    account.readOnly && badge("Read-only key", "warn"),
    button("Sign out", () => endSession(), { class: "small" }),
  );
}
