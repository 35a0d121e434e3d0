"""fairseq's sentence pairs, sized and collated for the criterion.

Targets stay in natural order here, as fairseq's BLEU and T- lines need them.
"""

from typing import Any

import numpy as np
from fairseq.data import LanguagePairDataset, ListDataset, PrependTokenDataset

from ..patches.batching import batch_all_indices


def prepend_language_tag(pairs: LanguagePairDataset, tag_id: int | None) -> LanguagePairDataset:
    """Prepend the target language's tag, if there is one, to each source. Modifies `pairs`."""
    if tag_id is not None:
        is_list = isinstance(pairs.src, list)
        sources = ListDataset(pairs.src, pairs.src_sizes) if is_list else pairs.src
        pairs.src, pairs.src_sizes = PrependTokenDataset(sources, tag_id), pairs.src_sizes + 1
    return pairs


class PairDataset(LanguagePairDataset):
    def __init__(self, pairs: LanguagePairDataset, added_token_count: int = 0) -> None:
        """Target sizes include `added_token_count`, so that --max-tokens and positions hold."""
        super().__init__(
            pairs.src,
            pairs.src_sizes,
            pairs.src_dict,
            pairs.tgt,
            None if pairs.tgt is None else pairs.tgt_sizes + added_token_count,
            pairs.tgt_dict,
            left_pad_source=pairs.left_pad_source,
            shuffle=pairs.shuffle,
            input_feeding=False,
            constraints=pairs.constraints,
            pad_to_multiple=pairs.pad_to_multiple,
        )
        self._added_token_count = added_token_count
        self.last_batch_ids: list[int] = []  # fairseq-interactive does not pass them to the task

    def batch_by_size(
        self, indices: np.ndarray, max_tokens: int | None = None, **limits: Any
    ) -> list[np.ndarray]:
        """A validation sentence longer than --max-tokens gets its own batch, not an error."""
        sizes = self.num_tokens_vec(indices).astype(np.int64)
        sizes = sizes.clip(max=max_tokens) if max_tokens else sizes
        return batch_all_indices(indices, self.num_tokens, sizes, max_tokens, **limits)

    def collater(self, samples: list[dict[str, Any]], pad_to_length: Any = None) -> dict[str, Any]:
        batch = super().collater(samples, pad_to_length)
        if not batch:
            return batch
        self.last_batch_ids = batch["id"].tolist()
        if batch["target"] is not None:
            # These are not tensors, so the trainer leaves them on the host. A view would dangle
            # when a worker moves its tensor to shared memory.
            batch["host_ids"] = batch["id"].numpy().copy()
            batch["host_source_lengths"] = batch["net_input"]["src_lengths"].numpy().copy()
            batch["host_target"] = batch["target"].numpy().copy()
            lengths = (batch["target"] != self.src_dict.pad()).sum(1) - 1
            batch["host_lengths"] = np.asarray(lengths)
            batch["ntokens"] += self._added_token_count * len(samples)
        return batch
