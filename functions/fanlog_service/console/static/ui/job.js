import { get } from "../api/client.js";
import { sleep } from "../api/http.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { refresh } from "./live.js";
import { lastingToast, toast } from "./toast.js";

const POLL_MS = 700;

/**
 * Show a job's progress until it ends, then `summarise(job)` and refresh the page. `explain` words its error.
 * `total` is how many items it was started for, if that is known.
 */
export async function followJob({ jobId }, name, summarise, explain = (error) => error, { total } = {}) {
  const count = h("span", {}, total ? progressOf({ processed: 0, skipped: 0 }, total) : null);
  const progress = lastingToast([`${name} is running… `, count], "info");
  try {
    let job;
    do {
      await sleep(POLL_MS);
      job = await get(`/v1/jobs/${jobId}`);
      count.textContent = progressOf(job, total);
    } while (job.status === "running");
    const ending = `${name} ended as ${job.status} after ${number(job.processed)}.`;
    if (job.status === "done") toast(summarise(job));
    else toast(`${ending} ${job.error ? explain(job.error) : ""}`, "bad");
  } catch (error) {
    if (progress.isConnected)
      toast(`Lost sight of job ${jobId}, which may still run. ${error.message}`, "bad");
  }
  progress.remove();
  await refresh();
}

function progressOf({ processed, skipped }, total) {
  if (!total) return `${number(processed)} so far`;
  // More may have arrived between the count and the start.
  return `${number(processed + skipped)} of ${number(Math.max(total, processed + skipped))}`;
}
