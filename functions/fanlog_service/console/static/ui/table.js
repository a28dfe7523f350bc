// Tables, and paging through them.

import { get } from "../api/client.js";
import { button } from "./buttons.js";
import { h } from "./dom.js";
import { muted } from "./format.js";
import { live, reload } from "./live.js";
import { empty } from "./states.js";

export const PAGE_SIZE = 20;

/** Each column is `[heading, cellOf, class]`. The class "wide" takes the spare width; "end" aligns right. */
export function table(label, columns, items) {
  const headings = columns.map(([heading, , kind]) => h("th", { scope: "col", class: kind }, heading));
  const cells = (item) =>
    columns.map(([heading, cellOf, kind]) =>
      h("td", { class: kind, "data-heading": heading }, h("div", {}, cellOf(item))),
    );
  const rows = items.map((item) => h("tr", {}, cells(item)));
  const element = h(
    "table",
    { "aria-label": label },
    h("thead", {}, h("tr", {}, headings)),
    h("tbody", {}, rows),
  );
  return h("div", { class: "scroller" }, element);
}

/** `loadPage(token)` gives `{items, next}`. The first page's token is null, and so is the last page's `next`. */
export function pagedTable({ label, columns, loadPage, whenEmpty, poll }) {
  let tokens = [null];

  async function load() {
    const page = await loadPage(tokens.at(-1));
    if (page.items.length > 0 || page.next !== null || tokens.length === 1) return { ...page, trail: tokens };
    // What was on this page has gone.
    tokens = tokens.slice(0, -1);
    return load();
  }

  function turnTo(trail) {
    tokens = trail;
    return reload(region);
  }

  function render({ items, next, trail }) {
    const onlyPage = trail.length === 1 && next === null;
    if (onlyPage) return items.length ? table(label, columns, items) : whenEmpty;
    const pager = h(
      "nav",
      { class: "pager", "aria-label": `Pages of ${label.toLowerCase()}` },
      muted(`Page ${trail.length}`),
      button("Previous", () => turnTo(trail.slice(0, -1)), { class: "small", disabled: trail.length === 1 }),
      button("Next", () => turnTo([...trail, next]), { class: "small", disabled: next === null }),
    );
    // A search may use up its time before it finds anything.
    const nothingYet = empty("Nothing found so far", "Press Next to look further back.");
    return [items.length ? table(label, columns, items) : nothingYet, pager];
  }

  const region = live(load, render, { poll });
  return region;
}

/** A `loadPage` for one of the API's lists. `complete` adds to each item what the list leaves out. */
export function pagesOf(path, plural, { query, complete = (item) => item } = {}) {
  return async (pageToken) => {
    const page = await get(path, { pageSize: PAGE_SIZE, ...query, pageToken });
    return { items: await Promise.all(page[plural].map(complete)), next: page.nextPageToken };
  };
}
