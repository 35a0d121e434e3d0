"""The commands that --dry-run prints for the shipped recipes have the papers' settings."""

import shlex

import pytest
import torch
from fairseq import options
from support.models import make_task
from support.recipes import get_recipe_path

from smartstart_fairseq.cli.main import main
from smartstart_fairseq.models.packed_transformer import supports_fast_path


def parse_printed_training_command(name, system, capsys, extra_arguments=""):
    assert (
        main(f"run {get_recipe_path(name)} --systems {system} --dry-run {extra_arguments}".split())
        == 0
    )
    lines = capsys.readouterr().out.splitlines()
    *_, command = (line for line in lines if line.startswith("fairseq-train"))
    words = [word for word in shlex.split(command)[1:] if not word.startswith("--user-dir")]
    return options.parse_args_and_arch(options.get_training_parser(), words)


def build_meta_model(arguments):
    """The model, without storage, and its parameter shapes by name."""
    with torch.device("meta"):
        model = make_task("l2r").build_model(arguments)
    return model, {name: parameter.shape for name, parameter in model.named_parameters()}


def parse_fairseq_architecture(arch, extra_arguments=""):
    words = f"DATA --arch {arch} --share-all-embeddings {extra_arguments}".split()
    return options.parse_args_and_arch(options.get_training_parser(), words)


@pytest.mark.parametrize(
    ("name", "system", "arch"),
    [
        ("iwslt14", "soft", "transformer_iwslt_de_en --dropout 0.3"),
        ("iwslt14-starts", "hard-12", "transformer_iwslt_de_en --dropout 0.3"),
        ("iwslt14-time", "soft", "transformer_iwslt_de_en --dropout 0.3"),
        (
            "iwslt14",
            "lightconv",
            "lightconv_iwslt_de_en --dropout 0.3 "
            "--encoder-conv-type lightweight --decoder-conv-type lightweight",
        ),
        ("wmt14", "hard", "transformer_wmt_en_de_big"),
        ("wmt14", "dynamicconv", "lightconv_wmt_en_de_big"),
        ("ldc-zh-en", "soft shared_vocabulary=true", "transformer_wmt_en_de"),
        ("aspec", "multilingual", "transformer_wmt_en_de_big_t2t"),
    ],
)
def test_full_size_model_equals_the_fairseq_architecture(name, system, arch, capsys):
    actual, expected = (
        parse_printed_training_command(name, system, capsys),
        parse_fairseq_architecture(arch),
    )
    assert build_meta_model(actual)[1] == build_meta_model(expected)[1]
    for setting in (
        "dropout",
        "attention_dropout",
        "decoder_attention_heads",
        "encoder_normalize_before",
    ):
        assert getattr(actual, setting) == getattr(expected, setting)


@pytest.mark.parametrize(
    ("name", "tokens"), [("iwslt14", 8192), ("ldc-zh-en", 8192), ("wmt14", 131_072)]
)
@pytest.mark.parametrize("devices", [1, 2, 3, 8, 24])
def test_batch_size_equals_that_of_the_paper_on_any_device_count(name, tokens, devices, capsys):
    actual = parse_printed_training_command(name, "soft", capsys, f"--devices {devices}")
    assert actual.max_tokens * actual.update_freq[0] * devices == pytest.approx(tokens, rel=0.001)
    assert (actual.start_samples, actual.warmup_updates, actual.adam_betas) == (
        8,
        4000,
        "(0.9,0.98)",
    )
    if devices == 8:
        assert (actual.max_tokens, actual.update_freq) == (1024, [tokens // 8192])


def test_nict_recipes_have_the_published_settings(capsys):
    stacked = parse_printed_training_command("aspec", "rs-nmt", capsys)
    model, _ = build_meta_model(stacked)
    assert supports_fast_path(model.encoder, model.decoder)
    assert (len(model.decoder.layers), stacked.recurrences, stacked.max_update) == (3, 4, 300_000)
    assert (stacked.save_interval_updates, stacked.keep_interval_updates) == (1000, 10)
    for name, last_update in (("aspec", 300_000), ("myanmar", 120_000)):
        second_stage = parse_printed_training_command(name, "mft", capsys)
        assert (second_stage.max_update, second_stage.in_domain_subset) == (
            last_update,
            "in_domain",
        )
        assert second_stage.continue_from.endswith("seed1/checkpoint_last.pt")
    assert parse_printed_training_command("indic", "xx-en", capsys).lang_tags is None
    assert len(parse_printed_training_command("indic", "xx-yy", capsys).lang_tags.split(",")) == 8


def test_bidirectional_command_names_both_teachers_splits(capsys):
    arguments = parse_printed_training_command("wmt14", "sb-nmt", capsys)
    assert arguments.teacher_subsets == "1_teacher,2_teacher"
