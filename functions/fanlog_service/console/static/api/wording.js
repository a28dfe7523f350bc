// The API's refusals are written for programs' authors. These are the same causes for people at a form.

const KINDS = {
  str: "text",
  int: "a whole number",
  float: "a number",
  bool: "true, false",
  array: "a list",
  object: "an object",
};

const amount = (digits) => Number(digits).toLocaleString();
const unitOf = (kind) => (kind === "str" ? "characters" : "entries");

function kinds(union) {
  const names = union.split(" | ").filter((name) => name !== "int" || !union.includes("float"));
  const list = new Intl.ListFormat("en-GB", { type: "disjunction" });
  return list.format(names.flatMap((name) => (KINDS[name] ?? name).split(", ")));
}

function wrongClock(_, seconds, direction, allowed) {
  const minutes = (count) => `${amount(Math.round(count / 60))} minutes`;
  const fault = `${minutes(seconds)} ${direction === "behind" ? "slow" : "fast"}`;
  return `this computer's clock is ${fault}. Set it to within ${minutes(allowed)} of the right time`;
}

// A cause ends its message, which keeps these from matching a user's text that is quoted before it.
const CAUSES = [
  [/Expected `\w+` of length >= 1$/, "it must not be empty"],
  [
    /Expected `(\w+)` of length ([<>])= (\d+)$/,
    (_, kind, side, limit) =>
      `it must have at ${side === "<" ? "most" : "least"} ${amount(limit)} ${unitOf(kind)}`,
  ],
  [
    /Expected `\w+` ([<>])= ([\d.]+)$/,
    (_, side, limit) => `it must be at ${side === "<" ? "most" : "least"} ${amount(limit)}`,
  ],
  [
    /Expected `([\w |]+)`, got `(\w+)`$/,
    (_, wanted, got) => `it must be ${kinds(wanted)}, not ${kinds(got)}`,
  ],
  [/Expected `str` matching regex .*$/, "it is not in the right form"],
  [/(Number|Integer value) out of range$/, "a number is too large to be stored"],
  [/Invalid RFC3339 encoded datetime$/, "it is not a date and time"],
  [/has no `send`$/, "is not set up to send"],
  [/which is its route's send\.maxPerRecipientPerHour$/, "which is the most that its route allows"],
  [/has this topic as its statusTopicId,/, "has this topic as its status topic,"],
  [/the characters \[A-Za-z0-9_\.-\]/, "letters, digits, dots, hyphens and underscores"],
  [/the characters \[A-Za-z0-9_-\]/, "letters, digits, hyphens and underscores"],
  [/the characters \[ -~\]/, "printable ASCII"],
  [
    /^the signature has expired .* is (\d+) s (ahead of|behind) our clock, and (\d+) s is allowed$/,
    wrongClock,
  ],
  [/^the signature does not match.*/, "the access key id or its secret is wrong"],
];

export const plainly = (message) =>
  CAUSES.reduce((text, [cause, plain]) => text.replace(cause, plain), message);
