import { currentSession } from "../api/session.js";
import { button } from "../ui/buttons.js";

/** A button whose action a read-only key may not take. */
export function writeButton(label, action, attributes = {}) {
  const forbidden = currentSession()?.readOnly && { disabled: true, title: "This access key is read-only" };
  return button(label, action, { ...attributes, ...forbidden });
}
