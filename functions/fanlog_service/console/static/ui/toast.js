import { h } from "./dom.js";

const GOOD_NEWS_MS = 8000;
const OTHER_NEWS_MS = 20_000;

const passing = new Set();

/** Announce an outcome for a while. The same words again replace the earlier ones. */
export function toast(content, tone = "good") {
  const element = lastingToast(content, tone);
  for (const other of passing) if (other.textContent === element.textContent) other.remove();
  passing.add(element);

  const timer = setInterval(
    () => {
      // It stays while it is being read, and while nobody can have seen it.
      if (element.matches(":hover, :focus-within") || document.hidden) return;
      clearInterval(timer);
      passing.delete(element);
      element.remove();
    },
    tone === "good" ? GOOD_NEWS_MS : OTHER_NEWS_MS,
  );
}

/** Stays until it is dismissed, or the caller removes it. */
export function lastingToast(content, tone) {
  const onclick = () => element.remove();
  const dismiss = h(
    "button",
    { type: "button", class: "small quiet", "aria-label": "Dismiss", onclick },
    "×",
  );
  const element = h("div", { class: `toast ${tone}` }, h("p", {}, content), dismiss);
  document.getElementById("toasts").append(element);
  return element;
}
