import shutil

import pytest
import torch
from fairseq.models.transformer import TransformerModel
from support.commands import load_weights, parse_json_logs, parse_output_lines, run_command
from support.copy_task import (
    TASK_ARGS,
    TRAIN_COMMAND,
    TRAINING_ARGS,
    USER_DIR_ARGS,
    count_correct_translations,
    translate_source,
)
from support.forks import ForkedProcess, run_expecting_error, run_forked

from smartstart_fairseq import SmartStartError

TRAIN = f"{TRAIN_COMMAND} --start-samples 4"
BLEU_ARGS = (
    '--eval-bleu --eval-bleu-remove-bpe --eval-bleu-args \'{"beam": 2, "max_len_b": 9}\' '
    "--best-checkpoint-metric bleu --maximize-best-checkpoint-metric"
)
SMART, STOCK = "smart/checkpoint_best.pt", "stock/checkpoint_last.pt"


@pytest.fixture(scope="module")
def directory(copy_task_data, tmp_path_factory):
    """The copy task's data and three checkpoints: `smart` and `stock` converged, `r2l` not."""
    directory = shutil.copytree(copy_task_data, tmp_path_factory.mktemp("commands") / "copy_task")
    intervals = "--validate-interval 5 --save-interval 5"
    log = run_forked(
        f"{TRAIN} {BLEU_ARGS} {intervals} --max-update 600 --save-dir smart", directory
    )
    (directory / "smart.log").write_text(log)
    run_forked(
        f"fairseq-train bin {TRAINING_ARGS} {intervals} --max-update 400 --save-dir stock",
        directory,
    )
    run_forked(f"{TRAIN} --decoding-order r2l --max-update 1 --save-dir r2l", directory)
    return directory


def read_test_set(directory):
    sources = (directory / "test.x").read_text().splitlines()
    return sources, [translate_source(source) for source in sources]


def compute_accuracy(hypotheses, references):
    return sum(a == b for a, b in zip(hypotheses, references, strict=True)) / len(references)


def test_soft_weighting_learns_the_copy_task(directory):
    assert count_correct_translations("smart/checkpoint_last.pt", directory) >= 36


def test_training_logs_bleu_and_start_statistics(directory):
    log = (directory / "smart.log").read_text()
    assert float(parse_json_logs(log, "valid")[-1]["valid_best_bleu"]) > 90
    assert 0.25 <= float(parse_json_logs(log, "train_inner")[-1]["top_weight"]) <= 1


def test_validate_reproduces_the_training_metrics(directory):
    command = f"fairseq-validate bin {TASK_ARGS} --path smart/checkpoint_last.pt --max-tokens 90"
    (actual,) = parse_json_logs(run_forked(f"{command} --log-format json", directory), "valid")
    expected = parse_json_logs((directory / "smart.log").read_text(), "valid")[-1]
    for metric in ("valid_loss", "valid_bleu"):
        assert float(actual[metric]) == pytest.approx(float(expected[metric]), abs=0.002)


def test_generate_prints_natural_order_and_rotations(directory):
    options = (
        "--nbest 3 --lenpen 0.8 --remove-bpe --print-rotation --print-alignment --batch-size 7"
    )
    output = run_forked(
        f"fairseq-generate bin {TASK_ARGS} --path {SMART}:{SMART} {options}", directory
    )

    references = [text.replace("@@ ", "") for text in read_test_set(directory)[1]]
    hypotheses, rotations = parse_output_lines(output, "H"), parse_output_lines(output, "Z")
    assert compute_accuracy([hypotheses[line][0][1] for line in range(40)], references) >= 0.9
    for line, reference in enumerate(references):
        assert parse_output_lines(output, "T")[line] == [[reference]]
        assert [len(parse_output_lines(output, tag)[line]) for tag in "AP"] == [3, 3]
        for (_, text), (k, written) in zip(hypotheses[line], rotations[line], strict=True):
            tokens, k = written.split(), int(k)
            assert tokens[k] == "[m]"
            assert f"{' '.join(tokens[k + 1 :] + tokens[:k])} ".replace("@@ ", "").strip() == text


