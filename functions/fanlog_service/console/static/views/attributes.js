import { field, invalid, objectIn, textarea } from "../ui/form.js";

const LONGEST_KEY = 256;

/** A message's attributes. `name` is their place in the request. */
export function attributesField(name, hint, { rows, text }) {
  const control = textarea({ name, rows, placeholder: '{"region": "eu"}' }, text);

  function read() {
    const typed = objectIn(control);
    // The API's refusal would not say that it is about a key.
    const keys = typed ? Object.keys(JSON.parse(typed.text)) : [];
    if (keys.some((key) => key === "" || [...key].length > LONGEST_KEY)) {
      throw invalid(control, `each key must have 1 to ${LONGEST_KEY} characters.`);
    }
    return typed;
  }

  return { fields: field("Attributes", control, hint), read };
}
