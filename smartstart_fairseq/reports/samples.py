"""Test sentences with their reference and every system's translation."""

from collections.abc import Sequence
from typing import NamedTuple

from .system_outputs import SystemOutput

_SAMPLE_COUNT = 5


class Sample(NamedTuple):
    source: str
    language: str  # the target's
    texts: list[tuple[str, str]]  # labels and texts: the reference, then each system in order


def select_samples(systems: Sequence[SystemOutput]) -> dict[str, list[Sample]]:
    """By test set, evenly spaced lines that are not blank, as the first seed translated them."""
    samples: dict[str, dict[int, Sample]] = {}
    for system in systems:
        outputs = zip(system.test_sets, system.seeds[0].translations, strict=True)
        for test_set, translations in outputs:
            indices = [index for index, source in enumerate(test_set.sources) if source.strip()]
            by_index = samples.setdefault(str(test_set), {})
            for index in indices[:: max(len(indices) // _SAMPLE_COUNT, 1)][:_SAMPLE_COUNT]:
                reference = "Reference", test_set.references[index][0]
                sample = Sample(test_set.sources[index], test_set.direction.target, [reference])
                sample = by_index.setdefault(index, sample)
                sample.texts.append((system.label, translations[index].text))
    return {name: list(by_index.values()) for name, by_index in samples.items()}
