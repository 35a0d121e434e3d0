"""The loss of target rows whose weights are known before they are scored."""

from torch import Tensor

from ..modules.chunked_cross_entropy import RDropPairs, compute_weighted_loss
from ..modules.interfaces import Network
from ..modules.packing import Packing
from .rdrop import UNPAIRED, TokenPairing


def compute_row_loss(
    network: Network,
    features: Tensor,
    targets: Tensor,
    packing: Packing,
    weights: Tensor,
    label_smoothing: float,
    pairing: TokenPairing | None = None,
) -> tuple[Tensor, Tensor]:
    """The weighted sums of the loss and the NLL.

    features: [N, D]. targets: [B, G, T]. weights: [B, G].
    """
    target_ids = packing.pack(targets)
    scale, rdrop = packing.pack(weights[:, :, None] * packing.token_mask), None
    if pairing:
        pair_ids = packing.pack(pairing.pair_ids.where(packing.token_mask, UNPAIRED))
        pair_ids, permutation = pair_ids.sort(stable=True)
        features = features.index_select(0, permutation)
        target_ids, scale = target_ids[permutation], scale[permutation]
        rdrop = RDropPairs(pair_ids[1::2] < UNPAIRED, pairing.kl_weight)
    return compute_weighted_loss(
        features, network.output_weight, target_ids, label_smoothing, scale, rdrop
    )
