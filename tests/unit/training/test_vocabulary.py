from collections import Counter

import pytest
from fairseq.data import Dictionary
from support.application import build_text_config, find_unequal_corpora, write_prefix
from support.synthetic_corpora import get_lines, write_lines

from smartstart_fairseq.text.synthetic_corpus import generate_pairs
from smartstart_fairseq.training import vocabulary
from smartstart_fairseq.training.corpus_discovery import find_training_corpora


def test_dictionary_has_the_requested_size(tmp_path):
    prefixes = [write_prefix(tmp_path / "train", generate_pairs(300))]
    corpora = find_training_corpora(["de"], ["en"], prefixes, prefixes)
    text = build_text_config(corpora.directions)
    vocabulary.learn_vocabulary(corpora.train, text, None, 160, tmp_path)
    assert len(Dictionary.load(f"{tmp_path}/dict.de.txt")) == 160 + 256  # with the bytes


@pytest.mark.parametrize(("max_pairs", "expected_count"), [(60, 30), (9999, 100)])
def test_sample_has_equally_many_pairs_per_direction(
    max_pairs, expected_count, tmp_path, monkeypatch
):
    monkeypatch.setattr(vocabulary, "_MAX_SAMPLE_PAIRS", max_pairs)
    for source, count in (("de", 100), ("hi", 7)):
        for language in (source, "en"):
            write_lines(tmp_path / f"{source}.{language}", get_lines(language, "train")[:count])
    prefixes = [f"{tmp_path}/de", f"{tmp_path}/hi"]
    corpora = find_training_corpora(["de", "hi"], ["en"], prefixes, prefixes)
    sample = vocabulary.sample_balanced_text(corpora.train, build_text_config(corpora.directions))
    hindi_lines = set(get_lines("hi", "train"))
    actual = Counter("hi" if line in hindi_lines else "de" for line in sample["source"])
    assert actual == {"de": expected_count, "hi": expected_count}


@pytest.mark.parametrize(
    ("is_explicit", "max_pairs", "expected"),
    [
        (False, 9999, {"large": 90, "small": 10, "special": 100}),
        (False, 40, {"large": 18, "small": 2, "special": 20}),
        (True, 9999, {"large": 90, "small": 90, "special": 90}),
    ],
)
def test_sample_concatenates_corpora_of_one_domain_and_direction(
    is_explicit, max_pairs, expected, tmp_path, monkeypatch
):
    """The corpora of a recipe's explicit `vocabulary` list have no domain."""
    monkeypatch.setattr(vocabulary, "_MAX_SAMPLE_PAIRS", max_pairs)
    corpora = find_unequal_corpora(tmp_path)
    members = corpora.train + corpora.in_domain if is_explicit else corpora.all_training
    sample = vocabulary.sample_balanced_text(members, build_text_config(corpora.directions))
    assert Counter(line.split()[0] for line in sample["source"]) == expected
