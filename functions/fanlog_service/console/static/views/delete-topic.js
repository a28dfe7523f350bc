import { remove } from "../api/client.js";
import { openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { code } from "../ui/format.js";
import { choice, field, input, invalid } from "../ui/form.js";
import { go } from "../ui/page.js";
import { toast } from "../ui/toast.js";

export function openDeleteTopic({ topicId, name }) {
  const typedName = input({ required: true });
  const purge = h("input", { type: "checkbox" });
  openForm("Delete this topic?", {
    fields: [
      h(
        "p",
        {},
        ["This deletes ", code(name), ", all of its subscriptions, and the messages that wait for them. "],
        "It cannot be undone.",
      ),
      field("Topic name", typedName, "Type it to confirm."),
      choice(
        purge,
        "Also erase its data",
        "Purges its messages, attempts and your dead letters. Otherwise messages stay stored until their retention ends, and dead letters until you delete them.",
      ),
    ],
    submitLabel: "Delete topic",
    tone: "danger",
    submit() {
      if (typedName.value.trim() !== name) throw invalid(typedName, `it is not ${name}.`);
      return remove(`/v1/topics/${topicId}`, { purge: purge.checked || undefined });
    },
    done(job) {
      // A purge waits for minutes before it starts, which is too long to watch.
      const erasing = job && [" Job ", code(job.jobId), " starts to erase its data within a few minutes."];
      toast([`Deleted the topic ${name}.`, erasing], job ? "info" : "good");
      go("/topics");
    },
  });
}
