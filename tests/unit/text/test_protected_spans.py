import pytest

from smartstart_fairseq.text.protected_spans import (
    find_protected_spans,
    is_version_number,
    localize_number,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Open https://a.example/x?y=1&z=(2).", ["https://a.example/x?y=1&z=(2)"]),
        ("Ask (see www.a.example/faq), then", ["www.a.example/faq"]),
        ("见https://a.example/x了解", ["https://a.example/x"]),
        ("Write to jo.b+1@mail.example.", ["jo.b+1@mail.example"]),
        ("Hi {user}, %1$s has {{ n }} or %.2f", ["{user}", "%1$s", "{{ n }}", "%.2f"]),
        ('A <a href="/x">new</a><br/> one', ['<a href="/x">', "</a><br/>"]),
        ("Run `ls -l` on /etc/hosts with --all", ["`ls -l`", "/etc/hosts", "--all"]),
        (
            r"In C:\Program Files (x86)\My App\a.exe or so.",
            [r"C:\Program Files (x86)\My App\a.exe"],
        ),
        (r"See \\host\new files\a or %TEMP%\b.", [r"\\host\new files\a", r"%TEMP%\b"]),
        ("Pay $1.5 or 3 € in £ at 40\xa0°C", ["$1.5", "3 €", "£", "40\xa0°C"]),
        ("At 6XE for INV-2025/0042 is ½ of a m²", ["6XE", "INV-2025/0042", "½", "m²"]),
        ("[^1]: Use <code>git pull</code> now", ["[^1]:", "<code>git pull</code>"]),
        ("Got {n, plural, one {# a} other {{n} b}} now", ["{n, plural, one {# a} other {{n} b}}"]),
        ("Set max_size in setup.cfg to A4.", ["max_size", "setup.cfg", "A4"]),
        ("At 12:30 on 3.5.2024, 1,250.75 or (7)", ["12:30", "3.5.2024, 1,250.75", "(7)"]),
        ("About 50% of us, e.g. he and/or she < me", ["50%"]),
        ("Call +49 (0)30 12-3 for KM-300 at -5,", ["+49 (0)30 12-3", "KM-300", "-5"]),
        ("A [new page](/a_b) is **here**", ["[", "](/a_b)", "**", "**"]),
        ("It is there (https://a.example/x).", ["(https://a.example/x)"]),
        ("At 12a take 5kg for 30\u201345 days", ["12a", "5kg", "30\u201345"]),
        ("An *old* _one_ <!-- x --> of a * b", ["*", "*", "_", "_", "<!-- x -->"]),
        ('[It](/a_(b) "c") or [it][1]', ["[", '](/a_(b) "c")', "[", "][1]"]),
        ("१२,५०० लोग", ["१२,५००"]),
    ],
)
def test_spans_are_found_without_adjacent_punctuation(text, expected):
    assert [text[span.begin : span.end] for span in find_protected_spans(text, ())] == expected


def test_unknown_characters_protect_their_whole_word():
    text = "In Győr, 8 ₽ buy <b>tea</b>."
    spans = find_protected_spans(text, set("ő₽<>"))
    assert [(text[begin:end], kind) for begin, end, kind in spans] == [
        ("Győr", "word"),
        ("8 ₽", "number"),
        ("<b>", "markup"),
        ("</b>", "markup"),
    ]


@pytest.mark.parametrize(
    ("text", "sources", "target", "expected"),
    [
        ("1.250,75 €", ["de"], "en", "1,250.75 €"),
        ("1,5-2,5", ["de"], "en", "1.5-2.5"),
        ("0.5", ["en"], "de", "0,5"),
        ("3.11", ["de"], "en", "3.11"),
        ("3.5.2024", ["de"], "en", "3.5.2024"),
        ("1,2,3", ["de"], "en", "1,2,3"),
        ("1,250", ["de", "en"], "fr", "1,250"),
        ("1,5", ["de"], "up", "1,5"),
    ],
)
def test_only_unambiguous_amounts_get_the_target_separators(text, sources, target, expected):
    assert localize_number(text, sources, target) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Version 2.10 is", True),
        ("Use Python 3.10", True),
        ("Add 1.5 l", False),
        ("a Zahl 1.250", False),
    ],
)
def test_version_numbers_are_distinguished_from_amounts(text, expected):
    (span,) = find_protected_spans(text, ())
    assert is_version_number(text, span) == expected
