// What the search box found. A single result opens at once.

import { h } from "../ui/dom.js";
import { unquoted } from "../ui/filters.js";
import { muted } from "../ui/format.js";
import { live, refresh } from "../ui/live.js";
import { card, link, pageHeader } from "../ui/page.js";
import { empty, failure } from "../ui/states.js";
import { fillPage, table } from "../ui/table.js";
import { sourcesFor } from "./search-sources.js";

const ADVICE =
  "A topic or a route is found by any part of its name, and a subscription by the start of its external id or " +
  "host. An id must be whole. A client reference must match exactly, in the same case.";

export function searchView({ q = "" }) {
  const text = unquoted(q);
  if (!text) return [pageHeader("Search"), card(null, empty("Type in the box above", ADVICE))];
  const sources = sourcesFor(text);

  async function load() {
    let found = await Promise.all(
      sources.map((source) => (source.lastResort ? { items: [] } : look(source))),
    );
    if (found.every(({ items }) => items.length === 0)) {
      found = await Promise.all(
        sources.map((source, index) => (source.lastResort ? look(source) : found[index])),
      );
    }
    const results = found.flatMap(({ items }, index) => items.map(sources[index].addressOf));
    const complete = found.every(({ error, more }) => !error && !more);
    // Replaced, so that Back does not come here and go forward again.
    if (results.length === 1 && complete && region.isConnected) location.replace(`#${results[0]}`);
    return found;
  }

  function render(found) {
    const cards = sources.map((source, index) => resultCard(source, found[index])).filter(Boolean);
    return h(
      "div",
      { class: "stack" },
      cards.length > 0 ? cards : card(null, empty("Nothing found", ADVICE)),
    );
  }

  const region = live(load, render);
  return [pageHeader("Search", { about: ["Results for “", h("bdi", {}, text), "”"] }), region];
}

/** A source that fails says so, and leaves the others standing. */
async function look({ loadPage }) {
  try {
    const { items, next } = await fillPage(loadPage);
    return { items, more: next !== null };
  } catch ({ message, requestId }) {
    return { items: [], error: { message, requestId } };
  }
}

function resultCard({ title, columns, seeAll }, { items, more, error }) {
  if (error) return card(title, failure(error, refresh));
  if (items.length === 0 && !more) return null;
  const rows =
    items.length > 0
      ? table(title, columns, items)
      : empty("Nothing found so far", "The search stopped early.");
  return card(title, rows, more && [muted("There may be more"), seeAll && link(seeAll, "See all")]);
}
