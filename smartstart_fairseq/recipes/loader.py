"""Resolving a recipe's file and the command line's settings into systems."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from ..config.parsing import make_unknown_name_error, parse_assignments, parse_config
from ..config.settings import Stage
from ..errors import SmartStartError
from ..text.line_reader import read_raw_lines
from .schema import Recipe, System

SHIPPED_RECIPE_DIRECTORY = Path(str(resources.files("smartstart_fairseq") / "configs"))
# Overriding these leaves a run comparable with the recipe as written.
_RESULT_NEUTRAL_SETTINGS = System.get_names(Stage.HARDWARE, Stage.PRECISION, Stage.REPORT)
_MAX_SWEEP_SIZE = 1000


class _UniqueKeyLoader(yaml.SafeLoader):
    """Rejects a repeated key, of which PyYAML would silently keep the last value."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen_keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen_keys:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen_keys.add(key.value)
        return super().construct_mapping(node, deep)


@dataclass(frozen=True)
class Experiment:
    """A recipe with the command line's overrides applied."""

    path: Path
    recipe: Recipe
    systems: dict[str, System]
    groups: dict[str, list[str]]  # by entry of the recipe, the systems that it expands to
    parents: dict[str, str | Path]  # each `init`: the name of an earlier system, or a directory
    seeds: list[int]
    overrides: list[str]  # the key=value arguments that change results

    def select_systems(self, names: Sequence[str] | None) -> list[str]:
        """The systems that `names` select, by their own or their group's name. None selects all."""
        choices = {**{name: [name] for name in self.systems}, **self.groups}
        for name in names or ():
            if name not in choices:
                raise make_unknown_name_error("system", name, choices)
        selected = (system for name in names or self.groups for system in choices[name])
        return list(dict.fromkeys(selected))

    def list_teachers(self, name: str) -> list[str]:
        specs = (self.recipe.corpora[corpus] for corpus in self.systems[name].list_corpus_names())
        return list(dict.fromkeys(spec.teacher for spec in specs if spec.teacher))

    def include_parents(self, names: Sequence[str], with_teachers: bool = False) -> list[str]:
        """The systems and all their earlier stages, in the recipe's order."""
        required = set(names)
        for name in reversed(self.systems):
            if name in required and isinstance(parent := self.parents.get(name), str):
                required.add(parent)
            if name in required and with_teachers:
                required.update(self.list_teachers(name))
        return [name for name in self.systems if name in required]


def list_shipped_recipes() -> dict[str, Path]:
    return {
        path.relative_to(SHIPPED_RECIPE_DIRECTORY).with_suffix("").as_posix(): path
        for path in sorted(SHIPPED_RECIPE_DIRECTORY.rglob("*.yaml"))
    }


def find_recipe(path: Path) -> Path:
    """`path` if it is a file, or else the shipped recipe that NAME or configs/NAME.yaml names."""
    if path.is_file():
        return path
    name = path.as_posix().removeprefix("configs/").removesuffix(".yaml")
    shipped_recipes = list_shipped_recipes()
    if name not in shipped_recipes:
        raise make_unknown_name_error("recipe", name, shipped_recipes)
    return shipped_recipes[name]


