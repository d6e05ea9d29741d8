// The job on show: its progress, its result so far, and what can be done with it.

import { call, download, json, pause, report } from "./api.js";
import { badge, byId, element, update } from "./dom.js";
import { edit } from "./editor.js";
import { drawNarrowing, tables, title } from "./result.js";

const MOST_WATCHED = 200;
const PIXELS_PER_POINT = 1.5; // of the service's figures
let following = new AbortController();

export const isLive = (job) => job.state === "queued" || job.state === "running";
export const jobName = (job) => (job.label ? `${job.kind}: ${job.label}` : job.kind);

export async function follow(id, onChange) {
  following.abort();
  const { signal } = (following = new AbortController());
  clear();
  const path = `v1/jobs/${encodeURIComponent(id)}`;
  const histories = new Map();
  byId("watched").onchange = () => drawNarrowing(histories.get(byId("watched").value));
  let job;
  while (id && !signal.aborted && (!job || isLive(job))) {
    try {
      const before = job;
      job = await json(`${path}?wait=${job ? 1 : 0}`, { signal });
      show(job, path);
      watch(job, histories);
      if (!before) byId("job-title").focus();
      if (job.state !== before?.state) onChange();
    } catch (problem) {
      if (signal.aborted) return;
      if (problem.status >= 400 && problem.status < 500) return clear(problem.message);
      await pause(2); // the service may be restarting, and the job is safe meanwhile
    }
  }
  if (job?.result) await showFigure(path, signal).catch((problem) => signal.aborted || report(problem));
}

function clear(reason = "Submit a request, or choose a job above, to see its result here.") {
  URL.revokeObjectURL(byId("figure").src);
  for (const id of ["job", "figure", "watch"]) byId(id).hidden = true;
  for (const id of ["watched", "job-actions"]) byId(id).replaceChildren();
  Object.assign(byId("no-job"), { hidden: false, textContent: reason });
}

function show(job, path) {
  const { result, progress } = job;
  byId("job").hidden = false;
  byId("no-job").hidden = true;
  byId("job-title").textContent = jobName(job);
  update(byId("job-state"), badge(job.state));
  const facts = [`${progress.samples.toLocaleString("en")} samples`, `seed ${job.request.seed}`, `job ${job.id}`];
  if (result && !result.converged) facts.unshift(job.state === "succeeded" ? "not converged" : "estimate so far");
  byId("job-facts").textContent = facts.join(" · ");
  Object.assign(byId("progress"), { value: progress.fraction, hidden: !isLive(job) });
  const notes = [job.waiting, job.note, ...(result?.warnings ?? [])].filter(Boolean);
  update(
    byId("job-notes"),
    job.error && element("p", { class: "notice error" }, job.error),
    notes.map((note) => element("p", { class: "notice" }, note)),
  );
  update(byId("job-actions"), actions(job, path));
  update(byId("rows"), result ? tables(result) : []);
}

function actions(job, path) {
  const button = (label, act) => element("button", { click: () => act().then(() => report(null), report) }, label);
  const save = (label, file) => button(label, () => download(`${path}/${file}`, `${job.kind}-${job.id}-${file}`));
  const copy = button("Edit a copy", async () => {
    edit(job.request);
    byId("example").value = "";
    byId("example").focus();
  });
  if (isLive(job)) return [button("Cancel", () => call(`${path}/cancel`, { method: "POST" })), copy];
  const remove = button("Delete", async () => {
    if (!confirm("Delete this job and its result for good?")) return;
    await call(path, { method: "DELETE" });
    location.hash = "";
  });
  if (!job.result) return [copy, remove];
  const body = job.state === "succeeded" && job.result.estimates.some((row) => !row.exact) && finer(job.request);
  const refine = async () => {
    location.hash = (await json(`${path}/refine`, { method: "POST", body: JSON.stringify(body) })).id;
  };
  return [
    save("CSV", "estimates.csv"),
    job.has_arrays && save("NPZ", "arrays.npz"),
    save("PNG", "plot.png"),
    save("SVG", "plot.svg"),
    button("JSON", () => download(path, `${job.kind}-${job.id}.json`)),
    body && button("Halve the error", refine),
    copy,
    remove,
  ];
}

function finer({ samples, rtol, atol, max_samples }) {
  if (samples) return { samples: 4 * samples };
  return (rtol || atol) && { rtol: rtol / 2, atol: atol / 2, max_samples: 4 * max_samples };
}

function watch(job, histories) {
  const { result } = job;
  const choice = byId("watched");
  for (const row of result?.estimates.filter((row) => !row.exact).slice(0, MOST_WATCHED) ?? []) {
    if (!histories.has(title(row))) choice.append(new Option(title(row), title(row)));
    const earlier = histories.get(title(row))?.filter((old) => old.samples < result.samples) ?? [];
    // A job may run for days, so its history is thinned as it grows.
    const kept = earlier.length > 400 ? earlier.filter((_, index) => index % 2 === 0) : earlier;
    histories.set(title(row), [...kept, { ...row, samples: result.samples }]);
  }
  byId("watch").hidden = !(isLive(job) && histories.get(choice.value)?.length > 1);
  if (!byId("watch").hidden) choice.onchange();
}

async function showFigure(path, signal) {
  const figure = byId("figure");
  figure.src = URL.createObjectURL(await (await call(`${path}/plot.png`, { signal })).blob());
  await figure.decode();
  Object.assign(figure, { width: figure.naturalWidth / PIXELS_PER_POINT, hidden: signal.aborted });
}
