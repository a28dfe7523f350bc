import { health, signedCall } from "../api/signed.js";
import { beginSession, newSession } from "../api/session.js";
import { h } from "../ui/dom.js";
import { unquoted } from "../ui/filters.js";
import { code } from "../ui/format.js";
import { field, form, ID, input, invalid } from "../ui/form.js";
import { brand } from "../ui/page.js";
import { notice } from "../ui/states.js";

const INSECURE = "Browsers sign requests only on secure pages. Open the console over HTTPS, or on localhost.";

export function signInView(reason, onSignedIn) {
  const keyId = input({ required: true, autocomplete: "username" });
  const secret = input({ required: true, type: "password", autocomplete: "current-password" });

  async function onSubmit() {
    const accessKeyId = unquoted(keyId.value);
    if (!ID.test(accessKeyId)) throw invalid(keyId, "it has only letters, digits, - and _.");
    const { region } = await health();
    const session = await newSession(accessKeyId, unquoted(secret.value), region);
    const account = await signedCall(session, "GET", "/v1/account");
    beginSession(session, account);
    onSignedIn(account);
  }

  const fields = [
    field("Access key id", keyId),
    field("Secret access key", secret, "Signs requests in this tab. Never sent or stored."),
  ];
  return h(
    "main",
    { class: "sign-in stack" },
    brand(),
    h(
      "div",
      { class: "card padded stack" },
      h("h1", {}, "Sign in"),
      reason && notice("warn", reason),
      isSecureContext ? form({ fields, submitLabel: "Sign in", onSubmit }) : notice("bad", INSECURE),
    ),
    h(
      "p",
      { class: "muted" },
      [code("fanlog dev"), " prints a key when it starts. On AWS, the operator makes one with "],
      [code("fanlog admin keys create"), "."],
    ),
  );
}
