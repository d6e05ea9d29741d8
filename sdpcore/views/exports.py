"""A result as CSV, NPZ or a data frame."""

import csv
import io
import json
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from sdpcore.arrays import Arrays, Json
from sdpcore.result import Estimate, Result
from sdpcore.views.words import site_name

if TYPE_CHECKING:
    from pandas import DataFrame

_ALWAYS = ("value", "std_error", "ci_low", "ci_high", "exact")
_IF_PRESENT = ("sd", "credible_low", "credible_high", "prior_low", "prior_high", "ess", "rhat", "method")
# Where a cell could begin with a formula. Some spreadsheets split at semicolons or tabs, whatever the quotes.
_BEFORE_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@])')


def to_csv(result: Result) -> str:
    """One estimate a line, at full precision. A spreadsheet reads none of it as a formula."""
    columns, records = _flattened(result)
    page = io.StringIO()
    writer = csv.writer(page)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(record.get(column)) for column in columns] for record in records)
    return page.getvalue()


def to_frame(result: Result) -> "DataFrame":
    import pandas as pd

    columns, records = _flattened(result)
    return pd.DataFrame(records, columns=columns).astype({"std_error": float})


def to_arviz(result: Result) -> Any:
    if result.request["kind"] != "posterior" or result.request.get("sweep"):
        raise ValueError("only a posterior without a sweep has one set of chains")
    import arviz

    names = {row.name for row in result.estimates} | {"clusters"}
    chains = {name: array for name, array in result.arrays.items() if name in names}
    covariates = [row.at["covariate"] for row in result.estimates if row.name == "coefficient"]
    labels: Json = {"coords": {"covariate": covariates}, "dims": {"coefficient": ["covariate"]}}
    # ArviZ 1 takes the groups as one mapping.
    return arviz.from_dict(chains if arviz.__version__.startswith("0.") else {"posterior": chains}, **labels)


def to_npz(arrays: Arrays) -> bytes:
    """The arrays as `numpy.load` reads them, without pickles."""
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def _flattened(result: Result) -> tuple[list[str], list[Json]]:
    records = [_record(result, row) for row in result.estimates]
    keys = dict.fromkeys(key for row in result.estimates for key in row.at)
    present = {column for record in records for column, value in record.items() if value is not None}
    columns = ["name", *keys, "site_name", *_ALWAYS, *_IF_PRESENT, "label"]
    return [column for column in columns if column in present or column in ("name", *_ALWAYS)], records


def _record(result: Result, row: Estimate) -> Json:
    record: Json = dict(row)
    record |= {"site_name": site_name(result, row.at), "label": result.request.get("label")}
    for interval in ("ci", "credible", "prior"):
        record[f"{interval}_low"], record[f"{interval}_high"] = record[interval] or (None, None)
    for key, value in row.at.items():
        record[key] = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
    return record


def _inert(cell: Any) -> Any:
    return _BEFORE_FORMULA.sub("'", cell) if isinstance(cell, str) else cell
