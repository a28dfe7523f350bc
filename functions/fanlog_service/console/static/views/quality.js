// How well a route delivers. Every share is shown with the counts that it comes from.

import { h } from "../ui/dom.js";
import { duration, NONE, number, percent, time } from "../ui/format.js";
import { notice } from "../ui/states.js";
import { table } from "../ui/table.js";

const BASES =
  "Delivered, failed, refused, uncertain and unknown are shares of the attempts that ended in that time. Uncertain is a submit that timed out or met a server error. Throttled counts the submits that the carrier put off, which are not attempts. Quarantined is a share of the receipts that arrived, including any that were released since. A repeated receipt counts once.";

const withBase = (figure, base) => [figure, " ", h("small", { class: "base muted" }, base)];
export const share = (part, whole) =>
  whole === 0 ? NONE : withBase(percent(part / whole), `${number(part)} of ${number(whole)}`);

/** One of a window's `delivered`, `failed`, `refused`, `uncertain` and `unknown`. */
export const shareOfAttempts = (window, outcome) => share(window[outcome], window.concluded);
export const shareQuarantined = (window) => share(window.quarantined, window.receipts);

export function qualityTable({ windows, breaker }) {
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
    ["Uncertain", outcome("uncertain"), "end"],
    ["Unknown", outcome("unknown"), "end"],
    ["Throttled", (each) => number(each.throttled), "end"],
    ["Quarantined", shareQuarantined, "end"],
    ["Time, p50", within("p50"), "end"],
    ["Time, p95", within("p95"), "end"],
  ];
  return [
    breaker.state === "open" && breakerNotice(breaker),
    table("Quality", columns, windows),
    h("p", { class: "footnote muted" }, BASES),
  ];
}

const breakerNotice = ({ nextProbeAt }) =>
  notice(
    "bad inset",
    h("strong", {}, "The breaker is open. "),
    "Submits to this route have been failing, so texts go by their other routes, if they have any. ",
    ["From ", time(nextProbeAt), ", one text probes it. The breaker closes when the carrier accepts one."],
  );
