import { get } from "../api/client.js";
import { openForm } from "../ui/dialog.js";
import { pollFaster, refresh } from "../ui/live.js";
import { carefulSave } from "../ui/revision.js";
import { toast } from "../ui/toast.js";

/**
 * Edit some of a subscription's settings, starting from their present values and not from the page's.
 * `fieldsOf(subscription)` gives `{fields, read}`, and `outcomeOf(saved)` says what happens next.
 */
export async function openEditor({ subscriptionId }, { title, submitLabel, fieldsOf, summaryOf, outcomeOf }) {
  const address = location.hash;
  const present = await get(`/v1/subscriptions/${subscriptionId}`);
  const { fields, read } = await fieldsOf(present);
  if (location.hash !== address) return;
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
