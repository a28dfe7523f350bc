// The API's ids, as people paste them: in any case, and perhaps within a URL or a line of a log.

const DIGITS = { top: 20, sub: 36, msg: 28, rte: 20, out: 24 };
const ANY_ID = new RegExp(
  Object.entries(DIGITS)
    .map(([prefix, digits]) => `\\b${prefix}_[0-9a-f]{${digits}}\\b`)
    .join("|"),
  "g",
);

/** The last id in a text, which in an address is the most specific, or null. With `prefix`, the last of that kind. */
export function idIn(text, prefix = "") {
  return (
    text
      .toLowerCase()
      .match(ANY_ID)
      ?.findLast((id) => id.startsWith(prefix)) ?? null
  );
}

/** Whether a text is short enough to be a `clientRef` or an `externalId`. */
export const fitsLabel = (text) => [...text].length <= 256;
