import { post } from "../api/client.js";
import { openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { code } from "../ui/format.js";
import { field, input, textarea } from "../ui/form.js";
import { link } from "../ui/page.js";
import { toast } from "../ui/toast.js";
import { attributesField } from "./attributes.js";

const MAY_BE_PUBLISHED = "The message may have been published all the same.";

export function openPublish({ topicId, name, type }, onPublished) {
  const body = textarea({ name: "body", rows: 6, placeholder: '{"orderId": 84721}' });
  const eventType = input({ name: "eventType", placeholder: "invoice.paid" });
  const clientRef = input({ name: "clientRef" });
  const subject = input({ name: "subject" });
  const attributes = attributesField("attributes", "Optional. A JSON object, for filters to match.", {
    rows: 3,
  });
  const groupId = input({ name: "groupId", required: true });
  const deduplicationId = input({ name: "deduplicationId" });
  openForm(`Publish to ${name}`, {
    fields: [
      field("Body", body, "This is a real message: every subscription that matches will get it."),
      h(
        "div",
        { class: "pair" },
        field("Event type", eventType, "Optional. Subscriptions can choose by it."),
        field("Client reference", clientRef, "Optional. Your own label, to find it by."),
      ),
      field("Subject", subject, "Optional."),
      attributes.fields,
      type === "fifo" &&
        h(
          "div",
          { class: "pair" },
          field("Group id", groupId, "A group's messages are delivered in order."),
          field(
            "Deduplication id",
            deduplicationId,
            "Optional. A repeat within 10 minutes is not published.",
          ),
        ),
    ],
    submitLabel: "Publish message",
    submit: () =>
      post(`/v1/topics/${topicId}/messages`, {
        body: body.value,
        eventType: eventType.value.trim() || undefined,
        clientRef: clientRef.value.trim() || undefined,
        subject: subject.value || undefined,
        attributes: attributes.read(),
        groupId: groupId.value.trim() || undefined,
        deduplicationId: deduplicationId.value.trim() || undefined,
      }),
    ifUncertain: () =>
      deduplicationId.value.trim()
        ? `${MAY_BE_PUBLISHED} For 10 minutes, its deduplication id makes it safe to publish again.`
        : `${MAY_BE_PUBLISHED} Publishing again could make a duplicate, so look in the log first.`,
    done({ messageId, duplicate }) {
      const message = link(`/topics/${topicId}/messages/${messageId}`, code(messageId));
      if (duplicate) return toast(["Duplicate of ", message, "; nothing was published."], "warn");
      toast(["Published ", message]);
      onPublished();
    },
  });
}
