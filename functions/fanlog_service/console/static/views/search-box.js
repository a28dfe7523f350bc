// The search box above every page.

import { addressOf, currentAddress } from "../ui/address.js";
import { h } from "../ui/dom.js";
import { unquoted } from "../ui/filters.js";
import { input } from "../ui/form.js";
import { go } from "../ui/page.js";

const BOX_ID = "search-everything";

/** `searchAgain` is for a search that is already the page shown. */
export function searchBox(searchAgain) {
  const box = input({
    id: BOX_ID,
    type: "search",
    maxlength: 2048,
    "aria-label": "Search everything",
    placeholder: "Search by any id, name, host, URL, phone number or client reference",
  });

  function onsubmit(event) {
    event.preventDefault();
    const text = unquoted(box.value);
    if (text === searchedText()) return text && searchAgain();
    go(addressOf("/search", { q: text }));
  }

  return h("search", { class: "search-box" }, h("form", { onsubmit }, box));
}

/** The box holds the text whose results are shown, and is blank on other pages. */
export function showSearchedText() {
  const box = document.getElementById(BOX_ID);
  if (box) box.value = searchedText();
}

function searchedText() {
  const { path, parameters } = currentAddress();
  return path === "/search" ? (parameters.q ?? "") : "";
}
