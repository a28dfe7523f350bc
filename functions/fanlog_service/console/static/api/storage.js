// The tab's sessionStorage. A browser that blocks site data throws on any use of it, as many do in a frame.
// A session then lasts until the next reload.

export const stored = (key) => whereStorageWorks(() => JSON.parse(sessionStorage.getItem(key)));
export const store = (key, value) =>
  whereStorageWorks(() => sessionStorage.setItem(key, JSON.stringify(value)));
export const forget = (key) => whereStorageWorks(() => sessionStorage.removeItem(key));

export function whereStorageWorks(use) {
  try {
    return use();
  } catch {
    return null;
  }
}
