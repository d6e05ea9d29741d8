"""What every bound supplies, and the pilot that fits and tries one."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from sdpcore.arrays import Array, Arrays
from sdpcore.engine.experiment import Outcome
from sdpcore.engine.moments import Moments
from sdpcore.engine.streams import Streams
from sdpcore.experiments.wasserstein.setting import Setting
from sdpcore.experiments.wasserstein.sizes import quantum

TRIAL_SECONDS, LONGEST_TRIAL_SECONDS, RETRIAL_SECONDS = 0.15, 0.6, 0.45
LEAST_TRIAL, USEFUL_TRIAL, MOST_TRIAL = 12, 60, 512


class Bound(ABC):
    """Draws whose mean is at most D^power, or for a coupling at least that, whatever `fitted` is."""

    METHOD: ClassVar[str]

    def __init__(self, setting: Setting, fitted: Arrays | None = None) -> None:
        self.setting, self.fitted = setting, fitted or {}

    @property
    @abstractmethod
    def applies(self) -> bool:
        """Whether it is valid here, and worth a trial."""

    @abstractmethod
    def sample(self, streams: Streams, count: int) -> Array:
        """(1 + controls, count): the values, and under them controls whose mean is 0."""

    @property
    def power(self) -> float:
        return 1.0

    @property
    def quanta(self) -> tuple[float, float]:
        return quantum(self.setting.laws[0], 0.01), quantum(self.setting.laws[1], 0.05)

    @property
    def seconds(self) -> float:
        """Roughly what a draw takes."""
        return self.setting.seconds(self.quanta)

    @property
    def trial_size(self) -> int:
        useful = min(USEFUL_TRIAL, LONGEST_TRIAL_SECONDS / self.seconds)
        return round(min(max(TRIAL_SECONDS / self.seconds, useful, LEAST_TRIAL), MOST_TRIAL))

    def fit(self, streams: Streams) -> Arrays:
        return {}

    def best_of(self, streams: Streams, options: list[Arrays]) -> Arrays:
        """The option with the highest mean, on common random numbers."""
        tables = (
            type(self)(self.setting, option).sample(streams, self.trial_size // 3) for option in options
        )
        return options[int(np.argmax([controlled(table)[0].mean() for table in tables]))]

    def trial(self, streams: Streams) -> Outcome:
        """Fit, then measure. The controls are folded into one."""
        self.fitted = self.fit(streams.under("fit"))
        values, slopes = controlled(self.sample(streams.under("trial"), self.trial_size))
        spread = values.std() * math.sqrt(1 + 2 * len(slopes) / len(values))
        seen = {"mean": values.mean(), "spread": spread, "count": len(values)}
        known = {"power": self.power, "method": self.METHOD, "seconds": self.seconds}
        # One layout, since sums depend on it and a trip to another worker may change it.
        arrays = {name: np.array(array, order="C") for name, array in self.fitted.items()}
        return Outcome(seen | known, arrays | {"slopes": slopes})

    def retrial(self, streams: Streams) -> Outcome:
        """Measure again, for longer."""
        count = min(round(RETRIAL_SECONDS / self.seconds), 2 * MOST_TRIAL)
        if count <= self.trial_size:
            return Outcome()
        moments = self.moments(streams, count).controlled(1)
        return Outcome(
            {"mean": moments.mean[0], "spread": moments.std_error() * math.sqrt(count), "count": count}
        )

    def moments(self, streams: Streams, count: int) -> Moments:
        """Of fresh values, and the one control."""
        table = self.sample(streams, count)
        return Moments.of([table[0], self.fitted["slopes"] @ table[1:]])


def controlled(table: Array) -> tuple[Array, Array]:
    """A pilot's values less their ridge regression on its controls, and the slopes."""
    values, controls = table[0], table[1:]
    size = np.sqrt(np.square(controls).mean(axis=1))
    size[size == 0] = 1
    centred = (controls - controls.mean(axis=1, keepdims=True)) / size[:, None]
    ridge = np.eye(len(controls)) * len(controls) ** 2 / len(values)
    slopes = np.linalg.solve(centred @ centred.T + ridge, centred @ values) / size
    return values - slopes @ controls, slopes
