"""The parts of the schema that routes cannot declare, since they read their bodies themselves."""

from typing import Any

from pydantic.json_schema import models_json_schema

from sdpcore.arrays import Json
from sdpcore.files import examples
from sdpcore.kinds import KINDS, request_model
from sdpcore.models.request import EFFORT, Request
from service.api.schemas import Problem

REFERENCE = "#/components/schemas/{model}"


def describe_bodies(schema: Json) -> Json:
    kinds = {kind: request_model(kind) for kind in KINDS}
    models: list[Any] = [(model, "validation") for model in (Problem, *kinds.values())]
    references, definitions = models_json_schema(models, ref_template=REFERENCE)
    schemas = schema["components"]["schemas"]
    schemas |= definitions["$defs"]
    mapping = {kind: references[model, "validation"]["$ref"] for kind, model in kinds.items()}
    for reference in mapping.values():
        # A typed model knows its own kind, but a body has to say it.
        described = schemas[reference.rpartition("/")[2]]
        described["required"] = ["kind", *described["required"]]
    request = {
        "oneOf": [{"$ref": reference} for reference in mapping.values()],
        "discriminator": {"propertyName": "kind", "mapping": mapping},
    }
    fields = Request.model_json_schema()["properties"]
    effort = {
        "type": "object",
        "properties": {name: fields[name] for name in EFFORT},
        "additionalProperties": False,
    }
    paths = schema["paths"]
    paths["/v1/jobs"]["post"]["requestBody"] = _body(request, examples())
    paths["/v1/jobs/{id}/refine"]["post"]["requestBody"] = _body(effort, {"tighter": {"rtol": 0.005}})
    return schema


def _body(schema: Json, values: dict[str, Any]) -> Json:
    named = {name: {"summary": name, "value": value} for name, value in values.items()}
    return {"required": True, "content": {"application/json": {"schema": schema, "examples": named}}}
