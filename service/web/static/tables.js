// CSV files in place of a request's fields. The service reads them just as the command would.

import { Problem, call } from "./api.js";
import { byId, element } from "./dom.js";

const FIELDS = ["sites", "observations", "predict_at"];
const chosen = () => [...byId("files").querySelectorAll("input")].filter((input) => input.files.length);

export function offerFiles(model) {
  const fields = FIELDS.filter((name) => name in model.properties).map((name) => {
    const id = `file-${name}`;
    const input = element("input", { id, name, type: "file", accept: ".csv,.tsv,.txt", "aria-describedby": `${id}-error` });
    input.addEventListener("change", hideReplaced);
    const error = element("p", { class: "error", id: `${id}-error` });
    return element("div", { class: "field", "data-path": name }, element("label", { for: id }, `${name} file`), input, error);
  });
  byId("files").replaceChildren(...fields);
}

export function hideReplaced() {
  for (const name of FIELDS) {
    const node = byId("fields").querySelector(`[data-path="${name}"]`);
    if (node) node.hidden = chosen().some((input) => input.name === name);
  }
}

// From the request's JSON to that of the request with the chosen files read in.
export async function withTables(request) {
  if (!chosen().length) return request;
  const tables = Object.fromEntries(await Promise.all(chosen().map(read)));
  const body = JSON.stringify({ request: JSON.parse(request), tables });
  return (await call("tables", { method: "POST", body })).text();
}

async function read({ name, files: [file] }) {
  const refusal = (message) => new Problem(0, { errors: [{ path: name, message }] });
  const bytes = await file.arrayBuffer().catch(() => {
    throw refusal(`${file.name} has changed or moved; choose it again`);
  });
  try {
    return [name, { name: file.name, text: new TextDecoder("utf-8", { fatal: true }).decode(bytes) }];
  } catch {
    throw refusal(`${file.name} is not UTF-8 text; save it again as CSV UTF-8`);
  }
}
