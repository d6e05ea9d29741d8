"""Reading the CSV files that a person picks on the page. They arrive as text, so no path is opened."""

from typing import Annotated, Literal

from pydantic import Field, ValidationError

from sdpcore.arrays import Json
from sdpcore.errors import RequestError
from sdpcore.files.frames import resolve
from sdpcore.files.table import parse_table
from sdpcore.models.base import Model, Text
from sdpcore.models.sweep import problems

MOST_CHARACTERS = 2**24  # a few million values


class _File(Model):
    name: Text
    text: Annotated[str, Field(max_length=MOST_CHARACTERS)]


class _Upload(Model):
    request: Json
    tables: dict[Literal["sites", "observations", "predict_at"], _File]


def with_tables(body: bytes) -> Json:
    """The request, with each table read into the field of its name."""
    try:
        upload = _Upload.model_validate_json(body)
    except ValidationError as error:
        raise RequestError(problems(error)) from None
    tables = {str(field): parse_table(file.text, file.name, field) for field, file in upload.tables.items()}
    return resolve(upload.request | tables)
