"""The valid ranges of the values that both fairseq's flags and `smartstart`'s settings accept."""

import operator
from typing import Any, NamedTuple

from .errors import SmartStartError

_DESCRIPTIONS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class Range(NamedTuple):
    """Bounds, named as in pydantic's `Field`. None is unbounded."""

    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    lt: float | None = None

    @property
    def bounds(self) -> dict[str, Any]:
        return {name: bound for name, bound in self._asdict().items() if bound is not None}

    def check_value(self, parameter_name: str, value: float) -> None:
        """Raise SmartStartError, naming the parameter, if `value` is out of range or NaN."""
        if not all(getattr(operator, name)(value, bound) for name, bound in self.bounds.items()):
            limits = (f"{_DESCRIPTIONS[name]} {bound:,}" for name, bound in self.bounds.items())
            raise SmartStartError(f"{parameter_name} must be {' and '.join(limits)}, not {value}")


MAX_BEAM = 256

AGREEMENT = Range(ge=0)
BEAM = Range(ge=1, le=MAX_BEAM)
BEAM_THRESHOLD = Range(gt=0)
DIVERSITY_PENALTY = Range(ge=0, le=1000)
LENGTH_PENALTY = Range(ge=0, le=10)
NGRAM_SIZE = Range(ge=0, le=32)
PROBABILITY = Range(ge=0, lt=1)
RECURRENCES = Range(ge=1, le=100)
SAMPLE_COUNT = Range(ge=1, le=4096)  # the beam under --sampling
SAMPLING_TEMPERATURE = Range(ge=1)
SHARE = Range(gt=0, le=1)
FUTURE_WEIGHT = Range(ge=0, le=1)
START_SAMPLES = Range(ge=1, le=256)
TEMPERATURE = Range(gt=0)
