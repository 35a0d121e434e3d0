from argparse import Namespace

import pytest
from support.models import make_model, make_task

from smartstart_fairseq import SmartStartError


@pytest.mark.parametrize(
    ("name", "value"),
    {
        "no_repeat_ngram_size": 33,
        "match_source_len": True,
        "lm_path": "lm.pt",
        "replace_unk": "@@ ",
        "diverse_beam_groups": 2,
        "print_step": True,
        "sampling_topk": 5,
        "nbest": 6,
        "beam": 0,
        "temperature": 0,
        "min_len": 5000,
    }.items(),
)
def test_unsupported_or_invalid_options_are_rejected_by_name(name, value):
    task = make_task()
    with pytest.raises(SmartStartError, match=f"--{name.replace('_', '-')} "):
        task.build_generator([make_model(task)], Namespace(**{name: value}))
