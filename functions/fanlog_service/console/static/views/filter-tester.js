import { get, post } from "../api/client.js";
import { pretty } from "../api/json.js";
import { fill, h } from "../ui/dom.js";
import { code } from "../ui/format.js";
import { field, form, ID, textarea } from "../ui/form.js";
import { card, columns, padded, pageHeader } from "../ui/page.js";
import { asSentence } from "../ui/refusal.js";
import { notice } from "../ui/states.js";
import { attributesField } from "./attributes.js";
import { filterFields } from "./filter.js";

const EXAMPLE_FILTER = { filterPolicy: { region: ["eu", "uk"], total: [{ numeric: [">=", 100] }] } };
const EXAMPLE_ATTRIBUTES = { region: "eu", total: 250 };
const REASONS = {
  bodyNotJson: "The body is not a JSON object, so no filter on it matches.",
  noAttributes: "It has no attributes, so no filter on them matches.",
};

export async function filterTesterView({ subscriptionId = "" }) {
  const start = ID.test(subscriptionId)
    ? await get(`/v1/subscriptions/${subscriptionId}`).catch((error) => ({ error }))
    : EXAMPLE_FILTER;
  const filter = filterFields(start, 12);
  const attributes = attributesField("message.attributes", "A JSON object.", {
    rows: 7,
    text: start === EXAMPLE_FILTER && pretty(EXAMPLE_ATTRIBUTES),
  });
  const body = textarea({ name: "message.body", rows: 6 });
  const verdict = h("div", { class: "verdict", role: "status" });
  let edited = false;

  async function onSubmit() {
    fill(verdict);
    edited = false;
    const { filterPolicy, filterScope } = filter.read();
    const message = { body: body.value, attributes: attributes.read() };
    try {
      const result = await post("/v1/filters/test", {
        filterPolicy: filterPolicy ?? {},
        filterScope,
        message,
      });
      if (!edited) return fill(verdict, verdictOf(result));
    } catch (error) {
      if (!edited) throw error;
    }
    fill(verdict, notice("plain", "The input changed during the test. Test it again."));
  }

  const fields = columns(
    card("Filter", padded(filter.fields)),
    card("Message", padded(attributes.fields, field("Body", body))),
  );
  fields.addEventListener("input", () => {
    edited = true;
    fill(verdict);
  });
  return [
    pageHeader("Filter tester", {
      about: "Try a filter policy on a message. Nothing is stored or published.",
    }),
    start.error &&
      notice("bad", "Could not load the subscription's filter. ", asSentence(start.error.message)),
    start.eventTypes &&
      notice(
        "plain",
        "This tests the filter alone. The subscription also takes only ",
        code(start.eventTypes.join(", ")),
        ".",
      ),
    form({ fields, submitLabel: "Test filter", onSubmit, beside: verdict, ifUncertain: () => null }),
  ];
}

function verdictOf({ match, reason, keys }) {
  if (match) return notice("good", h("strong", {}, "Match."), " This message would be delivered.");
  const named = keys.map((key, index) => [index > 0 && ", ", code(key)]);
  const cause = REASONS[reason] ?? (keys.length > 0 && ["It fails on ", named, "."]);
  return notice("warn", h("strong", {}, "No match."), " This message would be filtered out. ", cause);
}
