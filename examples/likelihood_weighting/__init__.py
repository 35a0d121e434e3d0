"""A `--user-dir` that adds a start weighting.

smartstart train --user-dir examples/likelihood_weighting start_weighting=likelihood ...
fairseq-train --user-dir examples/likelihood_weighting --start-weighting likelihood ...
"""

from torch import Tensor

from smartstart_fairseq import Rotations, register_start_weighting


@register_start_weighting("likelihood")
def score_by_likelihood(rotations: Rotations) -> Tensor:
    """The softmax of these scores is the posterior probability of each sampled start."""
    return rotations.log_likelihood  # [B, S]
