import { h } from "./dom.js";
import { words } from "./format.js";

const TONES = {
  delivered: "good",
  sent: "info",
  retrying: "warn",
  uncertain: "warn",
  unknown: "warn",
  failed: "bad",
  deadLettered: "bad",
};

export const toneOf = (state) => TONES[state] ?? "plain";
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

/** The state of an attempt, a delivery or an outbound. */
export const stateBadge = (state) =>
  badge(state === "deadLettered" ? "Dead-lettered" : words(state), toneOf(state));
