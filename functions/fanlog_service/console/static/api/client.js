// Calls on the public API. The console signs them with a key, and the portal sends a token.

let call;

/** `caller(method, path, {query, json})` makes every call from now on. */
export function useCaller(caller) {
  call = caller;
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, json = {}) => call("POST", path, { json });
export const patch = (path, json) => call("PATCH", path, { json });
export const remove = (path) => call("DELETE", path);

/** Every item of a list that quotas keep short. */
export async function getAll(path, plural) {
  const items = [];
  let pageToken;
  do {
    const page = await get(path, { pageSize: 1000, pageToken });
    items.push(...page[plural]);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return items;
}

/** For `.catch`: null for something that is gone or not ours to see. */
export function nullIfAbsent(error) {
  if (error.status === 403 || error.status === 404) return null;
  throw error;
}
