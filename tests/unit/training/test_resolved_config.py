from pathlib import Path

import pytest
from support.application import build_text_config

from smartstart_fairseq.config.settings import Settings
from smartstart_fairseq.data.language_pairs import LanguagePair
from smartstart_fairseq.training.fairseq_arguments import TrainerCommand
from smartstart_fairseq.training.resolved_config import resolve_config

DE_EN = [LanguagePair("de", "en")]


def compute_default_update_count(config):
    return TrainerCommand(Settings(), config, DE_EN, [], [], 5000, Path(), Path()).update_count


@pytest.mark.parametrize(
    ("arguments", "directions", "is_adaptation"),
    [
        ([], DE_EN, True),
        (["decoding_order=r2l"], DE_EN, False),
        ([], [*DE_EN, LanguagePair("de", "fr")], False),
        (["schedule=inverse_sqrt"], DE_EN, False),
    ],
)
def test_only_adaptation_lowers_the_learning_rate_and_update_count(
    arguments, directions, is_adaptation
):
    parent = resolve_config(Settings(), DE_EN, 29_000, "cpu")
    config = resolve_config(Settings.from_arguments(arguments), directions, 300, "cpu", parent)
    assert (config.learning_rate < parent.learning_rate) == is_adaptation
    update_count, parent_update_count = map(compute_default_update_count, (config, parent))
    assert (update_count < parent_update_count) == is_adaptation


@pytest.mark.parametrize(
    ("arguments", "order", "agreement", "word_dropout"),
    [
        ("", "steerable", 1, 0.1),
        ("agreement=0", "steerable", 0, 0.05),
        ("agreement=1 word_dropout=0", "steerable", 1, 0),
        ("decoding_order=smart", "smart", 2, 0),
        ("start_samples=3", "smart", 2, 0),
        ("decoding_order=l2r", "l2r", 0, 0),
        ("start_weighting=soft", "smart", 0, 0),
        ("start_gradient=sampled", "smart", 0, 0),
    ],
)
def test_order_and_regularizers_follow_the_start_settings(
    arguments, order, agreement, word_dropout
):
    config = resolve_config(Settings.from_arguments(arguments.split()), DE_EN, 29_000, "cpu")
    assert (config.order, config.agreement, config.word_dropout) == (order, agreement, word_dropout)


@pytest.mark.parametrize(
    ("arguments", "pair_count", "expected"),
    [
        ("", 99_999, ("small", 1, 0.1, 0.5, 18)),
        ("agreement=0", 99_999, ("small", 0, 0.05, 0.2, 11)),
        ("decoding_order=l2r agreement=1", 99_999, ("small", 1, 0, 0.5, 11)),
        ("", 100_000, ("medium", 0, 0.05, 0.2, 12)),
        ("size=small", 100_000, ("small", 0, 0.05, 0.2, 11)),
        ("agreement=1", 100_000, ("medium", 1, 0.1, 0.5, 18)),
    ],
)
def test_only_a_small_corpus_gets_two_views_by_default(arguments, pair_count, expected):
    config = resolve_config(Settings.from_arguments(arguments.split()), DE_EN, pair_count, "cpu")
    regularizers = (config.agreement, config.word_dropout, config.rotation_share)
    assert (config.model.size, *regularizers, config.epochs) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", ("rotary_transformer", 4, 2)),
        ("layers=5", ("rotary_transformer", 5, 5)),
        ("positions=sinusoidal decoder_layers=1", ("transformer", 3, 1)),
        ("architecture=relative", ("relative_transformer", 3, 3)),
    ],
)
def test_architecture_follows_the_model_settings(arguments, expected):
    config = resolve_config(Settings.from_arguments(arguments.split()), DE_EN, 29_000, "cpu")
    options = config.model.to_fairseq_options()
    assert (options["arch"], options["encoder-layers"], options["decoder-layers"]) == expected


def test_turkic_casing_applies_only_to_the_turkish_side():
    text = build_text_config([LanguagePair("en", "tr")], lowercase=True)
    assert text.build_target_tokenizer("tr").tokenize("IRMAK İç") == "ırmak iç"
    assert text.build_source_tokenizer().tokenize("It") == "it"
