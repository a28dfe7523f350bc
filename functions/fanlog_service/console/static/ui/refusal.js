// Says why a form was refused, at the control that caused it.

import { idIn } from "../api/ids.js";
import { capitalised } from "./format.js";

export const MAY_BE_DONE = "It may have been done all the same, so check before you try again.";

/** Mark a control, and make the error that names it. `place` is where in its value the cause lies. */
export function invalid(control, cause, place) {
  control.ariaInvalid = "true";
  control.addEventListener("input", () => (control.ariaInvalid = null), { once: true });
  control.closest("details")?.setAttribute("open", "");
  control.focus();
  return new Error(`${labelOf(control)}${place ? `, ${place}` : ""}: ${cause}`);
}

export const asSentence = (text) => (/^\w+[:.[]/.test(text) ? text : capitalised(text)).replace(/\.?$/, ".");

/**
 * An error's message in a form's words. The API starts its message with the field that it refuses, and a
 * control answers to that if it is its `name`, such as "deliveryPolicy.timeoutSeconds", or its label.
 * An id that was chosen from a list is given the name that the list shows.
 */
export function explained({ status, message }, form) {
  const controls = status ? [...form.querySelectorAll("input, select, textarea")] : [];
  const id = idIn(message);
  const list = controls.find((control) => control.matches("select") && control.value === id);
  if (list) message = message.replace(id, () => `“${list.selectedOptions[0].text}”`);
  // Several lists may have one name, as a route and its fallbacks do.
  for (const control of list ? [list, ...controls] : controls) {
    const name = [control.name, labelOf(control)].find((each) => each && message.startsWith(each));
    const [, path, cause] = (name && message.slice(name.length).match(/^([.[].*?)??: (.*)/s)) || [];
    if (cause) return asSentence(invalid(control, cause, path && placeAt(path)).message);
  }
  return asSentence(message);
}

const labelOf = (control) => control.labels[0]?.textContent ?? control.ariaLabel;

function placeAt(path) {
  // The API writes this for a key that it cannot name.
  if (path.includes("[...]")) return null;
  const index = path.match(/^\[(\d+)\]$/)?.[1];
  return index ? `entry ${Number(index) + 1}` : `at ${path.replace(/^\.|^\[(['"].*?['"])\]/, "$1")}`;
}
