import pytest
from support.system_outputs import REFERENCE, make_score_table, make_system_output


def test_mean_includes_only_the_test_sets_in_mean_of():
    correct, incorrect = REFERENCE, "x y z"
    systems = [
        make_system_output("base", {"valid": correct, "one": incorrect, "two": incorrect}),
        make_system_output("system", {"valid": incorrect, "one": correct, "two": incorrect}),
    ]
    *_, base, system = make_score_table(systems, mean_of=["one", "two"]).rows
    assert (base.test, base.bleu) == ("mean", 0)
    assert (system.bleu, system.difference) == pytest.approx((50, 50))


def test_system_that_is_only_published_has_a_row_without_a_measured_score():
    systems = [make_system_output("base", {"one": "a b"})]
    row = make_score_table(systems, published_only={"Other": {"one": 29.21}}).rows[-1]
    assert (row.label, row.published, row.bleu) == ("Other", 29.21, None)