def test_rotations_are_written_to_results_path(directory):
    run_forked(
        f"fairseq-generate bin {TASK_ARGS} --path {SMART} --print-rotation --results-path out",
        directory,
    )
    assert len(parse_output_lines((directory / "out/rotations-test.txt").read_text(), "Z")) == 40
    assert len(parse_output_lines((directory / "out/generate-test.txt").read_text(), "H")) == 40


def test_interactive_rotation_ids_match_hypothesis_ids(directory):
    sources, references = read_test_set(directory)
    command = f"fairseq-interactive bin {TASK_ARGS} --path {SMART} --buffer-size 7 --batch-size 3"
    output = run_forked(
        f"{command} --print-rotation", directory, stdin="\n".join([*sources, "", ""])
    )

    hypotheses, rotations = parse_output_lines(output, "H"), parse_output_lines(output, "Z")
    assert len(hypotheses) == 41
    assert compute_accuracy([hypotheses[line][0][1] for line in range(40)], references) >= 0.9
    for line, ((k, written),) in rotations.items():
        tokens = written.split()
        assert " ".join(tokens[int(k) + 1 :] + tokens[: int(k)]) == hypotheses[line][0][1]


def test_interactive_applies_per_line_constraints(directory):
    sources, references = read_test_set(directory)
    words = [text.replace("F@@ G", "FG").split() for text in references]
    # Soft weights converge to a few starts, but constraints need a model trained on all starts.
    fine_tuning = f"--finetune-from-model {SMART} --start-weighting uniform --disable-validation"
    schedule = "--max-update 200 --save-interval 9"
    run_forked(f"{TRAIN} {fine_tuning} {schedule} --save-dir uniform", directory)
    model = "uniform/checkpoint_last.pt"
    command = f"fairseq-interactive bin {TASK_ARGS} --path {model} --buffer-size 7 --batch-size 3"

    def translate_lines(options, *columns):
        rows = (
            "\t".join(row).replace("FG", "F@@ G") for row in zip(sources, *columns, strict=True)
        )
        hypotheses = parse_output_lines(
            run_forked(f"{command} {options}", directory, stdin="\n".join(rows)), "H"
        )
        return [hypotheses[line][0] for line in range(len(sources))]

    first, second, last = ([row[index] for row in words] for index in (0, 1, -1))
    for options, columns in {"--given phrase": [second], "--given ends": [first, last]}.items():
        hypotheses = translate_lines(options, *columns)
        assert compute_accuracy([text for _, text in hypotheses], references) >= 0.85
    assert all("F@@ G" in text for _, text in translate_lines("--start-with 'F@@ G'"))
    candidates = [text if line % 2 else "A A A" for line, text in enumerate(references)]
    scores, texts = zip(*translate_lines("--given translation", candidates), strict=True)
    assert list(texts) == candidates
    assert min(map(float, scores[1::2])) > max(map(float, scores[::2]))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"fairseq-interactive --path {STOCK} --given ends", "only writes left to right"),
        (f"fairseq-generate --path {SMART} --given ends", "are for fairseq-interactive"),
    ],
)
def test_constraints_are_rejected_for_unsupported_models_and_commands(directory, command, message):
    assert message in run_expecting_error(f"{command} bin {TASK_ARGS}", directory)


def test_from_pretrained_translates_and_rejects_unsupported_options(directory):
    sources, references = read_test_set(directory)
    hub = TransformerModel.from_pretrained(str(directory), SMART, "./bin")
    assert compute_accuracy(hub.translate(sources), references) >= 0.9
    with pytest.raises(SmartStartError, match="prefix_allowed_tokens_fn"):
        hub.translate(sources, prefix_allowed_tokens_fn=lambda *_: [2])


def test_resumed_run_matches_uninterrupted_run(directory):
    command = f"{TRAIN} {BLEU_ARGS} --dropout 0.1 --update-freq 2"
    run_forked(f"{command} --max-update 20 --save-dir uninterrupted", directory)
    for max_update in (7, 20):
        run_forked(f"{command} --max-update {max_update} --save-dir resumed", directory)
    resumed, uninterrupted = (
        load_weights(directory / name / "checkpoint_last.pt")
        for name in ("resumed", "uninterrupted")
    )
    torch.testing.assert_close(resumed, uninterrupted, atol=0, rtol=0)


