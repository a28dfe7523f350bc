// A link to a topic's portal, to see what its customer sees or to pass on to them.

import { post } from "../api/client.js";
import { copyButton } from "../ui/buttons.js";
import { openDetails, openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { time } from "../ui/format.js";
import { choice, field, input, select } from "../ui/form.js";

const LIFETIMES = [
  ["3600", "An hour"],
  ["86400", "A day"],
  ["604800", "A week"],
];

export function openPortalLink({ topicId, name }) {
  const lifetime = select(LIFETIMES);
  const readOnly = h("input", { type: "checkbox" });
  openForm(`Portal link for ${name}`, {
    fields: [
      h("p", {}, "Whoever has the link can read this topic's messages, and manage its portal's endpoints."),
      field("Works for", lifetime),
      choice(readOnly, "Read-only", "It changes nothing, and shows no secrets."),
    ],
    submitLabel: "Create link",
    submit: () =>
      post(`/v1/topics/${topicId}/portal-sessions`, {
        expiresInSeconds: Number(lifetime.value),
        readOnly: readOnly.checked,
      }),
    ifUncertain: () => null,
    done: showLink,
  });
}

function showLink({ url, expiresAt }) {
  const opening = h("a", { href: url, target: "_blank", rel: "noreferrer" }, "Open the portal");
  openDetails("The link is ready", [
    h("p", {}, "It works until ", time(expiresAt), ", and is not shown again."),
    field("Link", input({ readonly: true, value: url, onfocus: ({ target }) => target.select() })),
    h("div", { class: "row" }, opening, copyButton(url, "link")),
  ]);
}
