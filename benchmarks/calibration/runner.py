"""Run each study over many seeds, and count."""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

import sdpcore
from benchmarks.calibration import Study, Truth
from sdpcore.arrays import Array, Json

LEAST, MOST = 0.93, 0.97
SEEDS_PER_TASK = 50


@dataclass(frozen=True)
class Coverage:
    truth: Truth
    share: float
    seeds: int

    @property
    def is_outlier(self) -> bool:
        return self.share < LEAST or (self.share > MOST and not self.truth.conservative)


def studies(kinds: list[str]) -> Iterator[Study]:
    for kind in kinds:
        if find_spec(name := f"benchmarks.calibration.{kind}"):
            yield from import_module(name).STUDIES


def efforts(study: Study) -> dict[str, Json]:
    """The study's ways of stopping."""
    ways = {"tolerance": study.tolerance, "samples": study.samples and {"samples": study.samples}}
    return {name: effort for name, effort in ways.items() if effort is not None} or {"samples": {}}


def trial(request: Json, truths: list[Truth], seed: int) -> list[bool]:
    """Whether each interval holds its truth; last, whether a true claim was called violated."""
    result = sdpcore.run(request | {"seed": seed})
    intervals = [result.estimate(truth.name, **truth.at).ci for truth in truths]
    slack = [1e-9 * abs(truth.value) for truth in truths]
    held = [
        low - e <= truth.value <= high + e
        for (low, high), truth, e in zip(intervals, truths, slack, strict=True)
    ]
    true_claims = [claim for claim in result.claims if not claim.name.endswith("_as_printed")]
    return [*held, any(claim.verdict == "violated" for claim in true_claims)]


def report(kinds: list[str], seeds: int, rerun: int) -> None:
    """Print a Markdown table. A study with a row outside the band is run again on `rerun` other seeds."""
    print("| kind | study | row | to a tolerance | fixed `samples` |\n|---|---|---|---|---|")
    runs = refuted = 0
    with ProcessPoolExecutor() as pool:

        def count(request: Json, truths: list[Truth], seeds: range) -> list[Coverage]:
            nonlocal runs, refuted
            table: Array = np.array(
                list(pool.map(partial(trial, request, truths), seeds, chunksize=SEEDS_PER_TASK))
            )
            runs, refuted = runs + len(seeds), refuted + int(table[:, -1].sum())
            return [Coverage(truth, table[:, i].mean(), len(seeds)) for i, truth in enumerate(truths)]

        for study in studies(kinds):
            truths, cells = study.truths(), {}
            for name, effort in efforts(study).items():
                found = count(study.request | effort, truths, range(seeds))
                if rerun and any(row.is_outlier for row in found):
                    found = count(study.request | effort, truths, range(seeds, seeds + rerun))
                cells[name] = [_cell(row, seeds) for row in found]
            for index, truth in enumerate(truths):
                keys = ", ".join(f"{'new ' * (key == 'new_site')}{at}" for key, at in truth.at.items())
                row = f"`{truth.name}`{f' ({keys})' * bool(keys)}{' (c)' * truth.conservative}"
                shares = (cells[name][index] if name in cells else "" for name in ("tolerance", "samples"))
                heads = (f"`{study.request['kind']}`", study.title) if index == 0 else ("", "")
                print(f"| {' | '.join([*heads, row, *shares])} |")
            sys.stdout.flush()
    print(f"\nA true claim was called violated in {refuted} of {runs:,} runs.")


def _cell(row: Coverage, seeds: int) -> str:
    text = f"{row.share:.1%}{' (r)' * (row.seeds != seeds)}"
    return f"**{text}**" if row.is_outlier else text
