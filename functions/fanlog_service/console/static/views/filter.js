// Showing and editing a filter policy.

import { pretty } from "../api/json.js";
import { h } from "../ui/dom.js";
import { verbatim, words } from "../ui/format.js";
import { field, objectIn, select, textarea } from "../ui/form.js";
import { card, link, padded } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { openEditor } from "./subscription-editor.js";
import { writeButton } from "./write-button.js";

const SCOPES = [
  ["attributes", "Attributes"],
  ["body", "Body, read as JSON"],
];

export function filterFields({ filterPolicy, filterScope } = {}, rows = 3) {
  const policy = textarea(
    { name: "filterPolicy", rows, placeholder: '{"region": ["eu"]}' },
    filterPolicy && pretty(filterPolicy),
  );
  const scope = select(SCOPES, filterScope, { name: "filterScope" });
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
  const { subscriptionId, filterPolicy, filterScope, eventTypes } = subscription;
  const content = filterPolicy
    ? padded(
        verbatim(pretty(filterPolicy)),
        h("p", { class: "muted" }, `Matched against the ${filterScope}.`),
      )
    : empty(
        "No filter",
        `This subscription gets every message of its ${eventTypes ? "event types" : "topic"}.`,
      );
  return card("Filter", content, [
    filterPolicy && link(`/filter-tester?subscriptionId=${subscriptionId}`, "Test"),
    writeButton("Edit filter", () => openFilterEditor(subscription), { class: "small" }),
  ]);
}

function openFilterEditor(subscription) {
  return openEditor(subscription, {
    title: "Edit filter",
    submitLabel: "Save filter",
    fieldsOf: (present) => filterFields(present, 10),
    summaryOf: ({ filterPolicy, filterScope }) => ({
      "Filter policy": filterPolicy ? pretty(filterPolicy) : "None",
      "Filter scope": words(filterScope),
    }),
    outcomeOf: () => "Saved the filter. It applies to messages from now on.",
  });
}
