import pytest

from smartstart_fairseq.config.devices import Hardware
from smartstart_fairseq.config.settings import Settings
from smartstart_fairseq.data.language_pairs import LanguagePair
from smartstart_fairseq.training.pass_size import select_device_tokens
from smartstart_fairseq.training.resolved_config import resolve_config


def select_tokens(arguments, gibibytes, precision="fp16"):
    settings = Settings.from_arguments(arguments.split())
    config = resolve_config(settings, [LanguagePair("de", "en")], 200_000, "cuda")
    hardware = Hardware("cuda", precision, 1, gibibytes and gibibytes * 2**30)
    return select_device_tokens(settings, config, hardware)


@pytest.mark.parametrize("size", ["iwslt", "base", "big"])
def test_pass_size_reaches_the_papers_on_a_v100_and_grows_with_gpu_memory(size):
    soft = f"size={size} start_weighting=soft"
    token_count = select_tokens(soft, 16)
    assert token_count >= 1024
    assert select_tokens(soft, 32) == 2 * token_count == 4 * select_tokens(soft, 16, "fp32")
    assert select_tokens(f"size={size} decoding_order=l2r", 16) > token_count


def test_device_tokens_overrides_the_estimate_and_unknown_memory_gives_the_default():
    assert select_tokens("device_tokens=300", 80) == 300
    assert select_tokens("", None) == 2048
