import { h } from "./dom.js";
import { asSentence, MAY_BE_DONE } from "./refusal.js";
import { toast } from "./toast.js";

/** A button that ignores presses while its action runs, and reports the action's failure. */
export function button(label, action, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", () => whileBusy(element, action).catch(report));
  return element;
}

function report({ status, message, uncertain }) {
  // A 401 ends the session, and the page that follows gives the reason.
  if (status !== 401) toast([asSentence(message), uncertain && ` ${MAY_BE_DONE}`], "bad");
}

export function copyButton(text, what) {
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      throw new Error(`The browser does not let this page copy. Select the ${what} and copy it yourself.`);
    }
    toast(`Copied the ${what}.`);
  };
  return button("Copy", copy, { class: "small quiet", "aria-label": `Copy ${what}` });
}

// Not `disabled`, which would drop the keyboard's focus.
export async function whileBusy(element, action) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await action();
  } finally {
    element.ariaBusy = null;
  }
}
