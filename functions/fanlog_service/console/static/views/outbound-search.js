import { get, nullIfAbsent } from "../api/client.js";
import { idIn } from "../api/ids.js";
import { addressOf } from "../ui/address.js";
import { h } from "../ui/dom.js";
import { unquoted } from "../ui/filters.js";
import { code, NONE, time } from "../ui/format.js";
import { field, form, input } from "../ui/form.js";
import { refresh } from "../ui/live.js";
import { card, go, link, padded, pageHeader } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pagesOf } from "../ui/table.js";
import { outboundBadges, routeLinker } from "./outbound.js";

export async function outboundSearchView({ clientRef }) {
  const wanted = input({ required: true, maxlength: 256, value: clientRef });

  async function onSubmit() {
    const text = unquoted(wanted.value);
    if (text === clientRef) return refresh();
    const id = idIn(text, "out");
    const found = id && (await get(`/v1/outbound/${id}`).catch(nullIfAbsent));
    go(found ? `/outbound/${id}` : addressOf("/outbound", { clientRef: text }));
  }

  const fields = field("Outbound id or client reference", wanted);
  const prompt = empty(
    "Look up an outbound",
    "For an SMS subscription, the client reference is the message's id.",
  );
  return [
    pageHeader("Outbound", {
      about: "One message to one recipient, and all that its carrier said about it.",
    }),
    card(null, padded(form({ fields, submitLabel: "Find", onSubmit, inline: true }))),
    card(null, clientRef ? results(clientRef, await routeLinker()) : prompt),
  ];
}

function results(clientRef, routeLink) {
  return pagedTable({
    label: "Outbound",
    poll: true,
    loadPage: pagesOf("/v1/outbound", "outbound", { query: { clientRef } }),
    columns: [
      ["Outbound", ({ outboundId }) => link(`/outbound/${outboundId}`, code(outboundId))],
      ["Recipient", (each) => h("span", { class: "clip" }, each.recipient ?? NONE)],
      ["Route", (each) => h("span", { class: "clip" }, routeLink(each.routeId)), "wide"],
      ["State", outboundBadges],
      ["Updated", (each) => time(each.updatedAt)],
    ],
    whenEmpty: empty("Nothing found", "No outbound has exactly this id or client reference."),
  });
}
