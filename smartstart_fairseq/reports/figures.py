"""The report's figures, as SVG whose text is drawn by the browser's fonts."""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .scores import ScoreRow
from .start_statistics import StartStatistics
from .system_outputs import SystemOutput

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "smartstart",  # the same results then give the same file
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_WIDTH_INCHES = 9
_LINE_STYLES = ("-", "--", ":", "-.")
_COLOR_COUNT = 10
_LEGEND_COLUMNS = 4


def _render_svg(panel_count: int, height_inches: float, draw_panels: Callable[[Any], None]) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((_WIDTH_INCHES, height_inches), layout="constrained")
        panels = figure.subplots(1, panel_count, squeeze=False)[0]
        for panel in panels:
            panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        draw_panels(panels)
        handles, labels = panels[0].get_legend_handles_labels()
        if labels:
            figure.legend(handles, labels, loc="outside lower center", ncols=_LEGEND_COLUMNS)
        svg = io.StringIO()
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(svg, format="svg", metadata=metadata)
    return "<svg" + svg.getvalue().partition("<svg")[2]


def plot_learning_curves(systems: Sequence[SystemOutput]) -> str | None:
    """None if no run has a logged validation."""
    systems = [system for system in systems if any(seed.validations for seed in system.seeds)]
    if not systems:
        return None

    def draw_panels(panels: Any) -> None:
        for panel, name in zip(panels, ("BLEU", "loss"), strict=True):
            panel.set(xlabel="updates", ylabel=f"validation {name}")
        for index, system in enumerate(systems):
            line_style = _LINE_STYLES[index // _COLOR_COUNT % len(_LINE_STYLES)]
            style = f"C{index % _COLOR_COUNT}.{line_style}"
            for seed in system.seeds:
                label = system.label if seed is system.seeds[0] else None
                updates = [metrics.update for metrics in seed.validations]
                bleus = [metrics.bleu for metrics in seed.validations]
                losses = [metrics.loss for metrics in seed.validations]
                for panel, values in zip(panels, (bleus, losses), strict=True):
                    panel.plot(updates, values, style, label=label, linewidth=1.2, markersize=4)

    return _render_svg(2, 3.2 + 0.2 * (len(systems) // _LEGEND_COLUMNS), draw_panels)


def _group_families(systems: Sequence[SystemOutput]) -> dict[str, list[SystemOutput]]:
    """Group the Smart-Start systems that differ only in `start_samples`, under unique labels."""
    families: dict[str, list[SystemOutput]] = {}
    for system in systems:
        if system.order == "smart":
            families.setdefault(system.family_key, []).append(system)
    weighting_counts = Counter(first.weighting for first, *_ in families.values())
    families_by_label = {}
    for family in families.values():
        weighting, names = family[0].weighting, ", ".join(system.name for system in family)
        label = f"{weighting} weights" if weighting_counts[weighting] == 1 else names
        families_by_label[label] = family
    return families_by_label


def plot_bleu_by_samples(systems: Sequence[SystemOutput], rows: Sequence[ScoreRow]) -> str | None:
    """The paper's Figure 3, on the first test set. None if there is no Smart-Start system."""
    bleu_by_system = {
        row.system: row.bleu
        for row in rows
        if (row.test, row.direction) == (rows[0].test, rows[0].direction) and row.bleu is not None
    }
    systems = [system for system in systems if system.name in bleu_by_system]
    series = {
        label: {system.start_samples: bleu_by_system[system.name] for system in family}
        for label, family in _group_families(systems).items()
    }

    def draw_panels(panels: Any) -> None:
        (panel,) = panels
        panel.set(xlabel="sampled start positions, S", ylabel=f"BLEU on {rows[0].test}")
        for label, points in series.items():
            panel.plot(*zip(*sorted(points.items()), strict=True), "o-", label=label)
        panel.set_xlim(0, max(max(points) for points in series.values()) + 1)
        if baseline := next((system for system in systems if system.order == "l2r"), None):
            bleu = bleu_by_system[baseline.name]
            panel.axhline(bleu, color="grey", linestyle="--", label=baseline.label)

    return _render_svg(1, 2.8, draw_panels) if series else None


def plot_start_positions(statistics: StartStatistics) -> str | None:
    """The paper's Figure 4, for the lengths that occur. None if none does."""
    histograms = {length: counts for length, counts in statistics.histograms.items() if any(counts)}

    def draw_panels(panels: Any) -> None:
        for panel, (length, counts) in zip(panels, histograms.items(), strict=True):
            panel.bar(range(1, length + 1), [100 * count / sum(counts) for count in counts])
            panel.set(title=f"{sum(counts):,} of length {length}", xlabel="k")
            panel.set_xticks([1, *range(5, length + 1, 5)])
        panels[0].set_ylabel("% of translations")

    return _render_svg(len(histograms), 2.2, draw_panels) if histograms else None
