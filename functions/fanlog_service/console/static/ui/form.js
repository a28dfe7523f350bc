// Labelled controls, and forms that show why they were refused.

import { repeatedKey, TypedJson } from "../api/json.js";
import { whileBusy } from "./buttons.js";
import { fill, h, uniqueId } from "./dom.js";
import { explained, invalid, MAY_BE_DONE } from "./refusal.js";
import { notice } from "./states.js";
import { toast } from "./toast.js";

export { invalid };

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

/** The words that a control holds, with commas or spaces between, and perhaps pasted from a JSON list. */
export const listIn = (control) => control.value.split(/[\s,;"'[\]]+/).filter(Boolean);

/** The whole numbers that a control lists. A mark that might group thousands, as in 1,800, is refused. */
export function numbersIn(control) {
  const text = control.value.trim();
  const entries = listIn(control);
  if (!entries.every((each) => /^\d{1,9}$/.test(each))) {
    throw invalid(control, "give whole numbers, with commas between.");
  }
  // A space separates entries, unless commas do that or zeros follow it. A JSON list has no groups.
  const grouped = /\d,\s/.test(text) ? /\d+[,'\s]\d{3}\b/ : /\d+([,']\d|\s0)\d\d\b/;
  const [unclear] = (!text.startsWith("[") && text.match(grouped)) || [];
  if (unclear) {
    const [first, second] = unclear.split(/\D/);
    const advice = `Write ${first}${second} for one, or “${first}, ${second}” for two.`;
    throw invalid(control, `“${unclear}” could be one number or two. ${advice}`);
  }
  return entries.map(Number);
}

/** The JSON object that a control holds, to be sent exactly as it was typed. Undefined if it is blank. */
export function objectIn(control) {
  const text = control.value.trim();
  if (!text) return undefined;
  try {
    JSON.parse(text);
  } catch (error) {
    const advice = /[“”]/.test(text) ? 'Use straight quotes ("), not curly ones.' : error.message;
    throw invalid(control, `not valid JSON. ${advice}`);
  }
  if (!text.startsWith("{")) throw invalid(control, "must be a JSON object, in braces.");
  const repeated = repeatedKey(text);
  if (repeated !== undefined) throw invalid(control, `the key "${repeated}" is given more than once.`);
  return new TypedJson(text);
}

/**
 * If `onSubmit` fails, the form shows the error, and its `details` if it has any. `ifUncertain()` gives the
 * warning for a request that may have been carried out although it failed, or null if that does no harm.
 */
export function form({
  fields,
  submitLabel,
  onSubmit,
  beside,
  tone = "primary",
  inline = false,
  ifUncertain = () => MAY_BE_DONE,
}) {
  const problem = h("div", { class: "stack", role: "alert" });
  const submit = h("button", { type: "submit", class: tone }, submitLabel);

  function onsubmit(event) {
    event.preventDefault();
    fill(problem);
    for (const control of element.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
    whileBusy(submit, onSubmit).catch(showFailure);
  }

  function showFailure(error) {
    const warning = error.uncertain && ifUncertain();
    const reason = [explained(error, element), warning && [" ", h("strong", {}, warning)]];
    if (element.isConnected) {
      fill(problem, notice(warning ? "warn" : "bad", reason), error.details);
      problem.scrollIntoView({ block: "nearest" });
    } else if (error.status !== 401) {
      toast([`“${submitLabel}”: `, reason], "bad");
    }
  }

  const buttons = h("div", { class: "row buttons" }, beside, submit);
  const element = h("form", { class: inline ? "inline" : "stack", onsubmit }, fields, problem, buttons);
  return element;
}
