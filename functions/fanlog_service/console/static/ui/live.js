// Regions that load their own data, and load it again without disturbing the user.

import { fill, h } from "./dom.js";
import { failure, loading, notice } from "./states.js";

const TICK_MS = 1000;
const POLL_SECONDS = 5;
const FAST_TICKS = 10;
// A page that nobody has touched for this long polls all its regions slowly.
const IDLE_TICKS = 120;
const CONTROLS = "a, button, summary";

/** The `pollSeconds` of a region whose load reads much, such as a count or a search. */
export const SLOW_POLL_SECONDS = 30;

const regions = new WeakMap();

/**
 * `initial` is data that the caller has loaded already. With `poll`, the region keeps itself up to date:
 * always, or if it is a function, while that is true of the data.
 */
export function live(load, render, options = {}) {
  const { initial, poll = false, pollSeconds = POLL_SECONDS, placeholder = loading() } = options;
  const element = h("div", { class: "live" }, placeholder);
  const region = { poll: Boolean(poll), pollSeconds, pending: null, update };
  let shown = null;

  function show(data) {
    if (typeof poll === "function") region.poll = poll(data);
    const text = JSON.stringify(data);
    element.querySelector(":scope > .stale")?.remove();
    if (text !== shown) keepingFocus(element, () => fill(element, render(data)));
    shown = text;
  }

  function showFailure(error, keepShown) {
    if (keepShown && shown) {
      element.querySelector(":scope > .stale")?.remove();
      element.prepend(notice("warn stale", `Not up to date. ${error.message}`));
    } else {
      shown = null;
      keepingFocus(element, () => fill(element, failure(error, update)));
    }
  }

  async function update({ keepShown = false } = {}) {
    const pending = (region.pending = Promise.resolve().then(load));
    // Of two loads at once, only the later may show its result.
    try {
      const data = await pending;
      if (region.pending === pending) show(data);
    } catch (error) {
      if (region.pending === pending) showFailure(error, keepShown);
    }
    if (region.pending === pending) region.pending = null;
  }

  regions.set(element, region);
  if (initial === undefined) update();
  else show(initial);
  return element;
}

export const reload = (element) => regions.get(element).update();

/** Load every region of the page again. One that fails keeps what it shows, and says so. */
export const refresh = () => Promise.all(onPage().map((region) => region.update({ keepShown: true })));

let fastTicks = 0;

/** Poll every second for a while, after an action whose effect is about to show. */
export function pollFaster() {
  fastTicks = FAST_TICKS;
}

export function startPolling() {
  let ticks = 0;
  let touchedAt = 0;

  function isDue({ pollSeconds }) {
    if (fastTicks > 0 && pollSeconds === POLL_SECONDS) return true;
    return ticks % (ticks - touchedAt > IDLE_TICKS ? SLOW_POLL_SECONDS : pollSeconds) === 0;
  }

  setInterval(() => {
    ticks += 1;
    poll(isDue);
    fastTicks = Math.max(0, fastTicks - 1);
  }, TICK_MS);
  document.addEventListener("visibilitychange", () => poll(() => true));
  for (const type of ["pointermove", "pointerdown", "keydown", "hashchange", "focus"]) {
    addEventListener(type, () => (touchedAt = ticks));
  }
}

function poll(isDue) {
  if (document.hidden || document.querySelector("dialog") || getSelection().type === "Range") return;
  for (const region of onPage()) {
    if (region.poll && !region.pending && isDue(region)) region.update({ keepShown: true });
  }
}

const onPage = () => Array.from(document.querySelectorAll(".live"), (element) => regions.get(element));

function keepingFocus(element, redraw) {
  const nameOf = (control) =>
    control.dataset.focus ?? control.ariaLabel ?? control.href ?? control.textContent;
  const name = element.contains(document.activeElement) ? nameOf(document.activeElement) : null;
  redraw();
  if (name === null) return;
  const successor = [...element.querySelectorAll(CONTROLS)].find((c) => nameOf(c) === name && !c.disabled);
  if (!successor) element.tabIndex = -1;
  (successor ?? element).focus({ preventScroll: true });
}
