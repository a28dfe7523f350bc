// The API's ids, as people paste them: in any case, and perhaps within a URL or a line of a log.

const DIGITS = { top: 20, sub: 36, msg: 28, rte: 20, out: 24 };
const ANY_ID = new RegExp(
  Object.entries(DIGITS)
    .map(([prefix, digits]) => `\\b${prefix}_[0-9a-f]{${digits}}\\b`)
    .join("|"),
  "g",
);
// A MessageId of SNS's protocol holds the digits of the message's own id. After a colon, it ends an ARN instead.
const SNS_MESSAGE_ID =
  /(?<![:\w])([0-9a-f]{8})-([0-9a-f]{4})-4([0-9a-f]{3})-8([0-9a-f]{3})-([0-9a-f]{10})00\b/g;

/** The last id in a text, which in an address is the most specific, or null. With `prefix`, the last of that kind. */
export function idIn(text, prefix = "") {
  return (
    text
      .toLowerCase()
      .replace(SNS_MESSAGE_ID, "msg_$1$2$3$4$5")
      .match(ANY_ID)
      ?.findLast((id) => id.startsWith(prefix)) ?? null
  );
}

/** Whether a text is short enough to be a `clientRef` or an `externalId`. */
export const fitsLabel = (text) => [...text].length <= 256;
