// What a page keeps in its address, so that Back, a reload and a shared link all show the same thing.

/** The path and the parameters of the address in the fragment. */
export function currentAddress() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { path, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** Parameters that are blank, null or undefined are left out. */
export function addressOf(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => (value ?? "") !== ""));
  return query.size > 0 ? `${path}?${query}` : path;
}

/**
 * Change some parameters without drawing the page again. Back undoes it, unless `replace` is set.
 * `state` is added to the history entry, for what is too long for an address.
 */
export function keepInAddress(changes, { replace = false, state } = {}) {
  const { path, parameters } = currentAddress();
  const address = addressOf(path, { ...parameters, ...changes });
  const method = replace || address === addressOf(path, parameters) ? "replaceState" : "pushState";
  history[method]({ ...history.state, ...state }, "", `#${address}`);
}
