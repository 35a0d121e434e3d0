"""The models and the datasets that are timed."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from smartstart_fairseq.config.model_presets import ModelConfig
from smartstart_fairseq.config.text_config import SIDES, TextConfig
from smartstart_fairseq.data.language_pairs import LanguagePair
from smartstart_fairseq.text.parallel_corpus import Corpus
from smartstart_fairseq.text.tokenizer import tokenize_rows
from smartstart_fairseq.training.binarization import write_split
from smartstart_fairseq.training.corpora import PairCorpus
from smartstart_fairseq.training.fairseq_arguments import format_flags
from smartstart_fairseq.training.vocabulary import learn_vocabulary

from .process import ON_GPU, run_command

DIRECTION = LanguagePair("de", "en")
TEXT_CONFIG = TextConfig(
    sources=[DIRECTION.source],
    targets=[DIRECTION.target],
    tokenizer="none",
    lowercase=False,
    subwords="sentencepiece",
    max_length=250,
)


@dataclass(frozen=True)
class ModelSpec:
    flags: str
    vocabulary_size: int


@dataclass(frozen=True)
class DatasetSpec:
    train: str
    test: str
    word_counts: range  # both sides of a selected pair have a length in this range
    batch_size: int  # sentences in an update: about the paper's 1,024 tokens
    test_sentence_count: int


MODELS = {
    "small": ModelSpec(
        " ".join(format_flags(ModelConfig(size="small", layers=3).to_fairseq_options())), 4096
    ),
    "iwslt": ModelSpec("--arch transformer_iwslt_de_en --dropout 0.3", 10_000),
    "base": ModelSpec("--arch transformer_wmt_en_de", 32_768),
}
DATASETS = {
    "Multi30k": DatasetSpec("multi30k/train", "multi30k/val", range(1, 21), 64, 384),
    "IWSLT14": DatasetSpec("iwslt14-de-en/train", "iwslt14-de-en/valid", range(22, 37), 32, 128),
    "newstest": DatasetSpec(
        "wmt-en-de/newstest2013", "wmt-en-de/newstest2014", range(22, 31), 24, 128
    ),
    "talks": DatasetSpec("iwslt14-de-en/train", "iwslt14-de-en/valid", range(1, 101), 0, 256),
}
WORKLOADS = [
    ("small", "Multi30k"),
    ("iwslt", "Multi30k"),
    ("iwslt", "IWSLT14"),
    ("base", "newstest"),
]

_ADAM = "optimizer=adam dropout=0.1 length_penalty=1"
_SOFT = f"{_ADAM} start_weighting=soft start_samples=4"
_DEFAULT_SHAPE = (
    "optimizer=muon decoding_order=l2r layers=4 decoder_layers=2 dropout=0 "
    "checkpoint_interval=10000 average=1 keep=average"
)
_TRAINED_MODELS = {
    "l2r": f"{_ADAM} decoding_order=l2r max_updates=3200",
    "exact": f"{_SOFT} start_gradient=exact max_updates=3200",
    "sampled": f"{_SOFT} start_gradient=sampled max_updates=4800",  # about the same time
    "small": f"{_DEFAULT_SHAPE} size=small epochs=4",
    "medium": f"{_DEFAULT_SHAPE} size=medium epochs=2 batch_tokens=2048",
}


def find_corpus(data_directory: Path, prefix: str) -> Corpus:
    return Corpus.from_prefix(data_directory / prefix, *DIRECTION)


def write_pairs(pairs: Iterable[tuple[str, str]], prefix: Path) -> Corpus:
    corpus = Corpus(Path(f"{prefix}.de"), Path(f"{prefix}.en"))
    with (
        corpus.source.open("w", encoding="utf-8") as source_file,
        corpus.target.open("w", encoding="utf-8") as target_file,
    ):
        for source, target in pairs:
            print(source, file=source_file)
            print(target, file=target_file)
    return corpus


def binarize_pairs(pairs: Iterable[tuple[str, str]], directory: Path, split: str) -> None:
    source_tokenizer = TEXT_CONFIG.build_source_tokenizer()
    target_tokenizer = TEXT_CONFIG.build_target_tokenizer(DIRECTION.target)
    rows = tokenize_rows(pairs, source_tokenizer, target_tokenizer)
    write_split(rows, DIRECTION, TEXT_CONFIG, directory, split)


def prepare_workload(
    data_directory: Path, work_directory: Path, model_name: str, dataset_name: str
) -> Path:
    """The directory of binarized `train` and `valid`, with a vocabulary of the model's size."""
    directory, dataset = work_directory / f"{model_name}-{dataset_name}", DATASETS[dataset_name]
    if (directory / "done").exists():
        return directory
    directory.mkdir(parents=True, exist_ok=True)

    def select_pairs(prefix: str, count: int) -> Iterable[tuple[str, str]]:
        pairs = find_corpus(data_directory, prefix).read_pairs()
        matching = (
            pair for pair in pairs if all(len(side.split()) in dataset.word_counts for side in pair)
        )
        return islice(matching, count)

    corpus = find_corpus(data_directory, dataset.train)
    vocabulary_size = MODELS[model_name].vocabulary_size
    pair_corpus = PairCorpus(dataset.train, DIRECTION, corpus, corpus.compute_statistics())
    learn_vocabulary([pair_corpus], TEXT_CONFIG, vocabulary_size - 200, None, directory)
    dictionary = TEXT_CONFIG.load_dictionary(directory, "target")
    for index in range(vocabulary_size - len(dictionary)):  # small corpora have too few merges
        dictionary.add_symbol(f"unused{index}")
    for side in SIDES:
        for name in TEXT_CONFIG.list_dictionary_files(side):
            dictionary.save(str(directory / name))
    binarize_pairs(select_pairs(dataset.train, 10_000), directory, "train")
    # With fewer sentences, a GPU's time would be mostly warm-up.
    sentence_count = dataset.test_sentence_count * (16 if ON_GPU else 1)
    binarize_pairs(select_pairs(dataset.test, sentence_count), directory, "valid")
    (directory / "done").touch()
    return directory


