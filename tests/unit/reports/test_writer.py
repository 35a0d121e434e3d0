import re
from dataclasses import replace

import lxml.html
from support.system_outputs import (
    MARKUP_TEXT,
    REFERENCE,
    make_score_table,
    make_system_output,
    make_translation,
)

from smartstart_fairseq.reports.writer import render_report


def test_user_text_is_escaped_in_every_format(tmp_path):
    systems = [make_system_output("base", {"one": MARKUP_TEXT}, label=MARKUP_TEXT)]
    for name, text in render_report(
        make_score_table(systems, title=MARKUP_TEXT), systems, True
    ).items():
        (tmp_path / name).write_text(text)

    source = (tmp_path / "report.html").read_text()
    page = lxml.html.fromstring(source)
    assert not page.xpath("//script | //link | //img | //*[@src]")
    assert not re.search(r'href="[^#]|url\([^#]', source)
    for xpath in ("//h1", "//td", "//svg//text", "//div[@class='samples']//span"):
        assert MARKUP_TEXT in [element.text_content() for element in page.xpath(xpath)]
    header, _, row = (
        line for line in (tmp_path / "report.md").read_text().splitlines() if line.startswith("|")
    )
    assert len(re.findall(r"(?<!\\)\|", row)) == header.count("|")
    assert re.search(r"Published BLEU.*12\.30", header + row)
    latex = (tmp_path / "report.tex").read_text()
    assert r"\input" not in latex
    assert r"\$x\_1\$" in latex
    assert r"100\%" in latex


def render_page(systems, show_samples):
    report = render_report(make_score_table(systems), systems, show_samples)
    return lxml.html.fromstring(report["report.html"])


def test_samples_show_the_reference_and_every_system_only_if_the_licence_allows():
    systems = [
        make_system_output(name, {"one": f"text of {name}"}, label=name) for name in ("base", "new")
    ]
    rows = render_page(systems, True).xpath("//table[@class='translations']//tr")
    assert [[cell.text_content() for cell in row] for row in rows[:4]] == [
        ["Source", systems[0].test_sets[0].sources[0]],
        ["Reference", REFERENCE],
        ["base", "text of base"],
        ["new", "text of new"],
    ]
    assert "text of new" not in render_page(systems, False).text_content()


def test_figures_without_data_are_left_out():
    system = make_system_output("base", {"one": "text"})
    translations = [[make_translation("text", length=3)]]  # no histogram has this length
    seed = replace(system.seeds[0], validations=[], translations=translations)
    system = replace(system, order="steerable", seeds=[seed])
    assert not render_page([system], True).xpath("//svg")
