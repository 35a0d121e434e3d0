import pytest

from smartstart_fairseq.inference.restoration import Substitution, restore_text

URL = Substitution("X", "https://a.example/Y", "word")
NUMBER = Substitution("12", "4,711", "number")


@pytest.mark.parametrize(
    ("translation", "expected_text", "expected_missing"),
    [
        ("12 of 120 at X.", "4,711 of 120 at https://a.example/Y.", []),
        ("Xeno X and X. 12", "Xeno https://a.example/Y and. 4,711", []),
        ("See X&more", "See https://a.example/Y &more", ["4,711"]),
        ("a", "a", ["https://a.example/Y", "4,711"]),
    ],
)
def test_each_text_is_restored_or_reported_once(translation, expected_text, expected_missing):
    assert restore_text(translation, [URL, NUMBER]) == (expected_text, expected_missing)


def test_transform_leaves_restored_text_unchanged():
    term = Substitution("ipad air", "iPad Air", "term")
    actual = restore_text("an ipad air at X", [URL, term], str.upper).text
    assert actual == "AN iPad Air AT https://a.example/Y"


@pytest.mark.parametrize(
    ("translation", "expected"),
    [("for 0,11 or 12", "for 3,50 or 7"), ("at 11C, 12.5", "at 3,50C, 7"), ("11,12", "3,50,7")],
)
def test_digits_that_a_model_attached_to_a_number_are_removed(translation, expected):
    substitutions = [Substitution("11", "3,50", "number"), Substitution("12", "7", "number")]
    assert restore_text(translation, substitutions) == (expected, [])
