// What the search box found. A single result opens at once.

import { h } from "../ui/dom.js";
import { unquoted } from "../ui/filters.js";
import { muted } from "../ui/format.js";
import { live, refresh } from "../ui/live.js";
import { card, link, pageHeader } from "../ui/page.js";
import { empty, failure, loading } from "../ui/states.js";
import { fillPage, table } from "../ui/table.js";
import { sourcesFor } from "./search-sources.js";

const ADVICE =
  "A topic or a route is found by any part of its name, and a subscription by the start of its external id or " +
  "host. An id must be whole. A client reference must match exactly, in the same case. A phone number needs its country code.";

export function searchView({ q = "" }) {
  const text = unquoted(q);
  if (!text) return [pageHeader("Search"), card(null, empty("Type in the box above", ADVICE))];
  const sources = sourcesFor(text);
  const quick = sources.filter(({ lastResort }) => !lastResort);
  const slow = sources.filter(({ lastResort }) => lastResort);
  const about = ["Results for “", h("bdi", {}, text), "”"];
  return [pageHeader("Search", { about }), results(quick, slow)];
}

/**
 * If `sources` find nothing, that is shown while the `later` ones are tried. `alone` is false after a source
 * that failed or stopped early.
 */
function results(sources, later, { alone = true, placeholder } = {}) {
  const isComplete = (found) => alone && found.every(({ error, more }) => !error && !more);

  async function load() {
    const found = await Promise.all(sources.map(look));
    const [first, ...others] = found.flatMap(({ items }, index) => items.map(sources[index].addressOf));
    const sole = first && others.length === 0 && isComplete(found);
    // Replaced, so that Back does not come here and go forward again.
    if (sole && region.isConnected) location.replace(`#${first}`);
    return found;
  }

  function render(found) {
    const cards = sources.map((source, index) => resultCard(source, found[index])).filter(Boolean);
    if (later.length > 0 && found.every(({ items }) => items.length === 0)) {
      const meanwhile = card(null, [empty("Nothing so far. Reading the dead letters…", ADVICE), loading()]);
      cards.push(results(later, [], { alone: isComplete(found), placeholder: meanwhile }));
    }
    if (cards.length === 0 && alone) cards.push(card(null, empty("Nothing found", ADVICE)));
    return h("div", { class: "stack" }, cards);
  }

  const region = live(load, render, { placeholder });
  return region;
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
