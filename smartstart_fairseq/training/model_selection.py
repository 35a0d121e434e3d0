"""Selecting the weights and the length penalty by validation, and writing the model directory."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from ..checkpoint_io import save_checkpoint
from ..config.devices import Device
from ..config.text_config import TextConfig
from ..inference.translator import Translator
from ..storage.checkpoints import average_checkpoints
from ..storage.model_directory import MANIFEST_FILE, WEIGHTS_FILE, Manifest
from ..storage.records import write_record
from ..text.metrics import build_validation_scorer
from ..word_boundaries import BPE_JOINER
from .corpora import PairCorpus, count_pairs

INITIAL_MODEL = "the initial model"
_LENGTH_PENALTIES = (1.0, 1.2, 0.8, 1.4, 0.6, 1.7, 2.0)  # a tie goes to the earlier one
_MIN_TUNING_PAIRS = 200  # on fewer, the best penalty is mostly chance
# The options that hold paths of the training machine, with the values that replace them.
_PATH_OPTIONS = {
    **dict.fromkeys(
        ("user_dir", "finetune_from_model", "continue_from", "tensorboard_logdir", "log_file")
    ),
    **dict.fromkeys(("restore_file", "save_dir"), ""),
}
_SAVED_KEYS = ("args", "cfg", "model", "optimizer_history", "task_state")


def save_weights(checkpoint_paths: Sequence[Path], text: TextConfig, output_path: Path) -> None:
    """Save the checkpoints' average as a fairseq checkpoint that names no path of this run."""
    checkpoint = average_checkpoints(checkpoint_paths)
    cfg = checkpoint["cfg"]
    for section in (*cfg.values(), vars(cfg["model"])):
        if isinstance(section, dict):
            section.update({name: _PATH_OPTIONS[name] for name in section.keys() & _PATH_OPTIONS})
    cfg["common"]["fp16"] = False
    cfg["task"].update(data=".", decode_precision="fp32")
    if text.shared_vocabulary and not text.devanagari:
        cfg.update(_build_hub_config(text))
    extra_state = {"train_iterator": checkpoint["extra_state"]["train_iterator"]}
    saved = {key: checkpoint[key] for key in _SAVED_KEYS} | {"extra_state": extra_state}
    save_checkpoint(saved, output_path)


def _build_hub_config(text: TextConfig) -> dict[str, Any]:
    """The config sections with which fairseq's `from_pretrained` accepts raw text."""
    subword_file = text.get_subword_file("target")
    bpe_options = (
        {"sentencepiece_model": subword_file}
        if text.subwords == "sentencepiece"
        else {"bpe_codes": subword_file, "bpe_separator": BPE_JOINER}
    )
    sections: dict[str, Any] = {"bpe": {"_name": text.fairseq_bpe_name, **bpe_options}}
    if text.tokenizer == "moses":
        sections["tokenizer"] = {
            "_name": "moses",
            "moses_no_dash_splits": True,
            "moses_no_escape": True,
            "source_lang": text.sources[0],
            "target_lang": text.targets[0],
        }
    return sections


class Selection(NamedTuple):
    candidate: str
    length_penalty: float | None  # None unless it was tuned
    metric_name: str
    bleu_by_candidate: dict[str, float]

    @property
    def bleu(self) -> float:
        return self.bleu_by_candidate[self.candidate]

    def __str__(self) -> str:
        text = f"Kept {self.candidate}"
        if self.length_penalty is not None:
            text += f", with a length penalty of {self.length_penalty:g}"
        text += f": validation {self.metric_name} {self.bleu:.2f}"
        if self.candidate == INITIAL_MODEL:
            best = max(b for name, b in self.bleu_by_candidate.items() if name != INITIAL_MODEL)
            return f"{text}. Fine-tuning reached only {best:.2f}"
        if INITIAL_MODEL in self.bleu_by_candidate:
            return f"{text}, against {self.bleu_by_candidate[INITIAL_MODEL]:.2f} before fine-tuning"
        return text


class _Validator:
    """Scores a model on the validation corpora, as `smartstart score` would."""

    def __init__(self, corpora: Sequence[PairCorpus], lowercase: bool) -> None:
        self._corpora = []
        for corpus in corpora:
            sources, references = zip(*corpus.text.read_pairs(), strict=True)
            rows, language = [(reference,) for reference in references], corpus.direction.target
            scorer = build_validation_scorer(rows, language, lowercase)
            self._corpora.append((sources, language, scorer))
        names = (scorer.metric_name for *_, scorer in self._corpora)
        self.metric_name = " and ".join(dict.fromkeys(names))

    def compute_bleu(self, translator: Translator, penalties: Sequence[float]) -> list[float]:
        """For each length penalty, the mean over corpora and directions."""
        scores_by_corpus = [
            [
                scorer.compute_bleu(list(map(scorer.tokenize, translations))).value
                for translations in translator.under_length_penalties(sources, penalties, language)
            ]
            for sources, language, scorer in self._corpora
        ]
        return [mean(scores) for scores in zip(*scores_by_corpus, strict=True)]


def select_and_save_model(
    candidates: dict[str, list[Path]],
    manifest: Manifest,
    learned_characters: str,
    tunes_penalty: bool,
    device: Device | None,
    data_directory: Path,
    valid: Sequence[PairCorpus],
    output_directory: Path,
) -> Selection:
    """Write the model directory of the candidate whose checkpoint average validates highest.

    `learned_characters` replaces those of `manifest`, unless the initial model is kept.
    """
    for name in manifest.text.list_vocabulary_files():
        shutil.copyfile(data_directory / name, output_directory / name)
    can_tune = tunes_penalty and count_pairs(valid) >= _MIN_TUNING_PAIRS
    penalties = [manifest.decoding.length_penalty, *_LENGTH_PENALTIES * can_tune]
    penalties = list(dict.fromkeys(penalties))
    validator = _Validator(valid, manifest.text.lowercase)
    weights_path = output_directory / WEIGHTS_FILE
    bleu_by_candidate, penalty_by_candidate = {}, {}
    for name, checkpoint_paths in candidates.items():
        save_weights(checkpoint_paths, manifest.text, weights_path)
        translator = Translator([output_directory], manifest, device, "fp32")
        scores = validator.compute_bleu(translator, penalties)
        bleu_by_candidate[name] = max(scores)
        penalty_by_candidate[name] = penalties[scores.index(max(scores))]
    best_candidate = max(bleu_by_candidate, key=bleu_by_candidate.__getitem__)
    if best_candidate != list(candidates)[-1]:
        save_weights(candidates[best_candidate], manifest.text, weights_path)
    penalty = penalty_by_candidate[best_candidate]
    manifest.decoding = replace(manifest.decoding, length_penalty=penalty)
    manifest.weights = best_candidate
    if best_candidate != INITIAL_MODEL:
        manifest.learned_characters = learned_characters
    manifest.validation_bleu = round(bleu_by_candidate[best_candidate], 2)
    write_record(output_directory / MANIFEST_FILE, manifest)
    tuned_penalty = penalty if can_tune else None
    return Selection(best_candidate, tuned_penalty, validator.metric_name, bleu_by_candidate)
