// Calls on the public API. The console signs them with a key, and the portal sends a token.

const CALLS_PER_COUNT = 25;

let call;

/** `caller(method, path, {query, json})` makes every call from now on. */
export function useCaller(caller) {
  call = caller;
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, json = {}, query) => call("POST", path, { json, query });
export const put = (path) => call("PUT", path, {});
export const patch = (path, json) => call("PATCH", path, { json });
export const remove = (path, query) => call("DELETE", path, { query });

/** Every item of a list that quotas keep short. */
export async function getAll(path, plural, query) {
  const items = [];
  let pageToken;
  do {
    const page = await get(path, { pageSize: 1000, ...query, pageToken });
    items.push(...page[plural]);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return items;
}

/** Adds up one of the API's counts, which come in parts. With `capped`, it stopped early and there are more. */
export async function countAll(path, query) {
  let count = 0;
  let pageToken = null;
  for (let calls = 0; calls < CALLS_PER_COUNT; calls++) {
    const part = await get(path, { ...query, pageToken });
    count += part.count;
    pageToken = part.nextPageToken;
    if (pageToken === null) break;
  }
  return { count, capped: pageToken !== null };
}

/** For `.catch`: null for something that is gone or not ours to see. */
export function nullIfAbsent(error) {
  if (error.status === 403 || error.status === 404) return null;
  throw error;
}
