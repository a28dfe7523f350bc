// Choosing one of what may be thousands of topics, by name or id.

import { get } from "../api/client.js";
import { fill, h, uniqueId } from "../ui/dom.js";
import { unquoted } from "../ui/filters.js";
import { field, input, invalid } from "../ui/form.js";

const SUGGESTED = 20;
const TYPING_PAUSE_MS = 250;
const TOPIC_ID = /\btop_[0-9a-f]{20}\b/i;
const NAME = /^[\w.-]{1,256}$/;

const topicsWith = async (query) => (await get("/v1/topics", { pageSize: SUGGESTED, ...query })).topics;

/** `read` looks the topic up, and gives its id. */
export function topicField() {
  const suggestions = h("datalist", { id: uniqueId() });
  let timer;
  const control = input({
    required: true,
    list: suggestions.id,
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(suggest, TYPING_PAUSE_MS);
    },
  });

  async function suggest() {
    const typed = control.value;
    // Suggestions are only a help. `read` reports a failure.
    const topics = await topicsWith({ search: unquoted(typed) }).catch(() => []);
    if (typed !== control.value) return;
    fill(
      suggestions,
      topics.map(({ name }) => h("option", { value: name })),
    );
  }

  async function read() {
    const text = unquoted(control.value);
    if (TOPIC_ID.test(text)) return text.match(TOPIC_ID)[0].toLowerCase();
    const found = NAME.test(text) ? await named(text) : [];
    if (found.length !== 1) throw invalid(control, "none of your topics has exactly this name.");
    return found[0].topicId;
  }

  suggest();
  return { fields: [field("Topic", control, "Its name or id."), suggestions], read };
}

async function named(text) {
  const exact = await topicsWith({ name: text });
  if (exact.length > 0) return exact;
  return (await topicsWith({ search: text })).filter(({ name }) => name.toLowerCase() === text.toLowerCase());
}
