import { get, post } from "../api/client.js";
import { openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { unquoted } from "../ui/filters.js";
import { field, input, invalid, select } from "../ui/form.js";
import { go, link } from "../ui/page.js";
import { toast } from "../ui/toast.js";

const DAY_SECONDS = 86_400;
const TYPES = [
  ["standard", "Standard: any order, at any rate"],
  ["fifo", "FIFO: in order within each group"],
];

export function openNewTopic() {
  const name = input({ name: "name", required: true, placeholder: "orders" });
  const type = select(TYPES);
  const partitions = input({ name: "partitions", type: "number", min: 1, max: 256 });
  const days = input({ type: "number", min: 1, max: 365, value: 7, required: true });
  openForm("New topic", {
    fields: [
      field("Name", name, "Letters, digits, dots, hyphens and underscores."),
      field("Type", type),
      field("Partitions", partitions, "Fixed at creation. Blank is 1 for standard and 8 for FIFO."),
      field("Retention in days", days),
    ],
    submitLabel: "Create topic",
    async submit() {
      const wanted = {
        name: unquoted(name.value),
        type: type.value,
        partitions: partitions.valueAsNumber || undefined,
        retention: { maxAgeSeconds: days.valueAsNumber * DAY_SECONDS },
      };
      const topic = await post("/v1/topics", wanted, { expand: true }).catch(async (error) => {
        // The name's topic has other settings than these.
        const { topics } = error.code === "conflict" ? await get("/v1/topics", { name: wanted.name }) : {};
        if (!topics?.length) throw error;
        return topics[0];
      });
      if (topic.created) return topic;
      const details = h("p", {}, link(`/topics/${topic.topicId}`, `Open ${topic.name}`));
      throw Object.assign(invalid(name, "a topic of this name already exists. Nothing was changed."), {
        details,
      });
    },
    ifUncertain: () => "The topic may have been created all the same. It is safe to try again.",
    done(topic) {
      toast(`Created the topic ${topic.name}.`);
      go(`/topics/${topic.topicId}`);
    },
  });
}
