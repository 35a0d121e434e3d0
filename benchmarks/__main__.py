"""Times this package and its baselines, each in its own process, and prints Markdown tables."""

import argparse
import platform
from importlib.metadata import version
from pathlib import Path

import torch

import smartstart_fairseq  # noqa: F401  (first, so that fairseq does not configure logging)

from . import decoding, end_to_end, features, gpu, learning, phrases, scale, training
from .process import ON_GPU
from .workloads import WORKLOADS

PARTS = [
    "training",
    "decoding",
    "translation",
    "features",
    "sentence",
    "phrases",
    "terminology",
    "validation",
    "commands",
    "preparation",
    "learning",
    "scale",
    "stacking",
    "gpu",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--data", type=Path, required=True, help="corpora; see docs/speed.md")
parser.add_argument(
    "--work", type=Path, required=True, help="scratch directory, reused between runs"
)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--workloads", nargs="+", choices=["-".join(names) for names in WORKLOADS])
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--updates", type=int, default=3, help="updates to time in each round")
parser.add_argument("--only", default="", metavar="REGEX", help="training rows to run beside stock")
args = parser.parse_args()
data_directory, work_directory = args.data.resolve(), args.work.resolve()
work_directory.mkdir(parents=True, exist_ok=True)

device = torch.cuda.get_device_name() if ON_GPU else platform.machine()
print(
    f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}, "
    f"Python {platform.python_version()}"
)
if {"decoding", "translation"} & set(args.parts):
    print(f"CTranslate2 {version('ctranslate2')}")
if "gpu" in args.parts:
    gpu.benchmark_gpu(data_directory, work_directory)
if "learning" in args.parts:  # first, as other parts use its models
    learning.benchmark_learning_curves(data_directory, work_directory)
for model, dataset in WORKLOADS:
    if args.workloads and f"{model}-{dataset}" not in args.workloads:
        continue
    if "training" in args.parts:
        training.benchmark_updates(
            data_directory, work_directory, model, dataset, args.rounds, args.updates, args.only
        )
    if "decoding" in args.parts:
        decoding.benchmark_decoding(data_directory, work_directory, model, dataset, args.rounds)
for part, benchmark_fn in {
    "translation": decoding.benchmark_translation,
    "sentence": end_to_end.benchmark_sentence_latency,
    "phrases": phrases.benchmark_phrases,
    "terminology": phrases.benchmark_terminology,
    "validation": end_to_end.benchmark_validation_and_saving,
    "commands": end_to_end.benchmark_commands,
    "stacking": scale.benchmark_stacking,
}.items():
    if part in args.parts:
        benchmark_fn(data_directory, work_directory, args.rounds)
if "features" in args.parts:
    features.benchmark_features(data_directory, work_directory)
if "preparation" in args.parts:
    end_to_end.benchmark_preparation(data_directory, work_directory)
if "scale" in args.parts:
    scale.benchmark_scale(data_directory, work_directory)
