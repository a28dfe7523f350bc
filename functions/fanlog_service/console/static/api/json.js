// JSON that keeps what was written, so that neither sending nor editing can change a user's numbers.

function exact(key, value, context) {
  const rounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context?.source;
  return rounded ? JSON.rawJSON(context.source) : value;
}

export const parse = (text) => JSON.parse(text, exact);

/** Valid JSON that `stringify` passes on unchanged. Parsing would round its numbers and reorder its keys. */
export class TypedJson {
  constructor(text) {
    this.text = text;
  }
}

/** A request's body, whose fields may be `TypedJson`. */
export function stringify(value) {
  if (value instanceof TypedJson) return value.text;
  if (value?.constructor !== Object) return JSON.stringify(value);
  const stated = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${stated.map(([key, member]) => `${JSON.stringify(key)}:${stringify(member)}`).join(",")}}`;
}

/** The first key that one object of valid JSON has twice. Parsing would keep only the last. */
export function repeatedKey(text) {
  const open = [];
  for (const [token, string, colon] of text.matchAll(/("(?:[^"\\]|\\.)*")(\s*:)?|[{}]/g)) {
    if (token === "{") open.push(new Set());
    else if (token === "}") open.pop();
    else if (colon) {
      const key = JSON.parse(string);
      if (open.at(-1).has(key)) return key;
      open.at(-1).add(key);
    }
  }
  return undefined;
}

/** Indented, with each innermost list on one line, which is how people write filters. */
export function pretty(value) {
  // A line break is never inside a JSON string, so these patterns cannot touch one.
  const innermostList = /\[\n(?:.*[^[{\n]\n)+? *\](?=,?$)/gm;
  const oneLine = (list) => list.replace(/,\n */g, ", ").replace(/\n */g, "");
  return JSON.stringify(value, null, 2).replace(innermostList, oneLine);
}

const MAX_INDENT = 20;

/** JSON text with only its white space changed, so keys and numbers stay as written. Other text is unchanged. */
export function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newLine = (step) => `\n${"  ".repeat(Math.min((depth += step), MAX_INDENT))}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    return token === ":" ? ": " : token.trim();
  });
}
