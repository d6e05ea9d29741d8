// A request as a form. Each part is {node, read}, and an empty field is left out of the request.

import { element } from "./dom.js";
import { forms, modelOf } from "./schema.js";

const LONG = 60;
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
let count = 0;

export function group(model, value, path = "") {
  const parts = new Map();
  const list = element("div");
  const more = element("select", { class: "add", "aria-label": `Add a field to ${path || "the request"}` });
  const add = element("button", { type: "button", hidden: "" }, "Add");

  function show(name) {
    const [schema, at] = [model.properties[name], path ? `${path}.${name}` : name];
    const inner = modelOf(schema, value[name]);
    const nested = inner && (value[name] == null || isObject(value[name]));
    parts.set(name, nested ? group(inner, value[name] ?? {}, at) : field(name, schema, value[name], at));
    list.append(parts.get(name).node);
  }

  function offer() {
    const absent = Object.keys(model.properties).filter((name) => name !== "kind" && !parts.has(name));
    more.replaceChildren(new Option("Add a field…", ""), ...absent.map((name) => new Option(name)));
    more.hidden = !absent.length;
    add.hidden = true;
  }

  // Choosing and adding are two steps, since arrow keys change a closed list at every press.
  more.addEventListener("change", () => (add.hidden = !more.value));
  add.addEventListener("click", () => {
    const name = more.value;
    show(name);
    offer();
    parts.get(name).node.querySelector("input, textarea, select:not([hidden])").focus();
  });

  const given = Object.keys(value).filter((name) => value[name] !== null);
  for (const name of new Set([...given, ...(model.required ?? [])])) if (path || name !== "kind") show(name);
  offer();

  const legend = element("legend", {}, path.split(".").pop() || value.kind);
  const node = element("fieldset", { "data-path": path }, legend, element("p", { class: "error" }), list, more, " ", add);
  const read = () => {
    const entries = [...parts].map(([name, part]) => [name, part.read()]).filter(([, read]) => read !== undefined);
    return path && !entries.length ? undefined : { ...(!path && { kind: value.kind }), ...Object.fromEntries(entries) };
  };
  return { node, read };
}

function field(name, schema, value, path) {
  const id = `field-${count++}`;
  const shapes = forms(schema);
  const choices = shapes.length === 1 && shapes[0].enum;
  const text = written(value);
  const control = choices
    ? element("select", {}, [...new Set(["", ...choices, text])].map((choice) => new Option(choice)))
    : element((text.length > LONG && typeof value !== "string") || name === "sweep" ? "textarea" : "input", { spellcheck: "false", autocapitalize: "off" });
  Object.assign(control, { id, name: path, value: text });
  if (name === "sweep") control.placeholder = '{"process.alpha": [1, 2, 5]}';
  control.setAttribute("aria-describedby", `${id}-error ${id}-help`);
  const node = element(
    "div",
    { class: "field", "data-path": path },
    element("label", { for: id }, name),
    control,
    element("p", { class: "error", id: `${id}-error` }),
    element("p", { class: "help", id: `${id}-help` }, schema?.description?.replaceAll("`", "")),
  );
  const untouched = control.value;
  return { node, read: () => (control.value === untouched ? value ?? undefined : parsed(control.value.trim(), shapes)) };
}

function written(value) {
  if (value === undefined || typeof value === "string") return value ?? "";
  const numbers = Array.isArray(value) && value.length > 1 && value.every((item) => typeof item === "number");
  return numbers ? value.join(", ") : JSON.stringify(value).replace(/^\[([-\d.e]+)\]$/, "$1");
}

// What cannot be read is sent as typed, and the service says what is wrong with it.
function parsed(text, shapes) {
  if (!text) return undefined;
  const types = shapes.map((shape) => shape.type);
  if (types.length && types.every((type) => type === "string")) return text;
  if (/^[[{]/.test(text)) {
    try {
      return JSON.parse(text, (_, item) => (typeof item === "number" && !Number.isFinite(item) ? `${item}` : item));
    } catch {
      return text;
    }
  }
  const number = (item) => (item && Number.isFinite(Number(item)) ? Number(item) : item);
  if (!types.includes("array")) return number(text);
  const items = text.replace(/,$/, "").split(/\s*,\s*/);
  if (items.length === 1 && types.includes("number")) return number(text);
  return shapes.some((shape) => shape.items?.type === "string") ? items : items.map(number);
}

// Puts each problem at the nearest field that the form has, and returns those with no place.
export function place(root, problems) {
  for (const slot of root.querySelectorAll(".error")) slot.textContent = "";
  for (const control of root.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
  const nodes = [...root.querySelectorAll("[data-path]")].filter((node) => node.checkVisibility());
  return problems.filter(({ path, message }) => {
    const node = nodes.findLast((node) => node.dataset.path && `${path}.`.startsWith(`${node.dataset.path}.`));
    if (!node) return true;
    node.querySelector(":scope > .error").append(node.dataset.path === path ? `${message} ` : `${path}: ${message} `);
    node.querySelector("input, textarea, select").setAttribute("aria-invalid", "true");
    return false;
  });
}
