import { get } from "../api/client.js";
import { onceLoaded, openForm } from "../ui/dialog.js";
import { pollFaster, refresh } from "../ui/live.js";
import { carefulSave } from "../ui/revision.js";
import { toast } from "../ui/toast.js";

/**
 * Edit some of a subscription's settings, starting from their present values and not from the page's.
 * `fieldsOf(subscription)` gives `{fields, read}`, and `outcomeOf(saved)` says what happens next.
 */
export function openEditor({ subscriptionId }, { fieldsOf, ...editor }) {
  const withFields = async (present) => ({ ...editor, ...(await fieldsOf(present)), present });
  return onceLoaded(get(`/v1/subscriptions/${subscriptionId}`).then(withFields), showEditor);
}

function showEditor({ title, submitLabel, fields, read, present, summaryOf, outcomeOf }) {
  const save = carefulSave(present, summaryOf);
  openForm(title, {
    fields,
    submitLabel,
    submit: () => save(read),
    done(saved) {
      toast(outcomeOf(saved));
      pollFaster();
      refresh();
    },
  });
}
