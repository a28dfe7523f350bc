// The numbers that no text of the account goes to.

import { put, remove } from "../api/client.js";
import { phoneIn } from "../api/phones.js";
import { addressOf } from "../ui/address.js";
import { openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { filteredList, textFilter, unquoted } from "../ui/filters.js";
import { code, NONE, time, words } from "../ui/format.js";
import { field, input, invalid } from "../ui/form.js";
import { refresh, SLOW_POLL_SECONDS } from "../ui/live.js";
import { card, link, pageHeader, refreshButton } from "../ui/page.js";
import { empty, notice } from "../ui/states.js";
import { pagedTable, pageOfOne, pagesOf } from "../ui/table.js";
import { toast } from "../ui/toast.js";
import { routeLinker } from "./route-names.js";
import { writeButton } from "./write-button.js";

const SOURCES = {
  api: "Added by your account",
  keyword: "Replied with an opt-out word",
  carrier: "The carrier reported an opt-out",
};
const CONSENT =
  "The list helps you follow consent rules, and does not by itself satisfy them. You still need each person's consent, and must honour opt-outs that reach you in other ways.";
const CARRIERS_BLOCK =
  "Removing it does not lift a carrier's own block. For that, the person usually has to reply START.";

export function suppressionPath(number) {
  const { digits, international } = phoneIn(number);
  return `/v1/suppressions/${international ? "00" : ""}${digits}`;
}

export const suppressionAddress = ({ number }) => addressOf("/suppressions", { number });
export const sourceText = ({ source }) => SOURCES[source] ?? words(source);

export async function suppressionsView() {
  const routeLink = await routeLinker();
  const columns = [
    ["Number", ({ number }) => link(addressOf("/outbound", { recipient: number }), number)],
    ["Why", sourceText, "wide"],
    ["Route", ({ routeId }) => (routeId ? h("span", { class: "clip" }, routeLink(routeId)) : NONE)],
    ["Since", (each) => time(each.createdAt)],
    ["Actions", removeButton, "end"],
  ];

  function listOf({ number }) {
    const listing = { label: "Suppressions", columns, poll: true, pollSeconds: SLOW_POLL_SECONDS };
    return pagedTable({ ...listing, ...(number ? lookUp(number) : everyNumber()) });
  }

  const { bar, list } = filteredList({ number: textFilter("Look up a number", "+15555550100") }, listOf);
  return [
    pageHeader("Suppressions", {
      about: "No text of this account goes to these numbers, by any route.",
      actions: [refreshButton(), writeButton("Add a number", openAdd, { class: "primary" })],
    }),
    card(null, [bar, list, h("p", { class: "footnote muted" }, CONSENT)]),
  ];
}

const everyNumber = () => ({
  loadPage: pagesOf("/v1/suppressions", "suppressions"),
  whenEmpty: empty("No suppressed numbers", "A number is listed when it replies STOP, or when you add it."),
});

function lookUp(text) {
  const phone = phoneIn(text);
  if (!phone) {
    const whenEmpty = empty("That is not a phone number", "Write it like +15555550100.");
    return { loadPage: () => ({ items: [], next: null }), whenEmpty };
  }
  const advice = phone.international
    ? "Texts can go to it, unless a carrier blocks them."
    : "Its first digits were taken as the country code. If they are not, add the code and look again.";
  return {
    loadPage: pageOfOne(suppressionPath(text)),
    whenEmpty: empty(`+${phone.digits} is not suppressed`, advice),
  };
}

function openAdd() {
  const number = input({ name: "number", type: "tel", required: true, placeholder: "+15555550100" });
  openForm("Suppress a number", {
    fields: [
      field("Number", number, "With + and the country code."),
      h("p", {}, "No text will go to it until you remove it. A reply of START does not lift this."),
    ],
    submitLabel: "Suppress",
    submit() {
      const text = unquoted(number.value);
      // The API takes bare digits, so a national number could suppress a stranger's in another country.
      if (!phoneIn(text)?.international) throw invalid(number, "write it with + and the country code.");
      return put(suppressionPath(text));
    },
    ifUncertain: () => "It may have been added all the same. Adding it again does no harm.",
    done(entry) {
      toast(["Suppressed ", link(suppressionAddress(entry), entry.number), "."]);
      refresh();
    },
  });
}

const removeButton = (entry) =>
  writeButton("Remove", () => confirmRemove(entry), {
    class: "small",
    "aria-label": `Remove ${entry.number}`,
  });

function confirmRemove({ number, source }) {
  openForm("Remove this number from the list?", {
    fields: [
      h("p", {}, "Texts can then be sent to ", code(number), " again. ", CARRIERS_BLOCK),
      source !== "api" &&
        notice("warn", "This person opted out. Go on only if they have since agreed to texts."),
    ],
    submitLabel: "Remove",
    tone: "danger",
    submit: () => remove(suppressionPath(number)),
    done() {
      toast(`Removed ${number} from the list.`);
      refresh();
    },
  });
}