def test_gradient_accumulation_matches_one_larger_batch(directory):
    command = f"{TRAIN} --max-update 3 --curriculum 9 --max-tokens 9999 --adam-eps 1e-3"
    run_forked(f"{command} --batch-size 16 --update-freq 2 --save-dir accumulated", directory)
    run_forked(f"{command} --batch-size 32 --save-dir single", directory)
    accumulated, single = (
        load_weights(directory / name / "checkpoint_last.pt") for name in ("accumulated", "single")
    )
    torch.testing.assert_close(accumulated, single, atol=1e-6, rtol=0)


def test_stock_checkpoint_decodes_as_under_the_stock_task(directory):
    command = f"fairseq-generate bin --path {STOCK} --nbest 5"
    actual, expected = (
        parse_output_lines(run_forked(f"{command} {task}", directory), "H")
        for task in (TASK_ARGS, USER_DIR_ARGS)
    )
    assert len(expected) == 40
    for line, hypotheses in expected.items():
        assert [text for _, text in actual[line]] == [text for _, text in hypotheses]


def test_stock_checkpoint_fine_tunes_into_a_smart_start_model(directory):
    run_forked(
        f"{TRAIN} --finetune-from-model {STOCK} --max-update 1 --lr 1e-9 --save-dir extended",
        directory,
    )
    stock, extended = (
        load_weights(directory / STOCK),
        load_weights(directory / "extended/checkpoint_last.pt"),
    )
    for name in ("decoder.embed_tokens.weight", "decoder.layers.0.fc1.weight"):
        torch.testing.assert_close(
            extended[name][: len(stock[name])], stock[name], atol=1e-5, rtol=0
        )
    assert (
        len(extended["decoder.embed_tokens.weight"])
        == len(stock["decoder.embed_tokens.weight"]) + 8
    )

    log = run_forked(
        f"{TRAIN} {BLEU_ARGS} --finetune-from-model {STOCK} --max-update 300 --save-dir tuned",
        directory,
    )
    assert float(parse_json_logs(log, "valid")[-1]["valid_best_bleu"]) > 90


@pytest.mark.parametrize("checkpoint", [SMART, "r2l/checkpoint_last.pt"])
def test_stock_task_rejects_a_checkpoint_with_another_order(directory, checkpoint):
    process = ForkedProcess(f"fairseq-generate bin {USER_DIR_ARGS} --path {checkpoint}", directory)
    output = process.wait_for_output(expected_exit_code=2)
    assert "needs_task_smartstart" in output
    assert not parse_output_lines(output, "H")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"fairseq-generate bin {TASK_ARGS} --path {SMART}:{STOCK}", "one decoding order"),
        (
            f"fairseq-generate bin {TASK_ARGS} --path {SMART} --decoding-order l2r",
            "checkpoint's is smart",
        ),
        (f"fairseq-generate bin {TASK_ARGS} --path {SMART} --print-step", "--print-step"),
        (f"{TRAIN} --decoding-order l2r --save-dir smart", "--decoding-order smart"),
        (f"fairseq-train bin {TASK_ARGS} {TRAINING_ARGS}", "needs --criterion smartstart"),
        (
            f"fairseq-train bin {TASK_ARGS} --criterion smartstart -a lstm --max-tokens 99",
            "--arch lstm",
        ),
    ],
)
def test_invalid_options_give_a_one_line_error(directory, command, message):
    assert message in run_expecting_error(command, directory)


def test_error_in_a_fresh_interpreter_has_no_traceback(directory):
    command = f"fairseq-generate bin {TASK_ARGS} --path {SMART} --beam 999"
    error = run_command(command, directory, succeeds=False).stderr
    assert "Traceback" not in error
    assert error.endswith("error: --beam must be at least 1 and at most 256, not 999\n")


def test_other_dictionaries_of_the_same_size_are_rejected(directory, tmp_path):
    shutil.copytree(directory / "bin", tmp_path / "bin")
    for path in (tmp_path / "bin").glob("dict.*"):
        path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    for command in (f"fairseq-generate bin {TASK_ARGS} --path", f"{TRAIN} --finetune-from-model"):
        assert "other dictionaries" in run_expecting_error(
            f"{command} {directory / SMART}", tmp_path
        )