def read_recipe_document(path: Path, ancestors: tuple[Path, ...] = ()) -> Any:
    """`extends: OTHER` takes each key that this file lacks from OTHER, and merges `settings`."""
    try:
        document = yaml.load("\n".join(read_raw_lines(path)), _UniqueKeyLoader)
    except SmartStartError:
        raise
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SmartStartError(f"{path}, line {line_number}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SmartStartError(f"{path} is not YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(document, dict):
        raise SmartStartError(f"{path} holds no recipe, which has a title, corpora and systems")
    if "extends" not in document:
        return document
    base_name = str(document.pop("extends"))
    sibling_path = path.parent / base_name
    base_path = find_recipe(sibling_path if sibling_path.is_file() else Path(base_name)).resolve()
    if base_path in ancestors:
        raise SmartStartError(f"{path} extends {base_path}, which leads back to it")
    base = read_recipe_document(base_path, (*ancestors, base_path))
    settings = document.get("settings", {})
    if isinstance(settings, dict):
        settings = parse_config(Recipe, base, f"{base_path}: ").settings | settings
    return {**base, **document, "settings": settings}


def _expand_sweep(
    name: str, entry: dict[str, Any], error_prefix: str
) -> Iterator[tuple[str, dict[str, Any]]]:
    """`for_each: {key: [a, b], other: [1]}` expands to the systems NAME-a-1 and NAME-b-1."""
    sweep = entry.pop("for_each", None)
    if sweep is None:
        yield name, entry
        return
    _check_sweep(sweep, error_prefix)
    for values in itertools.product(*sweep.values()):
        assignment = dict(zip(map(str, sweep), values, strict=True))
        expanded = entry | assignment
        assignment.pop("directions", None)  # directions have their own table rows
        if "label" in expanded and assignment:
            expanded["label"] = f"{expanded['label']} {', '.join(map(str, assignment.values()))}"
        yield "-".join([name, *map(str, values)]), expanded


def _check_sweep(sweep: Any, error_prefix: str) -> None:
    value_lists = list(sweep.values()) if isinstance(sweep, dict) else []
    if not (value_lists and all(isinstance(values, list) and values for values in value_lists)):
        raise SmartStartError(
            f"{error_prefix}for_each takes settings, each with a list of its values"
        )
    if (system_count := math.prod(map(len, value_lists))) > _MAX_SWEEP_SIZE:
        raise SmartStartError(
            f"{error_prefix}for_each expands to {system_count:,} systems, "
            f"and the limit is {_MAX_SWEEP_SIZE:,}"
        )
    for value in itertools.chain(*value_lists):
        if not str(value).replace("-", "").replace(".", "").replace("_", "").isalnum():
            raise SmartStartError(
                f"{error_prefix}for_each: {value!r} cannot be part of a system's name"
            )


def _load_recipe(path: Path, overrides: dict[str, str]) -> Recipe:
    """Removes the seeds from `overrides`, and applies them."""
    recipe = parse_config(Recipe, read_recipe_document(path), f"{path}: ")
    if seeds := overrides.pop("seeds", None) or overrides.pop("seed", None):
        recipe = parse_config(Recipe, {**dict(recipe), "seeds": seeds.strip("[]").split(",")})
    entries = [recipe.settings, *filter(None, recipe.systems.values())]
    overridden_names = [key.rpartition(".")[2] for key in overrides]
    sweeps = [entry["for_each"] for entry in entries if isinstance(entry.get("for_each"), dict)]
    if any("seed" in names for names in (overridden_names, *entries, *sweeps)):
        raise SmartStartError("a system has no seed of its own: give `seeds`, or --seeds")
    # fairseq imports --user-dir and passes some flags to `eval`, and a recipe must run no code.
    if any("fairseq_flags" in names for names in (*entries, *sweeps)):
        raise SmartStartError(f"{path}: fairseq_flags can only be given on the command line")
    _check_corpus_names(recipe.mean_of, recipe, f"{path}: mean_of: ")
    return recipe


def _check_corpus_names(names: Sequence[str], recipe: Recipe, error_prefix: str) -> None:
    for name in names:
        if name not in recipe.corpora:
            error = make_unknown_name_error("corpus", name, recipe.corpora)
            raise SmartStartError(f"{error_prefix}{error}")


def _select_overrides(overrides: dict[str, str], *scopes: str) -> dict[str, str]:
    """By setting name, the key of the override that applies. A scoped key beats a global one."""
    keys = sorted(key.rpartition(".") for key in overrides)
    return {name: f"{scope}{dot}{name}" for scope, dot, name in keys if scope in ("", *scopes)}


def _resolve_parents(systems: dict[str, System], path: Path) -> dict[str, str | Path]:
    parents: dict[str, str | Path] = {}
    for index, (name, system) in enumerate(systems.items()):
        if not (init := system.init):
            continue
        description = f"{path}: system {name}: init is {init!r}, which"
        if init in list(systems)[:index]:
            parents[name] = init
        elif not Path(init).is_dir():
            raise SmartStartError(f"{description} is neither a system above it nor a directory")
        elif init in systems:
            raise SmartStartError(
                f"{description} names both a directory and a system that is not above this one: "
                f"write ./{init} for the directory"
            )
        else:
            parents[name] = Path(init)
    return parents


def _check_teachers(
    system: System, recipe: Recipe, earlier: dict[str, System], error_prefix: str
) -> None:
    for name in system.list_corpus_names():
        if not (spec := recipe.corpora[name]).teacher:
            continue
        prefix = f"{error_prefix}the corpus {name} is translated by {spec.teacher},"
        if name in (*system.valid, *system.test):
            raise SmartStartError(f"{prefix} so it cannot validate or test")
        if spec.teacher not in earlier:
            raise SmartStartError(f"{prefix} which is not a system above this one")
        for direction in filter(spec.find_pair_name, system.language_pairs):
            teacher_direction = spec.get_teacher_direction(direction)
            if teacher_direction not in earlier[spec.teacher].language_pairs:
                raise SmartStartError(f"{prefix} which is not trained on {teacher_direction}")
    for name, order in zip(dict.fromkeys(system.teacher_outputs), ("l2r", "r2l"), strict=False):
        teacher = recipe.corpora[name].distilled_by
        if teacher and (earlier[teacher].decoding_order == "r2l") != (order == "r2l"):
            raise SmartStartError(
                f"{error_prefix}teacher_outputs lists an l2r and then an r2l teacher's corpus, "
                f"but {name} is distilled by {teacher}, which is not {order}"
            )


def load_experiment(recipe_path: Path, arguments: Sequence[str] = ()) -> Experiment:
    """`arguments` are key=value for every system, or SYSTEM.key=value for one."""
    path, overrides = find_recipe(recipe_path), parse_assignments(arguments)
    recipe = _load_recipe(path, overrides)
    systems: dict[str, System] = {}
    groups: dict[str, list[str]] = {}
    effective_keys: set[str] = set()
    for group, group_values in recipe.systems.items():
        error_prefix, entry = f"{path}: system {group}: ", recipe.settings | (group_values or {})
        for name, values in _expand_sweep(group, dict(entry), error_prefix):
            if name in systems:
                raise SmartStartError(f"{error_prefix}{name} is named twice")
            keys = _select_overrides(overrides, group, name)
            for swept_name in entry.get("for_each") or ():  # its value is in the system's name
                if (key := keys.pop(swept_name, swept_name)) != swept_name:
                    raise SmartStartError(
                        f"{key} cannot change what for_each sets: edit the recipe, "
                        f"or choose among its values, as in --systems {name}"
                    )
            original = parse_config(System, values, error_prefix)
            system = parse_config(System, values | {n: overrides[key] for n, key in keys.items()})
            _check_corpus_names(system.list_corpus_names(), recipe, error_prefix)
            _check_teachers(system, recipe, systems, error_prefix)
            effective_keys |= {
                keys[setting]
                for setting in keys.keys() - _RESULT_NEUTRAL_SETTINGS
                if getattr(system, setting) != getattr(original, setting)
            }
            systems[name] = system
            groups.setdefault(group, []).append(name)
    parents = _resolve_parents(systems, path)
    for scope in {key.rpartition(".")[0] for key in overrides} - {"", *systems, *groups}:
        raise make_unknown_name_error("system", scope, [*groups, *systems])
    effective = [f"{key}={value}" for key, value in overrides.items() if key in effective_keys]
    seeds = list(dict.fromkeys(recipe.seeds))
    return Experiment(path, recipe, systems, groups, parents, seeds, effective)
