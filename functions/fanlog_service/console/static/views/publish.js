import { post } from "../api/client.js";
import { openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { code } from "../ui/format.js";
import { field, input, objectIn, textarea } from "../ui/form.js";
import { link } from "../ui/page.js";
import { toast } from "../ui/toast.js";

/** `onPublished` is told the message's partition, if the topic knows it so early. */
export function openPublish({ topicId, name, type }, onPublished) {
  const body = textarea({ rows: 6, placeholder: '{"orderId": 84721}' });
  const eventType = input({ placeholder: "invoice.paid" });
  const clientRef = input();
  const subject = input();
  const attributes = textarea({ name: "attributes", rows: 3, placeholder: '{"region": "eu"}' });
  const groupId = input({ required: true });
  const deduplicationId = input();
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
      field("Attributes", attributes, "Optional. A JSON object, for filters to match."),
      type === "fifo" && [
        field("Group id", groupId, "A group's messages are delivered in order."),
        field("Deduplication id", deduplicationId, "Optional."),
      ],
    ],
    submitLabel: "Publish message",
    submit: () =>
      post(`/v1/topics/${topicId}/messages`, {
        body: body.value,
        eventType: eventType.value.trim() || undefined,
        clientRef: clientRef.value || undefined,
        subject: subject.value || undefined,
        attributes: objectIn(attributes),
        groupId: groupId.value || undefined,
        deduplicationId: deduplicationId.value || undefined,
      }),
    done({ messageId, partition }) {
      toast(["Published ", link(`/topics/${topicId}/messages/${messageId}`, code(messageId))]);
      onPublished(partition);
    },
  });
}
