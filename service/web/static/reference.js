// The API reference, laid out from openapi.json.

import { byId, element, table } from "./dom.js";
import { pretty } from "./editor.js";
import { api, modelName, models } from "./schema.js";

const LIMITS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<" };
const link = (id, text = id) => element("a", { href: `#${id}` }, text);
const code = (text) => element("code", {}, text);
const prose = (text = "") => text.split("`").map((part, index) => (index % 2 ? code(part) : part));
const paragraphs = (text = "") => text.split("\n\n").map((part) => element("p", {}, prose(part)));
const joined = (parts, word) => parts.flatMap((part, index) => (index ? [word, part] : [part])).flat();

function type(schema = {}) {
  if (schema.$ref) return [link(modelName(schema))];
  const choices = (schema.anyOf ?? schema.oneOf)?.filter((choice) => choice.type !== "null");
  if (choices) return joined(choices.map(type), " or ");
  const values = schema.enum ?? ("const" in schema && [schema.const]);
  if (values) return joined(values.map(code), ", ");
  if (schema.prefixItems) return ["[", ...joined(schema.prefixItems.map(type), ", "), "]"];
  if (schema.type === "array") return ["list of ", ...type(schema.items)];
  if (schema.additionalProperties?.type) return ["names to ", ...type(schema.additionalProperties)];
  const limits = Object.entries(LIMITS).filter(([key]) => key in schema && Math.abs(schema[key]) < 1e15);
  return [`${schema.type ?? "any"} ${limits.map(([key, sign]) => `${sign} ${schema[key]}`).join(", ")}`.trim()];
}

function row(name, schema, required, description = schema.description) {
  const usual = schema.default == null || "const" in schema ? [] : [" Default: ", code(JSON.stringify(schema.default))];
  return [[code(name), required && element("span", { class: "help" }, " required")], type(schema), [...prose(description), ...usual]];
}

function operation({ id, name, summary, description, parameters, requestBody, responses, security }) {
  const body = requestBody?.content["application/json"];
  const examples = Object.entries(body?.examples ?? {}).map(([key, example]) =>
    element("details", {}, element("summary", {}, `Example: ${key}`), element("pre", { tabindex: 0 }, pretty(example.value))),
  );
  const given = parameters?.map((one) => [...row(one.name, one.schema, one.required, one.description), one.in]);
  const answers = Object.entries(responses).map(([status, { content = {}, description }]) => [
    status,
    Object.entries(content).flatMap(([media, { schema }]) => (schema?.$ref ? type(schema) : [code(media)])),
    prose(description),
  ]);
  return element(
    "section",
    { class: "card", id },
    element("h2", {}, code(name)),
    paragraphs(description ?? summary),
    security && element("p", { class: "help" }, prose("Needs the header `Authorization: Bearer TOKEN`.")),
    given && table(`Parameters of ${name}`, ["parameter", "type", "meaning", "in"], given),
    body && element("p", {}, "Body: ", type(body.schema)),
    examples,
    table(`Answers of ${name}`, ["status", "body", "meaning"], answers),
  );
}

function model([name, schema]) {
  const fields = Object.entries(schema.properties ?? {}).map(([key, field]) => row(key, field, schema.required?.includes(key)));
  const body = fields.length ? table(`Fields of ${name}`, ["field", "type", "meaning"], fields) : element("p", {}, type(schema));
  return element("section", { class: "card", id: name }, element("h2", {}, name), paragraphs(schema.description), body);
}

const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, one]) => ({ ...one, id: one.operationId, name: `${method.toUpperCase()} ${path}` })),
);
byId("reference").append(
  element(
    "section",
    { class: "card" },
    element("h2", {}, `${api.info.title} ${api.info.version}`),
    paragraphs(api.info.description ?? api.info.summary),
    table("Calls", ["call", "does"], operations.map(({ id, name, description }) => [link(id, code(name)), prose(description?.split(/(?<=\.)\s/)[0])])),
    element("p", { class: "links" }, Object.keys(models).map((name) => link(name))),
  ),
  ...operations.map(operation),
  ...Object.entries(models).map(model),
);
byId(location.hash.slice(1))?.scrollIntoView();
