// What an outbound's state means, in plain words.

import { addressOf } from "../ui/address.js";
import { h } from "../ui/dom.js";
import { words } from "../ui/format.js";
import { link } from "../ui/page.js";
import { notice } from "../ui/states.js";

const CONFLICT = "The carrier contradicted itself. The first final state stands, and the ledger keeps both.";
const QUEUED =
  "No carrier has taken it yet. It goes as soon as a route can send it, and fails if its time to live ends first.";
const UNCERTAIN =
  "The carrier gave no clear answer, so the text may or may not have gone. A receipt can still settle it.";

const REASONS = {
  suppressed: "It was not sent, because the number was on your suppression list.",
  expired: "It was not sent, because no carrier took it before its time to live ended.",
  countryNotAllowed:
    "It was not sent, because none of its routes is allowed to send to the number's country.",
  noRoute: "It was not sent, because each of its routes had been deleted or could no longer send.",
  deadlinePassed: "No conclusive receipt came by the route's deadline. It may have arrived all the same.",
};

/** A reason that Fanlog gave, in words, and any other as the carrier wrote it. */
export const reasonText = (reason) => (Object.hasOwn(REASONS, reason) ? words(reason) : reason);

const titled = (tone, title, ...text) => notice(tone, h("strong", {}, `${title}. `), text);

export function outboundNotices(outbound) {
  const { state, conflict, attempts } = outbound;
  const gone = attempts.filter(({ outcome }) => outcome !== "refused");
  const unsettled = state === "submitted" && gone.length === 1 && gone[0].outcome === "uncertain";
  const repeated = `${gone.length} attempts may each have reached a carrier, because it failed over after an uncertain submit.`;
  return [
    state === "queued" && titled("info", "Queued", QUEUED),
    reasonNotice(outbound),
    unsettled && titled("warn", "Uncertain", UNCERTAIN),
    gone.length > 1 && titled("warn", "It may arrive more than once", repeated),
    conflict && titled("warn", "Conflict", CONFLICT),
  ];
}

function reasonNotice({ state, reason, recipient, ledger }) {
  // A carrier's receipt may say "expired" too, of a text that was sent.
  const ours = ledger.some((fact) => fact.source !== "receipt" && fact.reason === reason);
  if (!ours || !Object.hasOwn(REASONS, reason)) return null;
  const entry = reason === "suppressed" && addressOf("/suppressions", { number: recipient });
  const next = entry && [" ", link(entry, "Look the number up")];
  return titled(state === "failed" ? "bad" : "warn", words(reason), REASONS[reason], next);
}
