"""A run directory, and the jobs of a recipe's systems in it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from rich.console import Console

from ..config.devices import Device
from ..data.language_pairs import LanguagePair
from ..errors import SmartStartError
from ..reports.system_outputs import EvaluationSet
from ..storage.files import acquire_lock
from ..storage.records import read_record, write_record
from ..training.corpora import PairCorpus, TrainingCorpora
from ..training.job import Job
from ..training.stored_model import StoredModel
from .corpus_import import CorpusCache
from .corpus_locator import CorpusLocator
from .loader import Experiment
from .schema import CorpusSpec, Recipe
from .teacher_corpora import TeacherCorpus

CorpusRole = Literal["train", "valid", "in_domain", "vocabulary", "teacher_outputs", "test"]

_TRAINING_ROLES: tuple[CorpusRole, ...] = ("train", "in_domain", "vocabulary", "teacher_outputs")

RUN_FORMAT = 1
_MARKER_FILE = "smartstart-run.json"
_RESERVED_ENTRIES = ("corpora", "data", "runs", "models", "translations", "report.*")


def _match_corpora_to_pairs(
    recipe: Recipe, names: list[str], directions: list[LanguagePair]
) -> list[tuple[str, LanguagePair]]:
    """Each corpus with each of the directions that it has. It must have at least one."""
    matches = []
    for name in names:
        available = list(filter(recipe.corpora[name].find_pair_name, directions))
        if not available:
            raise SmartStartError(
                f"the corpus {name} has none of {', '.join(map(str, directions))}"
            )
        matches += [(name, direction) for direction in available]
    return matches


def _list_vocabulary_directions(
    spec: CorpusSpec, trained: list[LanguagePair]
) -> list[LanguagePair]:
    """A vocabulary also covers the pairs that only a later stage trains on."""
    pairs = map(LanguagePair.from_string, spec.pairs or ())
    return trained + [
        pair for pair in pairs if pair not in trained and pair.reversed not in trained
    ]


@dataclass
class RunDirectory:
    """Methods with `may_import=False` raise MissingCorpusError instead of reading a new corpus."""

    experiment: Experiment
    path: Path
    data_directory: Path | None  # --data-dir
    console: Console
    planned_device: Device | None = None  # for commands that will run on another machine
    _stored_models: dict[Path, StoredModel] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.data_directory and not self.data_directory.is_dir():
            raise SmartStartError(f"--data-dir {self.data_directory} is not a directory")
        self.locator = CorpusLocator(
            self.experiment.recipe, self.data_directory, self.console, self.experiment.path.parent
        )
        self.corpus_cache = CorpusCache(self.locator, self.path / "corpora")

    @property
    def lock_path(self) -> Path:
        return self.path / ".lock"

    def initialize_directory(self) -> None:
        """Mark `path` as a run directory, unless it has other files under the reserved names."""
        marker_path = self.path / _MARKER_FILE
        if self.path.is_file():
            raise SmartStartError(f"--out {self.path} is a file, not a directory")
        # Listed before the marker is checked, since another job may be initializing it now.
        conflicts = [path.name for name in _RESERVED_ENTRIES for path in self.path.glob(name)]
        if conflicts and not marker_path.exists():
            raise SmartStartError(
                f"--out {self.path} contains {conflicts[0]!r} but no {_MARKER_FILE}; "
                "use an empty directory or an existing run directory"
            )
        with acquire_lock(self.lock_path):
            marker = read_record(marker_path, dict[str, int])
            if marker is None:
                write_record(marker_path, {"format": RUN_FORMAT})
            elif marker.get("format", 0) > RUN_FORMAT:
                raise SmartStartError(f"{self.path} is from a newer smartstart_fairseq: upgrade")

    def get_required_corpora(self, name: str) -> dict[CorpusRole, list[tuple[str, LanguagePair]]]:
        """By role, the names and directions of the corpora that the system `name` reads."""
        recipe, system = self.experiment.recipe, self.experiment.systems[name]
        directions = system.language_pairs
        test_directions = list(map(LanguagePair.from_string, system.test_directions or ()))
        required: dict[CorpusRole, list[tuple[str, LanguagePair]]] = {
            "train": _match_corpora_to_pairs(recipe, system.train, directions),
            "in_domain": _match_corpora_to_pairs(recipe, system.in_domain, directions),
            "valid": _match_corpora_to_pairs(recipe, system.valid, directions),
            "test": _match_corpora_to_pairs(recipe, system.test, test_directions or directions),
            "vocabulary": [],
            "teacher_outputs": _match_corpora_to_pairs(recipe, system.teacher_outputs, directions),
        }
        for corpus_name in system.vocabulary:
            pairs = _list_vocabulary_directions(recipe.corpora[corpus_name], directions)
            required["vocabulary"] += _match_corpora_to_pairs(recipe, [corpus_name], pairs)
        covered = {direction for _, direction in required["train"] + required["in_domain"]}
        for direction in set(directions) - covered:
            raise SmartStartError(f"no training corpus of {name} has {direction}")
        return required

    def load_corpora(self, name: str, role: CorpusRole, may_import: bool) -> list[PairCorpus]:
        """As in their files: one that has a teacher is what that teacher translates."""
        specs, is_training = self.experiment.recipe.corpora, role in _TRAINING_ROLES
        max_pairs = self.experiment.systems[name].max_pairs if is_training else None
        return [
            self.corpus_cache.load_corpus(
                corpus_name,
                specs[corpus_name].get_file_direction(direction),
                may_import,
                max_pairs,
                role == "test",
                is_training,
            )
            for corpus_name, direction in self.get_required_corpora(name)[role]
        ]

    def _attach_teachers(
        self, name: str, role: CorpusRole, seed: int, may_import: bool
    ) -> Iterator[PairCorpus | TeacherCorpus]:
        required = self.get_required_corpora(name)[role]
        corpora = self.load_corpora(name, role, may_import)
        for (corpus_name, direction), corpus in zip(required, corpora, strict=True):
            spec = self.experiment.recipe.corpora[corpus_name]
            if spec.teacher:
                teacher = self.build_job(spec.teacher, seed, may_import)
                yield TeacherCorpus(spec, direction, corpus, teacher, self.corpus_cache)
            else:
                yield corpus

    def list_teacher_corpora(self, name: str, seed: int) -> list[TeacherCorpus]:
        """Those of the system `name`, whose teachers must have all their own data."""
        corpora = (
            c for role in _TRAINING_ROLES for c in self._attach_teachers(name, role, seed, True)
        )
        return [corpus for corpus in corpora if isinstance(corpus, TeacherCorpus)]

    def load_test_sets(self, name: str, may_import: bool = True) -> list[EvaluationSet]:
        corpora = self.load_corpora(name, "test", may_import)
        return list(map(self.corpus_cache.read_test_set, corpora))

    def get_system_directory(self, name: str) -> Path:
        return self.path / "runs" / name

    def list_seeds(self, name: str) -> list[int]:
        """The recipe's seeds, then any other that has a directory."""
        suffixes = (path.name[4:] for path in self.get_system_directory(name).glob("seed*"))
        existing_seeds = sorted(map(int, filter(str.isdecimal, suffixes)))
        return list(dict.fromkeys([*self.experiment.recipe.seeds, *existing_seeds]))

    def load_stored_model(self, directory: Path) -> StoredModel:
        if directory not in self._stored_models:
            self._stored_models[directory] = StoredModel.from_directory(directory)
        return self._stored_models[directory]

    def build_job(self, name: str, seed: int, may_import: bool = True) -> Job:
        system, init = self.experiment.systems[name], self.experiment.parents.get(name)
        parent: Job | StoredModel | None = None
        if isinstance(init, str):
            parent = self.build_job(init, seed, may_import)
        elif init:
            parent = self.load_stored_model(init)
        roles: tuple[CorpusRole, ...] = (
            "train",
            "valid",
            "in_domain",
            "vocabulary",
            "teacher_outputs",
        )
        corpora = (
            [
                corpus.load_corpus() if isinstance(corpus, TeacherCorpus) else corpus
                for corpus in self._attach_teachers(name, role, seed, may_import)
            ]
            for role in roles
        )
        return Job(
            system.model_copy(update={"seed": seed}),
            TrainingCorpora(*corpora),
            self.path,
            self.get_system_directory(name) / f"seed{seed}",
            self.console,
            parent,
            self.planned_device and (system.device or self.planned_device),
        )
