// What shows in place of the portal when there is no link that works.

import { h } from "../../ui/dom.js";

const explained = (title, ...paragraphs) =>
  h(
    "div",
    { class: "card padded stack", role: "alert" },
    h("h1", {}, title),
    paragraphs.map((text) => h("p", { class: "muted" }, text)),
  );

export const expiredView = () =>
  explained(
    "This link has expired",
    "A link works for a limited time, and can be revoked sooner. Go back to the app that sent you here, and " +
      "open your webhook settings again.",
    "This does not affect your endpoints or their events.",
  );

export const noLinkView = () =>
  explained(
    "Open this page from your app",
    "This address does not work by itself. Go to the app that sends you webhooks, and open your webhook " +
      "settings there.",
  );
