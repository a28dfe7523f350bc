import { post } from "../api/client.js";
import { openForm } from "../ui/dialog.js";
import { field, input, select } from "../ui/form.js";
import { go } from "../ui/page.js";

const DAY_SECONDS = 86_400;
const TYPES = [
  ["standard", "Standard: any order, at any rate"],
  ["fifo", "FIFO: in order within each group"],
];

export function openNewTopic() {
  const name = input({ required: true, maxlength: 128, placeholder: "orders" });
  const type = select(TYPES);
  const partitions = input({ type: "number", min: 1, max: 256 });
  const days = input({ type: "number", min: 1, max: 365, value: 7, required: true });
  openForm("New topic", {
    fields: [
      field("Name", name, "Letters, digits, dots, hyphens and underscores."),
      field("Type", type),
      field("Partitions", partitions, "Fixed at creation. Blank is 1 for standard and 8 for FIFO."),
      field("Retention in days", days),
    ],
    submitLabel: "Create topic",
    submit: () =>
      post("/v1/topics", {
        name: name.value.trim(),
        type: type.value,
        partitions: partitions.valueAsNumber || undefined,
        retention: { maxAgeSeconds: days.valueAsNumber * DAY_SECONDS },
      }),
    done: (topic) => go(`/topics/${topic.topicId}`),
  });
}
