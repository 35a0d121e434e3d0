"""Finding the tokens that would repeat an n-gram of a translation, in its natural order.

`tokens` is [B, G, T], in decoding order, of which the first `step`, [1], are written.
"""

import torch
from torch import Tensor
from torch.nn import functional


def find_repeating_tokens(tokens: Tensor, step: Tensor, size: int, pad_id: int) -> Tensor:
    """[B, G, T]: the tokens that followed each row's last `size` - 1 before, and else `pad_id`.

    A row has one [m], so no n-gram that contains it is matched.
    """
    # Context t precedes token t. Those of the first tokens differ in their amount of padding.
    contexts = functional.pad(tokens, (size - 1, 0), value=-1).unfold(2, size - 1, 1)[:, :, :-1]
    is_written = torch.arange(tokens.size(2), device=tokens.device) < step
    is_match = (contexts == contexts.index_select(2, step)).all(3) & is_written
    return tokens.where(is_match, pad_id)


def find_repeats_across_middle(tokens: Tensor, step: Tensor, size: int, middle_id: int) -> Tensor:
    """[B, G]: the rotations that would repeat an n-gram if they ended now.

    Ending joins the last written token to the first, which forms up to `size` - 1 new n-grams.
    """
    index = torch.arange(tokens.size(2), device=tokens.device)
    has_middle, k = (tokens == middle_id).max(2, keepdim=True)  # [B, G, 1]
    left_length, last_start = step - k - 1, step - 1 - size
    origin = torch.where(index < left_length, k + 1 + index, index - left_length)
    natural = tokens.gather(2, origin.clamp(0, len(index) - 1))
    ngrams = functional.pad(natural, (0, size - 1)).unfold(2, size, 1)  # [B, G, T, size]

    starts = left_length - torch.arange(1, size, device=tokens.device)  # [B, G, size - 1]
    is_new = has_middle & (starts >= 0) & (starts <= last_start)
    new_ngrams = ngrams.gather(2, starts.clamp(min=0)[..., None].expand(-1, -1, -1, size))
    is_equal = (new_ngrams[:, :, :, None] == ngrams[:, :, None]).all(4)  # [B, G, size - 1, T]
    is_other = (index != starts[..., None]) & (index <= last_start)
    return ((is_equal & is_other).any(3) & is_new).any(2)
