// The request being written: as a form, or as JSON.

import { json } from "./api.js";
import { byId, element } from "./dom.js";
import { group, place } from "./form.js";
import { requestModel } from "./schema.js";
import { hideReplaced, offerFiles, withTables } from "./tables.js";

let form;
let submitting = false;
const asJson = () => !byId("source").hidden;

export async function startEditor(onSubmitted) {
  const examples = await (await fetch("examples.json")).json();
  const choice = byId("example");
  choice.replaceChildren(...Object.keys(examples).map((name) => new Option(name.replaceAll("_", " "), name)));
  choice.value = "truncation";
  choice.addEventListener("change", () => edit(examples[choice.value]));
  edit(examples[choice.value]);

  byId("switch").addEventListener("click", switchView);
  byId("editor").addEventListener("submit", async (event) => {
    event.preventDefault();
    if (submitting) return;
    submitting = true;
    try {
      const body = await withTables(asJson() ? byId("json").value : JSON.stringify(form.read()));
      const job = await json("v1/jobs", { method: "POST", body });
      complain([]);
      onSubmitted(job);
    } catch (problem) {
      complain(problem.errors ?? [{ path: "", message: problem.message }]);
    } finally {
      submitting = false;
    }
  });
}

export function edit(request) {
  offerFiles(requestModel(request.kind));
  fill(request);
}

function fill(request) {
  form = group(requestModel(request.kind), request);
  byId("fields").replaceChildren(form.node);
  byId("json").value = pretty(request);
  hideReplaced();
  complain([]);
}

function switchView() {
  try {
    const request = asJson() ? JSON.parse(byId("json").value) : form.read();
    if (!request?.kind || !requestModel(request.kind)) throw new Error("The form needs a request with a known kind.");
    (request.kind === form.read().kind ? fill : edit)(request); // the same kind keeps its chosen files
  } catch (error) {
    return complain([{ path: "", message: error.message }]);
  }
  byId("source").hidden = asJson();
  byId("fields").hidden = asJson();
  byId("switch").textContent = asJson() ? "Edit as a form" : "Edit as JSON";
}

function complain(problems) {
  const unplaced = place(byId("editor"), problems);
  const lines = unplaced.map(({ path, message }) => element("p", {}, path ? `${path}: ${message}` : message));
  byId("problems").replaceChildren(...lines);
  byId("editor").querySelector("[aria-invalid]")?.focus();
  lines[0]?.scrollIntoView({ block: "center" });
}

// Indented, with each list of numbers on one line.
export function pretty(value) {
  return JSON.stringify(value, null, 2).replace(/\[\n[-+\d.e,\snul]*\]/g, (list) => list.replace(/\s/g, "").replaceAll(",", ", "));
}
