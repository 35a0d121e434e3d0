"""The output layer and its label-smoothed cross-entropy, computed one chunk of tokens at a time.

The full logits are never materialized. N tokens have features of width D; the vocabulary has V.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .kernels import exponentiate_logits_, select_top_k
from .linear import apply_linear, compute_weight_gradient

# Tokens in a chunk: enough for efficient products, and on a CPU few enough to stay in cache.
CPU_CHUNK_SIZE = 512
GPU_CHUNK_SIZE = 4096
_FP16_SAFE_SUM = 2**15  # fp16's largest value is just under 2**16


class TokenScores(NamedTuple):
    """Each is [N], and fp32 whatever the model computes in. Only `loss` has a gradient."""

    loss: Tensor  # label-smoothed
    log_likelihood: Tensor
    prediction: Tensor | None  # the argmax


class RDropPairs(NamedTuple):
    """R-Drop: wherever `is_pair`[i] holds, tokens 2i and 2i + 1 are two views of one target.

    Each one's gradient gains that of `kl_weight` * KL(the other || itself). The loss does not.
    """

    is_pair: Tensor  # [N // 2]
    kl_weight: float

    def add_kl_gradient(self, probabilities: Tensor, offset: int) -> None:
        """In place. probabilities: [chunk, V], of the tokens from the even index `offset` on."""
        second = probabilities[1::2]
        first = probabilities[::2][: len(second)]
        difference = first - second
        difference *= self.is_pair[offset // 2 :][: len(second), None] * self.kl_weight
        first += difference
        second -= difference


class _OutputLayer(NamedTuple):
    features: Tensor  # [N, D]
    weight: Tensor  # [V, D]
    target_ids: Tensor  # [N]
    smoothing: float

    def list_chunks(self) -> list[slice]:
        size = CPU_CHUNK_SIZE if self.features.is_cpu else GPU_CHUNK_SIZE
        return [slice(start, start + size) for start in range(0, len(self.features), size)]

    def compute_logits(self, chunk: slice) -> Tensor:
        return apply_linear(self.features[chunk], self.weight).float()

    def get_smoothing_masses(self) -> tuple[float, float]:
        """fairseq's target distribution: every token's mass, and the target's additional mass."""
        smoothing_mass = self.smoothing / (len(self.weight) - 1)
        return smoothing_mass, 1 - self.smoothing - smoothing_mass


class _GradientAccumulator:
    """The gradients of the sum of each token's loss times its `scale`, [N].

    d loss / d logits = softmax - target_mass * one_hot - smoothing_mass. The scale and the
    smoothing mass are applied on the narrow side of each product: that is cheaper, and fp16 would
    round the mass to zero.
    """

    def __init__(self, layer: _OutputLayer, scale: Tensor, rdrop: RDropPairs | None = None) -> None:
        self._layer, self._scale, self._rdrop = layer, scale[:, None], rdrop
        self._smoothing_mass, self._target_mass = layer.get_smoothing_masses()
        self._scaled_features = layer.features * self._scale  # [N, D], fp32
        self._feature_gradient = torch.empty_like(self._scaled_features)
        smoothing_gradient = -self._smoothing_mass * self._scaled_features.sum(0)
        self._weight_gradient = smoothing_gradient.repeat(len(layer.weight), 1)
        is_fp16 = layer.weight.dtype == torch.float16
        self._divisor = self._compute_fp16_divisor() if is_fp16 else None

    def _compute_fp16_divisor(self) -> Tensor:
        """A bound that keeps a chunk's weight gradient within fp16, whatever the loss scale."""
        max_logit_gradient = 1 + (self._rdrop.kl_weight if self._rdrop else 0)
        token_count = min(len(self._scaled_features), max(CPU_CHUNK_SIZE, GPU_CHUNK_SIZE))
        # Padded with a tiny value, since there may be no token, or no non-zero feature.
        magnitudes = functional.pad(self._scaled_features.abs().flatten(), (0, 1), value=1e-20)
        return magnitudes.amax() * (max_logit_gradient * token_count / _FP16_SAFE_SUM)

    def add_chunk(self, chunk: slice, probabilities: Tensor) -> None:
        """Overwrites `probabilities`, [chunk, V]."""
        weight, target_ids = self._layer.weight, self._layer.target_ids[chunk, None]
        if self._rdrop:
            self._rdrop.add_kl_gradient(probabilities, chunk.start)
        target_gradient = probabilities.gather(1, target_ids) - self._target_mass
        logit_gradient = probabilities.scatter_(1, target_ids, target_gradient).to(weight.dtype)
        self._feature_gradient[chunk] = apply_linear(logit_gradient, weight.T)
        features = self._scaled_features[chunk]
        if self._divisor is None:
            features = features.to(weight.dtype)
            self._weight_gradient += compute_weight_gradient(logit_gradient, features)
        else:
            features = (features / self._divisor).to(weight.dtype)
            gradient = compute_weight_gradient(logit_gradient, features)
            self._weight_gradient.addcmul_(gradient, self._divisor)

    def get_gradients(self) -> tuple[Tensor, Tensor]:
        """Of the features and of the weight, in fp32."""
        smoothing_gradient = self._smoothing_mass * self._layer.weight.sum(0, dtype=torch.float32)
        return (self._feature_gradient - smoothing_gradient) * self._scale, self._weight_gradient


