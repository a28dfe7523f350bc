// An endpoint's signing secret, which is fetched only when it is asked for.

import { get, post } from "../../api/client.js";
import { button, copyButton } from "../../ui/buttons.js";
import { openForm } from "../../ui/dialog.js";
import { fill, h } from "../../ui/dom.js";
import { code } from "../../ui/format.js";
import { choice } from "../../ui/form.js";
import { card, link, padded } from "../../ui/page.js";
import { toast } from "../../ui/toast.js";
import { endpointPath } from "../session.js";

export function secretCard(endpoint) {
  const value = h("div", { class: "secret" });
  const toggle = button("Reveal", toggleShown, { class: "small" });
  let shown = false;

  function show(secret) {
    shown = secret !== null;
    toggle.textContent = shown ? "Hide" : "Reveal";
    const masked = h("code", { role: "img", "aria-label": "Hidden" }, "•".repeat(24));
    fill(value, shown ? [code(secret), copyButton(secret, "signing secret")] : masked);
  }

  async function toggleShown() {
    show(shown ? null : (await get(endpointPath(endpoint, "/secret"))).signingSecret);
  }

  show(null);
  const use = h(
    "p",
    { class: "muted" },
    "Use it to ",
    link("/guide", "check that a request is genuine"),
    ".",
  );
  const rotate = button("Rotate", () => openRotate(endpoint, show), { class: "small" });
  return card("Signing secret", padded(value, use), [toggle, rotate]);
}

function openRotate(endpoint, show) {
  const expireOld = h("input", { type: "checkbox" });
  openForm("Rotate the signing secret?", {
    fields: [
      h(
        "p",
        {},
        "For 24 hours, requests are signed with both the old secret and the new, so you have time to switch.",
      ),
      choice(expireOld, "Stop using the old secret now", "For a secret that has leaked."),
    ],
    submitLabel: "Rotate secret",
    submit: () => post(endpointPath(endpoint, "/rotate-secret"), { expireOld: expireOld.checked }),
    done({ signingSecret }) {
      show(signingSecret);
      toast("Rotated the secret. Give the new one to your endpoint.");
    },
  });
}
