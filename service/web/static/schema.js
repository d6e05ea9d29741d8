// Reading the service's OpenAPI document, which both the form and the reference are made from.

export const api = await (await fetch("openapi.json")).json();
export const models = api.components.schemas;
export const modelName = (schema) => schema.$ref.split("/").pop();

// Every form that a value may take, null apart.
export function forms(schema = {}) {
  if (schema.$ref) return forms(models[modelName(schema)]);
  const choices = schema.anyOf ?? schema.oneOf;
  return choices ? choices.flatMap((choice) => forms(choice)) : schema.type === "null" ? [] : [schema];
}

// Of the models that a field may hold, the one that knows most of this value's fields.
export function modelOf(schema, value) {
  const known = (model) => Object.keys(value ?? {}).filter((name) => Object.hasOwn(model.properties, name)).length;
  return forms(schema).filter((form) => form.properties).sort((a, b) => known(b) - known(a))[0];
}

export const requestModel = (kind) => Object.values(models).find((model) => model.properties?.kind?.const === kind);