def _compute_scores(
    layer: _OutputLayer, predict: bool = False, accumulator: _GradientAccumulator | None = None
) -> tuple[TokenScores, Tensor]:
    """Also returns the log of each softmax's denominator, [N, 1]."""
    target_logits, log_normalizers, predictions = [], [], []
    for chunk in layer.list_chunks():
        logits = layer.compute_logits(chunk)  # [chunk, V]
        target_logits.append(logits.gather(1, layer.target_ids[chunk, None]))
        if predict:
            max_logit, prediction = select_top_k(logits, 1)
            predictions.append(prediction[:, 0])
        else:
            max_logit = logits.amax(1, keepdim=True)
        exp_logits = exponentiate_logits_(logits, max_logit)
        exp_sum = exp_logits.sum(1, keepdim=True)
        log_normalizers.append(max_logit + exp_sum.log())
        if accumulator is not None:
            accumulator.add_chunk(chunk, exp_logits.mul_(exp_sum.reciprocal()))
    log_normalizer = torch.cat(log_normalizers)
    log_likelihood = (torch.cat(target_logits) - log_normalizer)[:, 0]

    smoothing_mass, target_mass = layer.get_smoothing_masses()
    logit_sum = (layer.features * layer.weight.sum(0, dtype=torch.float32)).sum(1)
    log_prob_sum = logit_sum - len(layer.weight) * log_normalizer[:, 0]
    loss = -target_mass * log_likelihood - smoothing_mass * log_prob_sum
    scores = TokenScores(loss, log_likelihood, torch.cat(predictions) if predict else None)
    return scores, log_normalizer


class _TokenLosses(torch.autograd.Function):
    """Saves no logits: the backward pass recomputes them, for tokens with a non-zero gradient."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        target_ids: Tensor,
        smoothing: float,
        predict: bool,
    ) -> tuple[Tensor | None, ...]:
        layer = _OutputLayer(features, weight, target_ids, smoothing)
        scores, log_normalizer = _compute_scores(layer, predict)
        ctx.save_for_backward(features, weight, target_ids, log_normalizer)
        ctx.smoothing = smoothing
        ctx.mark_non_differentiable(scores.log_likelihood)
        return tuple(scores)

    @staticmethod
    def backward(ctx: Any, scale: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        features, weight, target_ids, log_normalizer = ctx.saved_tensors
        # On a GPU, finding the non-zero entries would synchronize with the host.
        active = scale.nonzero()[:, 0] if scale.is_cpu else slice(None)
        layer = _OutputLayer(features[active], weight, target_ids[active], ctx.smoothing)
        accumulator = _GradientAccumulator(layer, scale[active])
        log_normalizer = log_normalizer[active]
        for chunk in layer.list_chunks():
            probabilities = exponentiate_logits_(layer.compute_logits(chunk), log_normalizer[chunk])
            accumulator.add_chunk(chunk, probabilities)
        active_gradient, weight_gradient = accumulator.get_gradients()
        feature_gradient = torch.zeros_like(features)
        feature_gradient[active] = active_gradient.to(features.dtype)
        return feature_gradient, weight_gradient.to(weight.dtype), None, None, None


class _WeightedLoss(torch.autograd.Function):
    """Computes the gradients in the forward pass, which needs three products instead of four."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        target_ids: Tensor,
        smoothing: float,
        scale: Tensor,
        rdrop: RDropPairs | None,
    ) -> tuple[Tensor, Tensor]:
        layer = _OutputLayer(features, weight, target_ids, smoothing)
        accumulator = _GradientAccumulator(layer, scale, rdrop)
        scores, _ = _compute_scores(layer, accumulator=accumulator)
        ctx.save_for_backward(*accumulator.get_gradients())
        nll = -(scale * scores.log_likelihood).sum()
        ctx.mark_non_differentiable(nll)
        return (scale * scores.loss).sum(), nll

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        # Autograd casts these to the inputs' dtype, so fp16's loss scale applies before rounding.
        feature_gradient, weight_gradient = ctx.saved_tensors
        return feature_gradient * scale, weight_gradient * scale, None, None, None, None


def _cast_to_compute_dtype(features: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    # Under fairseq's --amp, autocast would apply to the forward pass and not to the backward pass.
    if features.is_cuda and torch.is_autocast_enabled():
        weight = weight.to(torch.get_autocast_dtype("cuda"))
    return features.to(weight.dtype), weight


def score_tokens(
    features: Tensor,
    weight: Tensor,
    target_ids: Tensor,
    smoothing: float = 0.0,
    predict: bool = False,
) -> TokenScores:
    """Score each token, and with `predict` also find its argmax.

    features: [N, D]. weight: [V, D]. target_ids: [N].
    """
    features, weight = _cast_to_compute_dtype(features, weight)
    return TokenScores(*_TokenLosses.apply(features, weight, target_ids, smoothing, predict))


def compute_weighted_loss(
    features: Tensor,
    weight: Tensor,
    target_ids: Tensor,
    smoothing: float,
    scale: Tensor,
    rdrop: RDropPairs | None = None,
) -> tuple[Tensor, Tensor]:
    """The sums of the tokens' losses and of their NLLs, each weighted by `scale`, [N].

    It is faster than `score_tokens` when the weights are known in advance.
    """
    features, weight = _cast_to_compute_dtype(features, weight)
    loss, nll = _WeightedLoss.apply(features, weight, target_ids, smoothing, scale, rdrop)
    return loss, nll
