// Labelled controls, and forms that show why they were refused.

import { parse, repeatedKey } from "../api/json.js";
import { whileBusy } from "./buttons.js";
import { fill, h, uniqueId } from "./dom.js";
import { notice } from "./states.js";

const LITERAL = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export const ID = /^[\w-]+$/;

export const input = (attributes) => h("input", { ...LITERAL, ...attributes });
export const textarea = (attributes, text) => h("textarea", { ...LITERAL, rows: 4, ...attributes }, text);

/** `options` are `[value, label]` pairs. */
export function select(options, chosen, attributes) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, options.map(option));
}

export function field(label, control, hint) {
  control.id = uniqueId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** A checkbox or radio button, with its label beside it. */
export function choice(control, label, hint) {
  const element = field(label, control, hint);
  element.className = "choice";
  element.prepend(control);
  return element;
}

export const fieldset = (legend, ...content) => h("fieldset", {}, h("legend", {}, legend), content);

/** The JSON object that a control holds, or undefined if it is blank. */
export function objectIn(control) {
  if (!control.value.trim()) return undefined;
  let value;
  try {
    value = parse(control.value);
  } catch (error) {
    throw invalid(control, `not valid JSON. ${error.message}`);
  }
  if (!control.value.trim().startsWith("{")) throw invalid(control, "must be a JSON object, in braces.");
  const repeated = repeatedKey(control.value);
  if (repeated !== undefined) throw invalid(control, `the key "${repeated}" is given more than once.`);
  return value;
}

export function invalid(control, cause) {
  control.ariaInvalid = "true";
  control.addEventListener("input", () => (control.ariaInvalid = null), { once: true });
  control.focus();
  return new Error(`${control.labels[0].textContent}: ${cause}`);
}

export function form({ fields, submitLabel, onSubmit, beside, tone = "primary", inline = false }) {
  const problem = h("div", { role: "alert" });
  const submit = h("button", { type: "submit", class: tone }, submitLabel);

  async function onsubmit(event) {
    event.preventDefault();
    fill(problem);
    await whileBusy(submit, onSubmit).catch((error) => fill(problem, notice("bad", error.message)));
    if (problem.hasChildNodes()) problem.scrollIntoView({ block: "nearest" });
  }

  const buttons = h("div", { class: "row buttons" }, beside, submit);
  return h("form", { class: inline ? "inline" : "stack", onsubmit }, fields, problem, buttons);
}
