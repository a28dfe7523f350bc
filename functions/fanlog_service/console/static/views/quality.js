// How well a route delivers. Every share is shown with the counts that it comes from.

import { h } from "../ui/dom.js";
import { duration, NONE, number, percent } from "../ui/format.js";
import { table } from "../ui/table.js";

const BASES =
  "Delivered, failed, refused and unknown are shares of the attempts that ended in that time. Quarantined is a share of the receipts that arrived, including any that were released since. A repeated receipt counts once.";

const withBase = (figure, base) => [figure, " ", h("small", { class: "base muted" }, base)];
const share = (part, whole) =>
  whole === 0 ? NONE : withBase(percent(part / whole), `${number(part)} of ${number(whole)}`);

/** One of a window's `delivered`, `failed`, `refused` and `unknown`. */
export const shareOfAttempts = (window, outcome) => share(window[outcome], window.concluded);
export const shareQuarantined = (window) => share(window.quarantined, window.receipts);

export function qualityTable({ windows }) {
  const outcome = (name) => (each) => shareOfAttempts(each, name);
  const within = (quantile) => (each) => {
    const seconds = each.timeToDeliverySeconds[quantile];
    return seconds === null
      ? NONE
      : withBase(`≤ ${duration(seconds)}`, `of ${number(each.delivered)} delivered`);
  };
  const columns = [
    ["Last", (each) => duration(each.seconds)],
    ["Delivered", outcome("delivered"), "end"],
    ["Failed", outcome("failed"), "end"],
    ["Refused", outcome("refused"), "end"],
    ["Unknown", outcome("unknown"), "end"],
    ["Quarantined", shareQuarantined, "end"],
    ["Time, p50", within("p50"), "end"],
    ["Time, p95", within("p95"), "end"],
  ];
  return [table("Quality", columns, windows), h("p", { class: "footnote muted" }, BASES)];
}
