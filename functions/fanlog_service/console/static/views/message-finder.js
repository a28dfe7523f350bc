import { idIn } from "../api/ids.js";
import { unquoted } from "../ui/filters.js";
import { field, form, ID, input, invalid } from "../ui/form.js";
import { go } from "../ui/page.js";

/** Asks for a message's id, and opens that message under the subscription at `address`. */
export function messageFinder(address, submitLabel) {
  const control = input({ required: true });

  function onSubmit() {
    const id = idIn(control.value, "msg") ?? unquoted(control.value);
    if (!ID.test(id)) throw invalid(control, "it has only letters, digits, - and _.");
    go(`${address}/messages/${id}`);
  }

  return form({ fields: field("Message id", control), submitLabel, onSubmit, tone: "", inline: true });
}
