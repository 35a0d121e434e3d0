import pytest
from support.decoding import generate_hypotheses
from support.models import encode_symbols, make_model, make_sample, make_task

from smartstart_fairseq import SmartStartError
from smartstart_fairseq.generation.constraints import PrefixBuilder, TargetConstraint
from smartstart_fairseq.search.prefix_constraints import PrefixConstraint

SENTENCEPIECE_SYMBOLS = ["▁a", "▁b", "▁c", "▁d", "a", "b", "s", "é", "-", "'", ".", ","]


@pytest.mark.parametrize(
    ("symbols", "phrase", "variants", "ends_word"),
    [
        (SENTENCEPIECE_SYMBOLS, "▁a s", ["▁a s"], True),
        ([*SENTENCEPIECE_SYMBOLS, "▁"], "▁ .", ["▁ .", "."], True),
        ([*SENTENCEPIECE_SYMBOLS, "▁"], "▁ ' s ▁a", ["▁ ' s ▁a", "' s ▁a"], True),
        ([*SENTENCEPIECE_SYMBOLS, "▁"], "▁ . a", ["▁ . a"], True),
        ([*SENTENCEPIECE_SYMBOLS, "▁$", "5"], "▁$ 5", ["▁$ 5"], True),
        ([*SENTENCEPIECE_SYMBOLS, '▁"', '"'], '▁" a "', ['▁" a "'], True),
        ([*SENTENCEPIECE_SYMBOLS, '▁"', '"'], '▁a ▁"', ['▁a ▁"'], False),
        (SENTENCEPIECE_SYMBOLS, "▁a s '", ["▁a s '"], True),
        (["▁我们", "我", "们", "喜欢", "猫狗"], "▁我们", ["▁我们", "我 们"], False),
        (["▁我们", "我", "们", "▁喜欢", "▁猫狗"], "▁我们", ["▁我们"], True),  # segmented text
    ],
)
def test_prefix_variants_and_word_boundary_depend_on_script_and_punctuation(
    symbols, phrase, variants, ends_word
):
    task = make_task(words=symbols)
    builder = PrefixBuilder(task.tgt_dict, task.layout)
    prefixes = builder.build_prefixes(TargetConstraint(encode_symbols(task, phrase)))
    expected_tokens = [encode_symbols(task, variant) for variant in variants]
    assert prefixes == [PrefixConstraint(tokens, ends_word) for tokens in expected_tokens]


@pytest.mark.parametrize("order", ["l2r", "r2l"])
@pytest.mark.parametrize("kind", ["ends", "translation"])
def test_single_direction_models_reject_ends_and_rotation_scores(order, kind):
    task = make_task(order, given=kind)
    with pytest.raises(SmartStartError, match=r"only writes (left|right) to"):
        generate_hypotheses(task, [make_model(task)], make_sample(task))
