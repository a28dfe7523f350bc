// One exchange with the API, whoever makes it.

import { parse } from "./json.js";
import { plainly } from "./wording.js";

const TIMEOUT_MS = 35_000;
// One page must not take the functions' whole concurrency.
const MAX_CONCURRENT_CALLS = 4;

/**
 * `status` is 0 if there was no answer, and `code` is missing if the answer was not the API's own.
 * `uncertain` means that the call asked for a change, which may or may not have been made.
 */
export class ApiError extends Error {
  constructor(status, message, { code, requestId, retryAfter, uncertain = false } = {}) {
    super(message);
    Object.assign(this, { status, code, requestId, retryAfter, uncertain });
  }
}

let running = 0;
const waiting = [];

export async function inTurn(work) {
  while (running >= MAX_CONCURRENT_CALLS) await new Promise((wake) => waiting.push(wake));
  running += 1;
  try {
    return await work();
  } finally {
    running -= 1;
    waiting.shift()?.();
  }
}

export const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));

export async function exchange(url, options = {}) {
  const changes = (options.method ?? "GET") !== "GET";
  let reply, text;
  try {
    reply = await fetch(url, { ...options, credentials: "omit", signal: AbortSignal.timeout(TIMEOUT_MS) });
    text = await reply.text();
  } catch {
    const silence = "Fanlog did not answer. Check your connection, and that the stack is running.";
    throw new ApiError(0, silence, { uncertain: changes });
  }
  if (!reply.ok) throw refusal(reply, text, changes && reply.status >= 500);
  return text ? parse(text) : null;
}

function refusal({ status, headers }, text, uncertain) {
  const retryAfter = Number(headers.get("retry-after")) || 1;
  try {
    const { message, code, requestId } = parse(text).error;
    return new ApiError(status, plainly(message), { code, requestId, retryAfter, uncertain });
  } catch {
    // The gateway's own throttles and timeouts have another shape.
    const advice = uncertain ? "" : " Try again in a moment.";
    return new ApiError(status, `The gateway answered ${status}.${advice}`, { retryAfter, uncertain });
  }
}
