import { get } from "../api/client.js";
import { sleep } from "../api/http.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { refresh } from "./live.js";
import { lastingToast, toast } from "./toast.js";

const POLL_MS = 700;

/** Show a job's progress until it ends, then `summarise(job)` and refresh the page. `explain` words its error. */
export async function followJob({ jobId }, name, summarise, explain = (error) => error) {
  const count = h("span");
  const progress = lastingToast([`${name} is running… `, count], "info");
  try {
    let job;
    do {
      await sleep(POLL_MS);
      job = await get(`/v1/jobs/${jobId}`);
      count.textContent = `${number(job.processed)} so far`;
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
