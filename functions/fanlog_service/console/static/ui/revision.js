// Saving a subscription's settings without undoing what someone else has saved since the editor opened.

import { get, patch } from "../api/client.js";
import { verbatim } from "./format.js";
import { facts } from "./page.js";

const CONFLICT =
  "This was changed while you were editing, so your version was not saved. The present version is below. Save again to replace it, or cancel to keep it.";

/**
 * `opened` is the subscription as the editor loaded it, and `summaryOf(subscription)` gives the settings that
 * the editor covers, as text by label. The result is for a form's `submit`: it takes a function that makes
 * the patch for the subscription as last seen.
 */
export function carefulSave(opened, summaryOf) {
  const path = `/v1/subscriptions/${opened.subscriptionId}`;
  let seen = opened;

  return async function save(changesTo) {
    try {
      return await patch(path, { ...changesTo(seen), ifRevision: seen.revision });
    } catch (error) {
      const latest = error.status === 409 ? await get(path) : seen;
      if (latest.revision === seen.revision) throw error;
      const before = summaryOf(seen);
      const changed = Object.entries(summaryOf(latest)).filter(([label, text]) => text !== before[label]);
      seen = latest;
      // The other change was to settings that this editor leaves alone.
      if (changed.length === 0) return save(changesTo);
      const shown = changed.map(([label, text]) => [label, /\n/.test(text) ? verbatim(text) : text || null]);
      throw Object.assign(new Error(CONFLICT), { details: facts(Object.fromEntries(shown)) });
    }
  };
}
