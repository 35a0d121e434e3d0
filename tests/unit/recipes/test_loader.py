from pathlib import Path

import pytest
from support.commands import ROOT
from support.recipes import SMALL_RECIPES, get_recipe_path
from support.synthetic_corpora import CORPUS_WRITERS

from smartstart_fairseq import SmartStartError
from smartstart_fairseq.recipes.loader import load_experiment


def test_every_recipe_has_a_synthetic_corpus_and_a_script():
    names = {path.stem for path in (ROOT / "configs").glob("*.yaml")}
    assert names == CORPUS_WRITERS.keys()
    for name in names:
        assert f"configs/{name}.yaml" in (ROOT / "scripts" / f"{name}.sh").read_text()


def test_only_recipes_with_cc_by_corpora_show_samples():
    names = [*CORPUS_WRITERS, *SMALL_RECIPES]
    shown = {name for name in names if load_experiment(get_recipe_path(name)).recipe.show_samples}
    assert shown == {"small/contest-tatoeba", "small/recurrent"}


def test_family_key_ignores_start_samples_but_not_dropout():
    sweep = load_experiment(Path("iwslt14-starts"), ["soft-4.dropout=0.25"]).systems
    assert sweep["hard-1"].family_key == sweep["hard-12"].family_key
    assert len({sweep[name].family_key for name in ("hard-1", "soft-1", "soft-4")}) == 3


def load_sweep(directory, sweep):
    path = directory / "sweep.yaml"
    path.write_text(f"extends: multi30k\nsystems:\n  soft: {{label: Soft, for_each: {sweep}}}\n")
    return load_experiment(path)


def test_for_each_with_several_keys_expands_to_a_grid(tmp_path):
    experiment = load_sweep(tmp_path, "{start_samples: [2, 4], dropout: [0, 0.1]}")
    actual = {
        name: (system.label, system.start_samples, system.dropout)
        for name, system in experiment.systems.items()
    }
    assert actual == {
        "soft-2-0": ("Soft 2, 0", 2, 0),
        "soft-2-0.1": ("Soft 2, 0.1", 2, 0.1),
        "soft-4-0": ("Soft 4, 0", 4, 0),
        "soft-4-0.1": ("Soft 4, 0.1", 4, 0.1),
    }
    assert experiment.select_systems(["soft"]) == list(actual)


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("{}", "each with a list"),
        ("{beam: [1], dropout: 0}", "each with a list"),
        ("{beam: [1], dropout: []}", "each with a list"),
        ("{beam: [1], init: [a/b]}", "cannot be part of a system's name"),
        (f"{{beam: {list(range(1, 41))}, layers: {list(range(1, 41))}}}", "1,600 systems"),
    ],
)
def test_invalid_sweep_gives_an_error(sweep, message, tmp_path):
    with pytest.raises(SmartStartError, match=message):
        load_sweep(tmp_path, sweep)
