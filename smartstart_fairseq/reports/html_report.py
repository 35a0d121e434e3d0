"""The HTML report: one file, with no script and no external resource."""

from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2

from ..method.target_layout import ROTATING_ORDERS
from . import figures
from .samples import select_samples
from .scores import ScoreTable
from .start_statistics import StartStatistics, TranslatedLine, compute_start_statistics
from .system_outputs import SystemOutput
from .tables import format_cells, format_duration, format_legend, format_signatures, format_warning


def _render_template(title: str, statistics: Sequence[StartStatistics], **context: Any) -> str:
    source = resources.files(__package__).joinpath("html_report.html").read_text(encoding="utf-8")
    template = jinja2.Template(
        source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    starts = [(entry, figures.plot_start_positions(entry)) for entry in statistics]
    return template.render(title=title, starts=starts, **context)


def render_start_page(title: str, statistics: StartStatistics) -> str:
    """The page of `smartstart analyze`."""
    absent_parts = dict.fromkeys(("warning", "table", "bleu_by_samples"))
    return _render_template(
        title, [statistics], show_samples=True, samples={}, sections={}, **absent_parts
    )


def _list_first_seed_lines(system: SystemOutput) -> list[TranslatedLine]:
    outputs = zip(system.test_sets, system.seeds[0].translations, strict=True)
    return [
        TranslatedLine(source, translation, test_set.direction.target)
        for test_set, translations in outputs
        for source, translation in zip(test_set.sources, translations, strict=True)
    ]


def render_report_page(
    table: ScoreTable, systems: Sequence[SystemOutput], show_samples: bool
) -> str:
    run_descriptions = [
        f"{system.label}, seed {seed.seed}: {seed.update_count:,} updates in "
        f"{format_duration(seed.training_seconds)} on {seed.hardware_name}; decoded in "
        f"{format_duration(seed.decoding_seconds)}"
        + (f"; {system.parameter_count:,} parameters" if system.parameter_count else "")
        for system in systems
        for seed in system.seeds
    ]
    statistics = [
        compute_start_statistics(system.label, _list_first_seed_lines(system))
        for system in systems
        if system.order in ROTATING_ORDERS
    ]
    return _render_template(
        table.title,
        statistics,
        show_samples=show_samples,
        samples=select_samples(systems) if show_samples else {},
        warning=format_warning(table),
        table=format_cells(table),
        legend=format_legend(table),
        learning_curves=figures.plot_learning_curves(systems),
        bleu_by_samples=figures.plot_bleu_by_samples(systems, table.rows),
        sections={
            "Runs": run_descriptions,
            "Data": list(dict.fromkeys(note for system in systems for note in system.data_notes)),
            "Signatures": format_signatures(table),
        },
    )
