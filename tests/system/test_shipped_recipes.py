"""Every shipped recipe, with reduced settings, on synthetic text in its corpus's layout."""

import json
import os

import pytest
from support.recipes import get_recipe_path
from support.synthetic_corpora import CORPUS_WRITERS

from smartstart_fairseq import Translator
from smartstart_fairseq.cli.main import main
from smartstart_fairseq.recipes.loader import load_experiment

REDUCED_SETTINGS = (
    "size=small layers=1 max_updates=2 batch_tokens=300 merges=400 beam=1 keep=average"
)
# Together these cover every kind of system. ALL_SYSTEMS=1 runs all of them.
SYSTEMS = {
    "multi30k": "recommended",
    "iwslt14": "lightconv,r2l",
    "iwslt14-starts": "hard-2",
    "iwslt14-time": "soft",
    "wmt14": "relative,sb-nmt",
    "ldc-zh-en": "dynamicconv",
    "aspec": "rs-nmt,mft,multilingual",
    "myanmar": "mft",
    "indic": "uxx-en,uni-en-ta",
}


@pytest.mark.usefixtures("forked_trainer")
@pytest.mark.parametrize("name", CORPUS_WRITERS)
def test_recipe_runs_end_to_end_with_reduced_settings(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    CORPUS_WRITERS[name](tmp_path / "data")
    experiment = load_experiment(get_recipe_path(name))
    names = experiment.select_systems(
        None if os.environ.get("ALL_SYSTEMS") else SYSTEMS[name].split(",")
    )

    options = f"--data-dir data --systems {','.join(names)} {REDUCED_SETTINGS}"
    assert main(f"run {get_recipe_path(name)} {options}".split()) == 0

    assert "not comparable" in capsys.readouterr().out
    run_directory = tmp_path / "runs" / name
    rows = json.loads((run_directory / "report.json").read_text())["results"]
    for system in names:
        settings = experiment.systems[system]
        system_rows = [row for row in rows if row["system"] == system]
        assert {row["test"] for row in system_rows} - {"mean"} == set(settings.test)
        assert all(
            (row["published"] is not None) == bool(settings.published) for row in system_rows
        )
        translator = Translator.load(run_directory / "models" / system)
        assert len(translator.translate(["a", ""], translator.targets[0])) == 2
    if name == "ldc-zh-en":
        assert all("nrefs:4" in row["signatures"]["BLEU"] for row in rows if row["test"] != "mean")
