// Changing where a subscription sends and what, and deleting it.

import { get, remove } from "../api/client.js";
import { isUnconfirmed, latestEndpoint } from "../api/status.js";
import { onceLoaded, openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { code, counted } from "../ui/format.js";
import { go } from "../ui/page.js";
import { notice } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { listRoutes, routeFields, routeName } from "./route-names.js";
import { openEditor } from "./subscription-editor.js";
import { endpointField, eventTypesField, kindOf } from "./subscription-fields.js";
import { subscriptionName } from "./subscriptions.js";

export function openEditSubscription(subscription) {
  let routes = [];
  return openEditor(subscription, {
    title: "Edit subscription",
    submitLabel: "Save",
    async fieldsOf(present) {
      if (present.protocol === "sms") routes = await listRoutes();
      return subscriptionFields(present, routes);
    },
    summaryOf: (each) => ({
      Endpoint: latestEndpoint(each),
      Routes: each.routeIds.map((id) => routeName(routes, id) ?? id).join(", "),
      "Event types": each.eventTypes?.join(", ") ?? "All",
    }),
    outcomeOf: ({ pendingEndpoint }) =>
      pendingEndpoint ? "Saved. The new endpoint takes over once it confirms." : "Saved the subscription.",
  });
}

function subscriptionFields(subscription, allRoutes) {
  const kind = kindOf(subscription);
  const movable = kind === "webhook" || kind === "sqs";
  const endpoint = movable && endpointField(kind, latestEndpoint(subscription), endpointHint(subscription));
  const routes = kind === "sms" && routeFields(allRoutes, subscription.routeIds);
  const eventTypes = eventTypesField(subscription.eventTypes);
  return {
    fields: [endpoint.fields, routes.fields, eventTypes.fields],
    read: (seen) => ({
      // Giving a pending endpoint again would send it another confirmation request.
      endpoint: endpoint && endpoint.read() !== latestEndpoint(seen) ? endpoint.read() : undefined,
      routeIds: routes ? routes.read() : undefined,
      eventTypes: eventTypes.read(),
    }),
  };
}

function endpointHint(subscription) {
  const { endpoint, pendingEndpoint, headerNames } = subscription;
  return [
    isUnconfirmed(subscription)
      ? "A new endpoint is asked to confirm."
      : "A new endpoint takes over, with the backlog, once it confirms.",
    headerNames.length > 0 && ` It is sent the stored headers too: ${headerNames.join(", ")}.`,
    pendingEndpoint && [" To cancel the pending change, enter ", code(endpoint), "."],
  ];
}

export function openDeleteSubscription({ subscriptionId }) {
  const path = `/v1/subscriptions/${subscriptionId}`;
  return onceLoaded(get(path), (present) => confirmDeletion(path, present));
}

function confirmDeletion(path, subscription) {
  const { backlog } = subscription.progress;
  openForm("Delete this subscription?", {
    fields: [
      h(
        "p",
        {},
        code(subscriptionName(subscription)),
        " will get no more messages. Its dead letters stay, but can no longer be redriven. This cannot be undone.",
      ),
      backlog > 0 && notice("warn", `Its backlog of about ${counted(backlog, "message")} is discarded.`),
    ],
    submitLabel: "Delete subscription",
    tone: "danger",
    submit: () => remove(path),
    done() {
      toast("Deleted the subscription.");
      go("/subscriptions");
    },
  });
}
