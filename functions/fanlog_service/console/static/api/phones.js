// Phone numbers, as people write and paste them.

const WRITTEN = /^(?:tel:)?\(?(?<prefix>\+|00)?(?<rest>[\d ()./]+)$/i;
const MOST_DIGITS = 20;
// Anything shorter is more likely a code or an order's number.
const FEWEST_LIKELY_DIGITS = 7;

/**
 * A number's `digits`, which need no escaping in a signed path, and whether it is `international`: written
 * with + or 00. Null if the text is no number.
 */
export function phoneIn(text) {
  // An address book adds dashes and invisible marks.
  const plain = text.normalize("NFKC").replace(/[\p{Cf}\p{Pd}]/gu, "");
  const parts = plain.trim().match(WRITTEN)?.groups;
  const digits = parts?.rest.replace(/\(0\)|\D/g, "");
  return digits && digits.length <= MOST_DIGITS ? { digits, international: Boolean(parts.prefix) } : null;
}

export const looksLikePhone = (text) => phoneIn(text)?.digits.length >= FEWEST_LIKELY_DIGITS;
