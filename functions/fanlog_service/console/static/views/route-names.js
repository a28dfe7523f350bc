// Routes, shown and chosen by name.

import { getAll } from "../api/client.js";
import { h } from "../ui/dom.js";
import { choiceFilter } from "../ui/filters.js";
import { code } from "../ui/format.js";
import { field, select } from "../ui/form.js";
import { live } from "../ui/live.js";
import { link } from "../ui/page.js";
import { notice } from "../ui/states.js";

const MAX_ROUTES = 10;

export const listRoutes = () => getAll("/v1/routes", "routes");
export const routeName = (routes, id) => routes.find(({ routeId }) => routeId === id)?.name;

/** For a page that can do without the routes' names. */
export const routesIfReadable = () => listRoutes().catch(() => []);

/** Gives a function that links to a route by its name, or by its id if it is not among these. */
export const routeLinkAmong = (routes) => (id) => link(`/routes/${id}`, routeName(routes, id) ?? code(id));
export const routeLinker = async () => routeLinkAmong(await routesIfReadable());

/** Ids stand in for the names until those are loaded, or if they cannot be. */
export function routeLinks(routeIds) {
  const links = (routes) => routeIds.map((id) => h("div", {}, routeLinkAmong(routes)(id)));
  return live(routesIfReadable, links, { placeholder: links([]) });
}

export const routeFilter = (routes) => choiceFilter("Route", [["", "Any"], ...optionsOf(routes)]);

function optionsOf(routes) {
  const isShared = (name) => routes.filter((each) => each.name === name).length > 1;
  return routes
    .toSorted((a, b) => a.name.localeCompare(b.name))
    .map(({ routeId, name }) => [routeId, isShared(name) ? `${name} (${routeId})` : name]);
}

/** One list to choose from for each route, in order of preference, and one more for the next. */
export function routeFields(routes, chosen = []) {
  const senders = routes.filter(({ send }) => send);
  const options = [
    ...optionsOf(senders),
    ...chosen
      .filter((id) => !routeName(senders, id))
      .map((id) => [id, `${routeName(routes, id) ?? id} (cannot send)`]),
  ];
  const lists = [];
  const element = h("div", { class: "stack" });

  function add(routeId = "") {
    if (lists.length === MAX_ROUTES) return;
    const first = lists.length === 0;
    const list = select([["", first ? "Choose one" : "None"], ...options], routeId, {
      name: "routeIds",
      required: first,
      onchange: () => lists.at(-1).value && lists.length < options.length && add(),
    });
    element.append(field(first ? "Route" : `Fallback route ${lists.length}`, list));
    lists.push(list);
  }

  chosen.forEach((id) => add(id));
  if (lists.length < Math.max(options.length, 1)) add();
  if (options.length === 0)
    element.append(notice("warn", "None of your ", link("/routes", "routes"), " can send yet."));
  return {
    fields: element,
    read: () => [...new Set(lists.map((list) => list.value).filter(Boolean))],
  };
}
