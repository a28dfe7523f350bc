// Shows the page that the address names. Addresses live in the fragment, so the server has one page to serve.

import { currentAddress } from "./address.js";
import { h } from "./dom.js";
import { pageHeader } from "./page.js";
import { empty, failure, loading } from "./states.js";

/** `pages` maps patterns such as `/topics/:topicId` to views, and its first is the home page. */
export async function showPageOf(pages, siteName) {
  const main = document.getElementById("page");
  if (!main) return;
  const { section, render } = pageAt(pages, currentAddress());
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  for (const link of document.querySelectorAll(".menu a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  const focused = document.activeElement;
  const placeholder = loading();
  main.replaceChildren(placeholder);
  const content = await contentOf(render, () => showPageOf(pages, siteName));
  // The user has moved on while this page was loading.
  if (!placeholder.isConnected) return;
  main.replaceChildren(h("div", { class: "stack" }, content));
  document.title = `${main.querySelector("h1").textContent} · ${siteName}`;
  const begunTyping = document.activeElement !== focused && document.activeElement.matches("input");
  // A frame must not take the focus from the page around it.
  if (!begunTyping && (window === top || document.hasFocus())) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** The page at an address: its section of the menu, and a `render` that is null if there is no such page. */
function pageAt(pages, { path, parameters }) {
  const address = path.replace(/\/$/, "") || Object.keys(pages)[0];
  const section = address.split("/")[1];
  for (const [pattern, view] of Object.entries(pages)) {
    const found = address.match(`^${pattern.replace(/:(\w+)/g, "(?<$1>[\\w-]+)")}$`);
    if (found) return { section, render: () => view({ ...parameters, ...found.groups }) };
  }
  return { section, render: null };
}

async function contentOf(render, retry) {
  if (!render) return [pageHeader("Not found"), empty("There is no such page", "Choose one from the menu.")];
  try {
    return await render();
  } catch (error) {
    return [pageHeader(error.status === 404 ? "Not found" : "Cannot show this page"), failure(error, retry)];
  }
}
