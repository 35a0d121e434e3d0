import regex

from smartstart_fairseq.text.surrogates import generate_surrogate_pairs


def test_shared_words_get_one_surrogate_on_both_sides():
    pair = ("Ein Baby in Park 7 sieht Tom und Tom.", "A baby in park 7 sees Tom and Tom.")
    added_pairs = list(generate_surrogate_pairs([pair] * 1000, lowercase=False))
    assert len(added_pairs) == 30
    for source, target in added_pairs:
        match = regex.fullmatch(
            r"Ein ([A-Z]|\d\d) in ([A-Z]|\d\d) (\d\d) sieht Tom und Tom\.", source
        )
        assert target == "A {} in {} {} sees Tom and Tom.".format(*match.groups())
        assert len(set(match.groups())) == 3


def test_pairs_without_shared_words_add_nothing():
    assert not list(generate_surrogate_pairs([("Ein Hund.", "A dog.")] * 100, lowercase=False))
