"""Finding the parts of a sentence that its translation has to reproduce unchanged."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import accumulate
from typing import Literal, NamedTuple

import regex
from babel import Locale, UnknownLocaleError, numbers

from ..word_boundaries import SPACED_WORD_CHARACTER, UNSPACED_CHARACTER

SpanKind = Literal["markup", "number", "word"]

MARKUP_PATTERN = r"</?[A-Za-z][\w:.-]*(?:\s[^<>]{0,1000})?/?>"
# Markdown's emphasis markers, and the two halves of a link.
_MARKDOWN_PATTERN = (
    r"\*\*+|(?<!\w)__(?=\w)|(?<=\w)__(?!\w)"
    r"|(?<![\w*])(?:\*(?=\w[^*]{0,500}\*(?!\w))|_(?=[^\W_][^_]{0,500}_(?!\w)))"
    r"|(?<=(?<![\w*])\*\w[^*]{0,500})\*(?!\w)|(?<=(?<!\w)_[^\W_][^_]{0,500})_(?!\w)"
    r"|!?\[(?=[^\[\]]{0,500}\][(\[])|\]\((?:[^()]|\([^()]*\)){0,2000}\)|\]\[[\w -]*\]"
)
_TAG = regex.compile(rf"{MARKUP_PATTERN}|\]\(.*\)|\]\[[^\]]*\]|\[|\*+|_+")
_VOID_TAG = regex.compile(r"(?i)<(?:area|br|col|embed|hr|img|input|link|meta|source|wbr)\b|.*/>")
CODE_ELEMENTS = "(?:code|kbd|samp|var)"  # their content is not translated
# Syntax with markup inside: a code element, a footnote's label, and ICU's plural or select.
_ENCLOSED_PATTERN = (
    rf"<(?P<element>{CODE_ELEMENTS})\b[^<>]{{0,200}}>.{{0,1000}}?</(?P=element)>|\[\^[\w-]+\]:?"
    r"|\{\w+, *(?:plural|select\w*),(?:[^{}]|\{(?:[^{}]|\{\w*\})*+\})*+\}"
)
_ADDRESS_CHARACTER = r"""[^\s<>"“”„«»]"""
_ADDRESS_END = r"(?<![.,;:!?'’*\]]|(?<!(?:://|www\.)\S{0,500}\([^()\s]*)\))"  # noqa: RUF001
_WORD_PATTERNS = (
    rf"(?<![\w.+-])(?:[a-z][a-z0-9+]{{1,15}}://|mailto:|www\.){_ADDRESS_CHARACTER}+{_ADDRESS_END}",
    r"(?<![\w.%+-])[\w.%+-]+@[\w-]+(?:\.[\w-]+)+",  # an email address
    r"`[^`]{1,1000}`",  # inline code
    r"<!--.{0,1000}?-->|<[!?][A-Za-z][^<>]*>|\{%[^{}]{0,200}%\}|\x1b\[[\d;]*m",  # not for display
    r"\$?\{\{[^{}]{0,200}\}\}|[$%#]?\{[^{}\s]{0,200}\}",  # {name}, {{name}}, ${name}
    # A Windows path, in which the names of directories may have spaces.
    r"(?<![\w\\])(?:[A-Z]:|%\w+%|\\)\\(?:[\w.()$-]+(?: [\w.()-]+){0,3}\\)*(?:[\w.-]*\w)?",
    r"(?<!\d)%(?:\d+\$|\(\w+\))?[-+#0]*\d*(?:\.\d+)?l{0,2}[sdifuxXeEgGcr@](?![a-z])",  # printf
    r"%\w+%|\$[A-Za-z_]\w*|&(?:[a-z]{2,10}|#\w{1,7});|\\[nt]",  # variables and escapes
    r"(?<![\w/:.~-])(?:~?/|\.{1,2}/)[\w.-]+(?:[/\\][\w.-]*\w)*/?(?<!\.)",  # a path
    r"(?<![\w-])(?:--[a-z][\w-]+|[@#][A-Za-z]\w+)",  # an option, a handle or a hashtag
    r"(?<![\w.-])[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+",  # an identifier
    r"(?<![\w.-])[\w-]{2,}(?:\.[\w-]+)*\.[a-z]{2,}(?:/[\w/.-]*\w)?(?![\w-])",  # a file or a host
    r"(?<![A-Za-z\d])(?:[A-Za-z]+|[A-Z]+-)\d[A-Za-z\d]*(?:[./-]\d+)*",  # A4, v1.2, KM-300
    r"(?<![\w.,])\d+[A-Z]{2}[A-Z\d]*(?!\w)(?<![KMGT]B)|(?<!\w)\p{L}{0,3}\p{No}+",  # 6XE, m², ½
)
_UNIT_PATTERN = (
    r"(?:\s?(?:°[CF]\b|[%‰°\p{Sc}])|(?:[A-Za-z]|[kcm][glmsW]|[kKMGT]?(?:B|Hz)|px|pt)(?!\w))"
)
_NUMBER_PATTERN = (
    r"(?:(?<!\S)[+\u2212-])?(?:\p{Sc}\s?)?\d+"
    rf"(?:(?:[.,:/'\u2013-]|[\xa0\u202f](?=\d{{3}})| ?\(\d+\) ?)\d+)*{_UNIT_PATTERN}?"
)
_PROTECTED_PATTERN = regex.compile(
    rf"(?P<word>{_ENCLOSED_PATTERN})|(?P<markup>{MARKUP_PATTERN}|{_MARKDOWN_PATTERN})"
    rf"|(?P<word>{'|'.join(_WORD_PATTERNS)})|(?P<number>{_NUMBER_PATTERN})|(?P<word>\p{{Sc}})"
)
# Only a sentence with one of these can match, and checking for them is far quicker.
_TRIGGER = regex.compile(r"[\d\p{Sc}\p{No}<@`{%&\\/#_*\]\x1b]|--|\.[a-z]|mailto:")
_WORD_OR_SYMBOL = regex.compile(rf"{SPACED_WORD_CHARACTER}+|\X")
_VERSION_NUMBER = regex.compile(r"\d+\.\d{1,2}")
_VERSION_CONTEXT = regex.compile(r"(?r)(?:\b[Vv]ersion|(?<=\w\W+)\b\w?\p{Lu}\w*)\s")
_CLOSING_DELIMITERS = dict(zip("([\"'„“«»‚‘", ")]\"'“”»«‘’", strict=True))  # noqa: RUF001


class ProtectedSpan(NamedTuple):
    begin: int
    end: int
    kind: SpanKind


def find_protected_spans(text: str, unknown_characters: Collection[str]) -> list[ProtectedSpan]:
    """URLs, addresses, placeholders, tags, numbers, and words with an unknown character."""
    spans = []
    if _TRIGGER.search(text):
        # Scripts such as Chinese adjoin a span without a space, so they count as spaces.
        matches = _PROTECTED_PATTERN.finditer(UNSPACED_CHARACTER.sub(" ", text))
        spans = [ProtectedSpan(match.start(), match.end(), match.lastgroup) for match in matches]
    if unknown_characters:
        spans += [
            ProtectedSpan(match.start(), match.end(), "word")
            for match in _WORD_OR_SYMBOL.finditer(text)
            if any(character in unknown_characters for character in match[0])
        ]
    spans.sort(key=lambda span: (span.begin, -span.end))
    return [_include_delimiters(text, span) for span in _merge_spans(text, spans)]


def _is_adjacent(text: str, previous: ProtectedSpan, span: ProtectedSpan) -> bool:
    """Tags merge only if they touch. Other spans merge across spaces, and numbers in a list."""
    gap = text[previous.end : span.begin]
    if "markup" in (previous.kind, span.kind):
        return previous.kind == span.kind and not gap
    return not gap.strip() or (previous.kind == span.kind == "number" and gap == ", ")


def _merge_spans(text: str, spans: Iterable[ProtectedSpan]) -> list[ProtectedSpan]:
    merged: list[ProtectedSpan] = []
    for span in spans:
        if merged and (span.begin < merged[-1].end or _is_adjacent(text, merged[-1], span)):
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def _include_delimiters(text: str, span: ProtectedSpan) -> ProtectedSpan:
    """Extend a span over the quotes or brackets that enclose exactly it."""
    opening, closing = text[span.begin - 1 : span.begin], text[span.end : span.end + 1]
    if span.kind != "markup" and opening and _CLOSING_DELIMITERS.get(opening) == closing:
        return ProtectedSpan(span.begin - 1, span.end + 1, "word")
    return span


def compute_depth_changes(markups: Iterable[str]) -> list[int | None]:
    """For each run of tags in a sentence, the elements that it opens, less those that it closes.

    None marks a run that encloses no text, such as an image.
    """
    changes: list[int | None] = []
    open_markers: set[str] = set()
    for markup in markups:
        steps = []
        for tag in _TAG.findall(markup) or [markup]:
            if tag[0] in "*_":
                open_markers ^= {tag}
                steps.append(1 if tag in open_markers else -1)
            elif not _VOID_TAG.match(tag):
                steps.append(-1 if tag.startswith(("</", "]")) else 1)
        depths = list(accumulate(steps, initial=0))
        changes.append(None if min(depths) == depths[-1] == 0 else depths[-1])
    return changes


@cache
def _get_separators(language: str) -> tuple[str, str] | None:
    """CLDR's decimal and group separators, or None for an unknown language."""
    try:
        locale = Locale.parse(language.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        return None
    return numbers.get_decimal_symbol(locale), numbers.get_group_symbol(locale)


def is_version_number(text: str, span: ProtectedSpan) -> bool:
    """A number with a dot after a name, as in `Python 3.10`, or after the word `version`."""
    return bool(
        _VERSION_NUMBER.fullmatch(text, span.begin, span.end)
        and _VERSION_CONTEXT.match(text, 0, span.begin)
    )


def localize_number(text: str, source_languages: Sequence[str], target_language: str) -> str:
    """Give the target's separators to each amount that is well-formed in the source language.

    Dates, times and version numbers do not match, and stay as they are. So does every number if the
    model's source languages differ in their separators.
    """
    if text.isdecimal():
        return text
    (source, *others), target = (
        {*map(_get_separators, source_languages)},
        _get_separators(target_language),
    )
    if others or not (source and target):
        return text
    decimal, group = map(regex.escape, source)
    amount = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)(?:{decimal}\d+)?"
    table = str.maketrans("".join(source), "".join(target))
    pattern = rf"(?<![\w.,:/]){amount}(?![.,:/]?\d)"
    return regex.sub(pattern, lambda match: match[0].translate(table), text)