def build_training_command(model_name: str, batch_size: int, unit: str = "batch-size") -> str:
    """`unit` is the flag that `batch_size` is given to: batch-size, or max-tokens."""
    return (
        f"fairseq-train . {MODELS[model_name].flags} --share-all-embeddings --label-smoothing 0.1 "
        "--optimizer adam --adam-betas '(0.9, 0.98)' --lr 1e-4 --weight-decay 1e-4 --num-workers 0 "
        f"--{unit} {batch_size} --disable-validation --log-format json --log-interval 1 "
        "--distributed-world-size 1"
    )


def get_trained_model(
    data_directory: Path, work_directory: Path, name: str, **variables: str
) -> Path:
    """One of `_TRAINED_MODELS`, trained on Multi30k if it does not exist."""
    directory = work_directory / "models" / name
    if not (directory / "model.json").exists():
        corpus = "--source de --target en --train multi30k/train --valid multi30k/val"
        settings = f"positions=sinusoidal lossless=false {_TRAINED_MODELS[name]}"  # as stock's
        run_command(
            f"smartstart train {corpus} --out '{directory}' {settings}",
            data_directory,
            None,
            **variables,
        )
    return directory


def get_recipe_model(data_directory: Path, work_directory: Path, recipe: str, system: str) -> Path:
    """The first seed of one of a shipped recipe's systems, trained if it does not exist."""
    run_directory = work_directory / Path(recipe).name
    if not (run_directory / "models" / system / "model.json").exists():
        options = f"--data-dir . --out '{run_directory}' --systems {system} --seeds 1"
        run_command(f"smartstart run {recipe} {options}", data_directory)
    return run_directory / "models" / system
