// Modal dialogs. The browser traps the focus, closes on Escape and gives the focus back.

import { button } from "./buttons.js";
import { fill, h, uniqueId } from "./dom.js";
import { form } from "./form.js";
import { notice } from "./states.js";
import { lastingToast } from "./toast.js";

const SENT = "has been sent, and cannot be cancelled. Waiting for the answer…";

/** `contentWith(close)` makes what the dialog shows. */
export function openDialog(title, contentWith) {
  const id = uniqueId();
  const content = contentWith(() => dialog.close());
  const body = h("div", { class: "stack" }, h("h2", { id }, title), content);
  const onclose = () => dialog.open || dialog.remove();
  const dialog = h("dialog", { "aria-labelledby": id, onclose }, body);
  show(dialog);
  return dialog;
}

function show(dialog) {
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Stays open, with the reason, if `submit` fails. Otherwise it closes and gives the result to `done`.
 *
 * A request cannot be called back, so Cancel and Escape wait for its answer. If the dialog is closed all the
 * same, as Back does, `done` still runs, and a failure opens it again.
 */
export function openForm(title, { submit, done, fields, cancelLabel = "Cancel", ...options }) {
  const waiting = h("div", { "aria-live": "polite" });
  let inFlight = false;
  let reminder;

  async function onSubmit() {
    inFlight = true;
    addEventListener("beforeunload", askBeforeLeaving);
    let result;
    try {
      result = await submit();
    } catch (error) {
      if (!dialog.open && hasSession()) show(dialog);
      throw error;
    } finally {
      inFlight = false;
      removeEventListener("beforeunload", askBeforeLeaving);
      reminder?.remove();
      fill(waiting);
    }
    dialog.close();
    if (hasSession()) done(result);
  }

  function cancel() {
    if (!inFlight) return dialog.close();
    fill(waiting, notice("warn", `This ${SENT}`));
    waiting.scrollIntoView({ block: "nearest" });
  }

  const askBeforeLeaving = (event) => event.preventDefault();
  const dialog = openDialog(title, () =>
    form({ ...options, fields: [fields, waiting], onSubmit, beside: button(cancelLabel, cancel) }),
  );
  dialog.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !inFlight) return;
    event.preventDefault();
    cancel();
  });
  dialog.addEventListener("close", () => {
    if (inFlight) reminder = lastingToast(`“${title}” ${SENT}`, "info");
  });
}

// Once a session has ended there is no page, and nothing of the account may be shown.
const hasSession = () => document.getElementById("page") !== null;

/** For a dialog that needs data: it does not open over another page, if the user has moved on by then. */
export async function onceLoaded(loading, open) {
  const address = location.hash;
  const data = await loading;
  if (location.hash === address) await open(data);
}

export function openDetails(title, content, closeLabel = "Close") {
  openDialog(title, (close) => [content, h("div", { class: "row buttons" }, button(closeLabel, close))]);
}
