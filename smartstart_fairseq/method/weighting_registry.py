"""The names of the start weightings, to which a user's `--user-dir` may add its own."""

import inspect
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from ..errors import SmartStartError

BUILT_IN_WEIGHTINGS = ("soft", "hard", "uniform", "anchored")


@dataclass(frozen=True)
class Rotations:
    """The S sampled rotations of each of B sentences. No tensor carries a gradient."""

    starts: Tensor  # [B, S]: k, the number of tokens before [m]
    lengths: Tensor  # [B, 1]: n, the sentence's tokens without [m] and EOS
    log_likelihood: Tensor  # [B, S], in nats, without label smoothing
    bleu: Tensor  # [B, S], in points, of the teacher-forced argmax
    mask: Tensor  # [B, S]: false for the rows that a sentence with n < S does not fill


ScoreFunction = Callable[[Rotations], Tensor]


@dataclass(frozen=True)
class UserWeighting:
    name: str
    score_function: ScoreFunction

    @property
    def user_directory(self) -> Path:
        """The `--user-dir` whose import registers this weighting in another process."""
        package = sys.modules[self.score_function.__module__.partition(".")[0]]
        if not hasattr(package, "__path__"):
            raise SmartStartError(
                f"the start weighting {self.name} must be defined in a --user-dir"
            )
        return Path(package.__path__[0])

    def read_source(self) -> str:
        """The text of the module that defines it."""
        return inspect.getsource(sys.modules[self.score_function.__module__])

    def compute_scores(self, rotations: Rotations) -> Tensor:
        scores, expected_shape = self.score_function(rotations), rotations.mask.shape
        if not isinstance(scores, Tensor) or scores.shape != expected_shape:
            actual = list(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
            raise SmartStartError(
                f"the start weighting {self.name} must return a tensor of shape "
                f"{list(expected_shape)}, not {actual}"
            )
        if ((scores == -math.inf) | ~rotations.mask).all(1).any():
            raise SmartStartError(
                f"the start weighting {self.name} scored every rotation of a sentence as -inf"
            )
        return scores.detach().float()


USER_WEIGHTINGS: dict[str, UserWeighting] = {}


def register_start_weighting(name: str) -> Callable[[ScoreFunction], ScoreFunction]:
    """Register a function from `Rotations` to scores, [B, S], as `--start-weighting NAME`.

    A sentence's weights are the softmax of its scores over `--start-temperature`, so a score of
    -inf drops a rotation. Scores outside `Rotations.mask` are ignored.
    """
    if not isinstance(name, str):
        raise TypeError('name must be a string, as in @register_start_weighting("name")')

    def register_function(function: ScoreFunction) -> ScoreFunction:
        if name in BUILT_IN_WEIGHTINGS or name in USER_WEIGHTINGS:
            raise SmartStartError(f"a start weighting named {name} is already registered")
        USER_WEIGHTINGS[name] = UserWeighting(name, function)
        return function

    return register_function


def check_weighting_name(option_name: str, name: str) -> None:
    if name not in (names := (*BUILT_IN_WEIGHTINGS, *USER_WEIGHTINGS)):
        raise SmartStartError(
            f"{option_name} must be {', '.join(map(repr, names[:-1]))} or {names[-1]!r}, "
            f"not {name!r}; a --user-dir may register others"
        )
