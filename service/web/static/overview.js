// The list of jobs, the queue and the workers.

import { json, pause, report } from "./api.js";
import { badge, byId, element, table, update } from "./dom.js";
import { isLive, jobName } from "./job.js";

const PAGE = 15;
const SECONDS_BETWEEN_LOOKS = 3;
const cursors = [];
let next = null;
let unreachable = false;

export async function startOverview() {
  byId("older").addEventListener("click", () => next && refresh(cursors.push(next), (next = null)));
  byId("newer").addEventListener("click", () => refresh(cursors.pop()));
  for (;;) {
    if (!document.hidden) await refresh();
    await pause(SECONDS_BETWEEN_LOOKS);
  }
}

export async function refresh() {
  const query = new URLSearchParams({ limit: PAGE, ...(cursors.length && { cursor: cursors.at(-1) }) });
  try {
    const [page, cluster] = await Promise.all([json(`v1/jobs?${query}`), json("v1/cluster")]);
    showJobs(page, cluster.administrator);
    showCluster(cluster);
    if (unreachable) report(null);
    unreachable = false;
  } catch (problem) {
    unreachable = true;
    report(new Error(`${problem.message} This page keeps trying.`));
  }
}

function showJobs(page, withOwners) {
  const rows = page.jobs.map((job) => [
    element("a", { href: `#${job.id}` }, jobName(job)),
    [badge(job.state), isLive(job) && ` ${Math.floor(100 * job.progress.fraction)}%`],
    new Date(job.created_at).toLocaleString(undefined, { dateStyle: "short", timeStyle: "short" }),
    ...(withOwners ? [job.owner] : []),
  ]);
  const header = ["job", "state", "submitted", ...(withOwners ? ["owner"] : [])];
  update(byId("jobs"), rows.length ? table("Jobs", header, rows) : element("p", { class: "help" }, "None yet."));
  next = page.next;
  byId("older").hidden = !next;
  byId("newer").hidden = !cursors.length;
}

function showCluster({ you, queue, waiting, workers }) {
  byId("you").textContent = you;
  byId("queue").textContent = `${queue.running} running and ${queue.queued} queued. ${waiting ?? ""}`;
  const rows = workers.map((worker) => [
    `${worker.name}`,
    worker.compatible === false ? "other version" : worker.running ? "busy" : "idle",
    `${Math.round(worker.memory_bytes / 2 ** 20)} MiB`,
  ]);
  update(byId("workers"), rows.length > 0 && table("Workers", ["worker", "state", "memory"], rows));
}
