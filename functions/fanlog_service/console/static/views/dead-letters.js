import { get, getAll, post, remove } from "../api/client.js";
import { button } from "../ui/buttons.js";
import { openDetails, openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { code, counted, excerpt, muted, time, words } from "../ui/format.js";
import { followJob } from "../ui/job.js";
import { refresh } from "../ui/live.js";
import { card, facts, link, pageHeader, refreshButton } from "../ui/page.js";
import { empty, notice } from "../ui/states.js";
import { pagedTable, pagesOf } from "../ui/table.js";
import { toast } from "../ui/toast.js";
import { messageDetails } from "./message.js";
import { subscriptionLink } from "./subscriptions.js";
import { writeButton } from "./write-button.js";

export const deadLettersAddress = ({ redrivePolicy, subscriptionId }) =>
  `/dead-letters?dlq=${redrivePolicy.dlq}&subscriptionId=${subscriptionId}`;

export async function deadLettersView({ dlq, subscriptionId }) {
  const queues = await getAll("/v1/dlqs", "dlqs");
  const queue = queues.find((each) => (dlq ? each.name === dlq : !each.empty));
  if (dlq && !queue) throw new Error(`There is no dead-letter queue named ${dlq}.`);
  const name = queue?.name ?? "default";
  const path = `/v1/dlqs/${name}`;
  const redriveAll = writeButton("Redrive all", () => confirmRedrive(name, subscriptionId), {
    class: "primary",
  });
  return [
    pageHeader("Dead letters", {
      about: "Messages that could not be delivered. They stay until you redrive or delete them.",
      actions: [refreshButton(), redriveAll],
    }),
    queues.length > 1 && queueTabs(queues, name),
    subscriptionId &&
      notice("plain", "Only one subscription's are shown. ", link(`/dead-letters?dlq=${name}`, "Show all")),
    card(null, lettersTable(path, subscriptionId)),
  ];
}

function queueTabs(queues, current) {
  const tab = ({ name }) =>
    h("a", { href: `#/dead-letters?dlq=${name}`, "aria-current": name === current && "page" }, name);
  return h("nav", { class: "tabs", "aria-label": "Dead-letter queues" }, queues.map(tab));
}

function lettersTable(path, subscriptionId) {
  const subscriptions = new Map();

  async function complete(letter) {
    const id = letter.subscriptionId;
    if (!subscriptions.has(id))
      subscriptions.set(
        id,
        get(`/v1/subscriptions/${id}`).catch(() => null),
      );
    return { ...letter, subscription: await subscriptions.get(id) };
  }

  const origin = (letter) => [
    h(
      "div",
      { class: "clip" },
      letter.subscription ? subscriptionLink(letter.subscription) : letter.subscriptionId,
    ),
    h("small", {}, muted(time(letter.deadLetteredAt))),
  ];
  const cause = (letter) => [
    h("div", {}, words(letter.reason)),
    h(
      "small",
      { class: "clip" },
      muted([counted(letter.attempts, "attempt"), letter.lastError].filter(Boolean).join(" · ")),
    ),
  ];
  return pagedTable({
    label: "Dead letters",
    poll: true,
    loadPage: pagesOf(`${path}/messages`, "messages", { query: { subscriptionId }, complete }),
    columns: [
      ["Subscription", origin],
      ["Reason", cause],
      ["Body", (letter) => excerpt(letter.body), "wide"],
      ["Actions", (letter) => actions(path, letter), "end"],
    ],
    whenEmpty: empty("No dead letters", "A message lands here when its retries run out."),
  });
}

function actions(path, letter) {
  const named = (verb) => ({ class: "small", "aria-label": `${verb} ${letter.messageId}` });
  const redrive = async () =>
    followRedrive(await post(`${path}/redrive`, { deadLetterIds: [letter.deadLetterId] }));
  return h(
    "div",
    { class: "row" },
    button("View", () => showLetter(letter), named("View")),
    writeButton("Redrive", redrive, named("Redrive")),
    writeButton("Delete", () => confirmDelete(path, letter), named("Delete")),
  );
}

function showLetter(letter) {
  const address = `/subscriptions/${letter.subscriptionId}/messages/${letter.messageId}`;
  openDetails("Dead letter", [
    facts({
      Reason: words(letter.reason),
      "Last error": letter.lastError,
      History: letter.subscription ? link(address, counted(letter.attempts, "attempt")) : false,
    }),
    messageDetails(letter),
  ]);
}

function confirmRedrive(name, subscriptionId) {
  const whose = subscriptionId ? "this subscription's dead letters" : "every dead letter";
  openForm("Redrive all?", {
    fields: h("p", {}, `This sends ${whose} in `, code(name), " again, each with a fresh retry schedule."),
    submitLabel: "Redrive",
    submit: () => post(`/v1/dlqs/${name}/redrive`, { subscriptionId }),
    done: followRedrive,
  });
}

function followRedrive(started) {
  return followJob(started, "The redrive", ({ processed, skipped }) => [
    `Redrove ${counted(processed, "message")}.`,
    skipped > 0 && ` Skipped ${skipped} that are gone, or whose subscription is.`,
  ]);
}

function confirmDelete(path, letter) {
  openForm("Delete this dead letter?", {
    fields: h("p", {}, "Its subscription will not get ", code(letter.messageId), ". This cannot be undone."),
    submitLabel: "Delete",
    tone: "danger",
    submit: () => remove(`${path}/messages/${letter.deadLetterId}`),
    done() {
      toast("Deleted the dead letter.");
      refresh();
    },
  });
}
