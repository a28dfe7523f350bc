// Tables, and paging through them.

import { get, nullIfAbsent } from "../api/client.js";
import { button } from "./buttons.js";
import { h } from "./dom.js";
import { muted } from "./format.js";
import { live, reload } from "./live.js";
import { FIRST_PAGE, keepPosition, pageAfter, pageBefore, positionOf } from "./position.js";
import { empty } from "./states.js";

export const PAGE_SIZE = 20;
const CALLS_PER_PAGE = 5;

/**
 * Each column is `[heading, cellOf, class]`. The class "wide" takes the spare width; "end" aligns right.
 * Rows for which `isMarked(item)` is true stand out.
 */
export function table(label, columns, items, isMarked) {
  const headings = columns.map(([heading, , kind]) => h("th", { scope: "col", class: kind }, heading));
  const cells = (item) =>
    columns.map(([heading, cellOf, kind]) =>
      h("td", { class: kind, "data-heading": heading }, h("div", {}, cellOf(item))),
    );
  const rows = items.map((item) => h("tr", { "aria-current": isMarked?.(item) && "true" }, cells(item)));
  const element = h(
    "table",
    { "aria-label": label },
    h("thead", {}, h("tr", {}, headings)),
    h("tbody", {}, rows),
  );
  return h("div", { class: "scroller" }, element);
}

/** A cell of two lines: what it is, and the `remarks` that are not blank. */
export const twoLines = (first, ...remarks) => [
  h("div", { class: "clip" }, first),
  h(
    "small",
    { class: "clip muted" },
    remarks.filter(Boolean).map((remark, index) => [index > 0 && " · ", remark]),
  ),
];

/**
 * `loadPage(token, found)` gives `{items, next, size}`. The first page's token is null, and so is the last
 * page's `next`. While fewer than `size` items (by default 1) are `found`, it is called again, a few times.
 * The page is kept in the address under the label. `poll` and `pollSeconds` are as for `live`, and
 * `onPage({items, next, number})` hears of each page that is drawn.
 */
export function pagedTable({ label, columns, loadPage, whenEmpty, isMarked, onPage, ...polling }) {
  const name = label.toLowerCase().replaceAll(" ", "-");
  let position = positionOf(name);

  async function load() {
    const asked = position;
    const page = await fillPage(loadPage, asked.token).catch((error) => {
      // The address was cut short or edited.
      if (error.status === 400 && asked.token !== null) return null;
      throw error;
    });
    if (page) return { ...page, position: asked };
    if (asked === position) position = FIRST_PAGE;
    if (region.isConnected) keepPosition(name, position, { replace: true });
    return load();
  }

  async function turnTo(wanted) {
    position = wanted;
    keepPosition(name, position);
    await reload(region);
    if (region.getBoundingClientRect().top < 0) region.scrollIntoView();
  }

  function render({ items, next, position: shown }) {
    onPage?.({ items, next, number: shown.number });
    const rows = items.length > 0 ? table(label, columns, items, isMarked) : null;
    if (shown.token === null && next === null) return rows ?? whenEmpty;
    const back = pageBefore(shown);
    const pager = h(
      "nav",
      { class: "pager", "aria-label": `Pages of ${label.toLowerCase()}` },
      muted(`Page ${shown.number}`),
      shown.number > 2 && button("First", () => turnTo(FIRST_PAGE), { class: "small" }),
      button("Previous", () => turnTo(back), { class: "small", disabled: back === null }),
      button("Next", () => turnTo(pageAfter(shown, next)), { class: "small", disabled: next === null }),
    );
    return [rows ?? emptyPage(next), pager];
  }

  const region = live(load, render, polling);
  region.dataset.pages = name;
  return region;
}

// A search may use up its time before it finds anything.
const emptyPage = (next) =>
  next === null
    ? empty("Nothing more", "The list ends before this page.")
    : empty("Nothing found so far", "Press Next to look further.");

/** One page of a list, from as many calls as it takes, within a limit. */
export async function fillPage(loadPage, token = null) {
  const items = [];
  let next = token;
  for (let calls = 0; calls < CALLS_PER_PAGE; calls++) {
    const page = await loadPage(next, items.length);
    items.push(...page.items);
    next = page.next;
    if (next === null || items.length >= (page.size ?? 1)) break;
  }
  return { items, next };
}

/** A `loadPage` for one of the API's lists. */
export function pagesOf(path, plural, { query } = {}) {
  const size = query?.pageSize ?? PAGE_SIZE;
  return async (pageToken, found = 0) => {
    const page = await get(path, { ...query, pageSize: size - found, pageToken });
    return { items: page[plural], next: page.nextPageToken, size };
  };
}

/** A `loadPage` for the one thing at a path, if it is there. */
export const pageOfOne = (path) => async () => {
  const item = await get(path).catch(nullIfAbsent);
  return { items: item ? [item] : [], next: null };
};
