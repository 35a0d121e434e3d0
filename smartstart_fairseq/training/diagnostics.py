"""Warnings about a validation score that is near zero, or that overstates the model's quality."""

import statistics
from itertools import islice

from .corpora import PairCorpus, TrainingCorpora

_MIN_USEFUL_BLEU = 3.0
_MIN_OVERLAP = 0.25  # real corpora repeat up to a fifth of their short sentences
_MIN_USEFUL_PAIRS = 10_000
_MIN_USEFUL_UPDATES = 1000
_ALIGNMENT_SAMPLE_SIZE = 10_000
_MIN_ALIGNMENT_SAMPLE_SIZE = 30
_MIN_LENGTH_CORRELATION = 0.3  # that of aligned text is above 0.6


def find_validation_overlap(corpora: TrainingCorpora) -> list[str]:
    """A warning for each validation corpus that is largely training text."""
    warnings = []
    for valid in corpora.valid:
        sources = [source.casefold() for source, _ in valid.text.read_pairs()]
        unseen = set(sources)
        for train in corpora.all_training:
            if train.direction == valid.direction:
                unseen.difference_update(source.casefold() for source, _ in train.text.read_pairs())
        overlap_count = sum(source not in unseen for source in sources)
        if overlap_count >= _MIN_OVERLAP * len(sources):
            warnings.append(
                f"{overlap_count:,} of the {len(sources):,} validation sources in {valid} are also "
                "training sources, so validation BLEU overstates the model's quality. "
                "Validate on other text, or omit --valid to hold out a split"
            )
    return warnings


def _is_misaligned(corpus: PairCorpus) -> bool:
    """Whether the lengths of sources and targets are unrelated, at the corpus's end."""
    skipped_count = max(corpus.statistics.pairs - _ALIGNMENT_SAMPLE_SIZE, 0)
    pairs = islice(corpus.text.read_pairs(), skipped_count, None)
    source_lengths, target_lengths = zip(*(map(len, pair) for pair in pairs), strict=True)
    is_constant = 1 in (len(set(source_lengths)), len(set(target_lengths)))
    if is_constant or len(source_lengths) < _MIN_ALIGNMENT_SAMPLE_SIZE:
        return False
    return statistics.correlation(source_lengths, target_lengths) < _MIN_LENGTH_CORRELATION


def _diagnose_low_bleu(corpora: TrainingCorpora, update_count: int) -> str:
    if misaligned := next(filter(_is_misaligned, corpora.all_training + corpora.valid), None):
        return f"the lines of {misaligned} are not aligned: the two sides' lengths are unrelated"
    if corpora.pair_count < _MIN_USEFUL_PAIRS:
        return (
            f"{corpora.pair_count:,} pairs are too few to train from scratch: add text, "
            "or fine-tune another model with init=MODEL_DIR"
        )
    if update_count < _MIN_USEFUL_UPDATES:
        return f"{update_count:,} updates are too few: raise max_updates"
    return "the validation text has other languages or another domain, or learning_rate is too high"


def explain_low_bleu(corpora: TrainingCorpora, bleu: float, update_count: int) -> list[str]:
    """A warning with the likely cause if `bleu` is near zero, and otherwise none."""
    if bleu >= _MIN_USEFUL_BLEU:
        return []
    cause = _diagnose_low_bleu(corpora, update_count)
    return [f"validation BLEU is {bleu:.2f}, so the model cannot translate. Most likely {cause}"]
