// Showing and editing a filter policy.

import { patch } from "../api/client.js";
import { pretty } from "../api/json.js";
import { openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { verbatim } from "../ui/format.js";
import { field, objectIn, select, textarea } from "../ui/form.js";
import { refresh } from "../ui/live.js";
import { card, link, padded } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { writeButton } from "./write-button.js";

const SCOPES = [
  ["attributes", "Attributes"],
  ["body", "Body, read as JSON"],
];

export function filterFields({ filterPolicy, filterScope } = {}, rows = 3) {
  const policy = textarea({ rows, placeholder: '{"region": ["eu"]}' }, filterPolicy && pretty(filterPolicy));
  const scope = select(SCOPES, filterScope);
  return {
    fields: [
      field(
        "Filter policy",
        policy,
        "JSON in Amazon SNS's filter language. Blank lets every message through.",
      ),
      field("Filter scope", scope),
    ],
    read: () => ({ filterPolicy: objectIn(policy) ?? null, filterScope: scope.value }),
  };
}

export function filterCard(subscription) {
  const { subscriptionId, filterPolicy, filterScope } = subscription;
  const content = filterPolicy
    ? padded(
        verbatim(pretty(filterPolicy)),
        h("p", { class: "muted" }, `Matched against the ${filterScope}.`),
      )
    : empty("No filter", "This subscription gets every message of its topic.");
  return card("Filter", content, [
    filterPolicy && link(`/filter-tester?subscriptionId=${subscriptionId}`, "Test"),
    writeButton("Edit filter", () => openEditor(subscription), { class: "small" }),
  ]);
}

function openEditor(subscription) {
  const filter = filterFields(subscription, 10);
  openForm("Edit filter", {
    fields: filter.fields,
    submitLabel: "Save filter",
    submit: () => patch(`/v1/subscriptions/${subscription.subscriptionId}`, filter.read()),
    done() {
      toast("Saved the filter. It applies to messages from now on.");
      refresh();
    },
  });
}
