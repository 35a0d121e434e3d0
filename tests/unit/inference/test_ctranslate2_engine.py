import pytest
import torch
from support.models import (
    EOS,
    FIRST_WORD,
    VARIANTS,
    add_logit_bias,
    make_model,
    make_task,
    to_stock_model,
)

from smartstart_fairseq.config.settings import Settings
from smartstart_fairseq.data.language_pairs import LanguagePair
from smartstart_fairseq.inference.ctranslate2_engine import CTranslate2Engine
from smartstart_fairseq.inference.export import write_ctranslate2_model
from smartstart_fairseq.inference.preprocessing import SearchRequest
from smartstart_fairseq.search.decoding_config import DecodingConfig
from smartstart_fairseq.storage.model_directory import EXPORT_DIRECTORY, Manifest
from smartstart_fairseq.training.resolved_config import resolve_config

pytest.importorskip("ctranslate2")


def export_to_engine(model, order, directory):
    config = resolve_config(Settings(), [LanguagePair("de", "en")], 1, "cpu")
    for language in ("de", "en"):
        make_task("l2r").src_dict.save(str(directory / f"dict.{language}.txt"))
    write_ctranslate2_model(model, directory / EXPORT_DIRECTORY)
    manifest = Manifest(
        text=config.text,
        model=config.model,
        order=order,
        decoding=DecodingConfig(),
        config_digest="",
    )
    return CTranslate2Engine(directory, manifest, "cpu", "fp32")


def search_best(engine, sources, beam):
    return [nbest[0] for nbest in engine.search_batch(list(map(SearchRequest, sources)), beam)]


@pytest.mark.parametrize("variant", ["recurrent", "rotary", "recurrent rotary"])
def test_export_gives_the_greedy_tokens_of_the_model(variant, tmp_path):
    model = make_model(make_task("l2r"), **VARIANTS[variant]).eval()
    (hypothesis,) = search_best(export_to_engine(model, "l2r", tmp_path), [(4, 5, 6)], beam=1)
    source = torch.tensor([[4, 5, 6, EOS]])
    decoder_input = torch.tensor([[EOS, *hypothesis.tokens[:-1]]])
    logits = to_stock_model(model)(source, None, decoder_input)[0][0]
    assert list(hypothesis.tokens) == (logits[:, FIRST_WORD:].argmax(1) + FIRST_WORD).tolist()


@pytest.mark.parametrize(
    ("token_name", "bias"), [("middle", 0), ("middle", 30), ("middle", -30), ("eos", 30)]
)
@pytest.mark.parametrize("beam", [1, 3])
def test_untrained_model_gives_exactly_one_middle_token(token_name, bias, beam, tmp_path):
    task = make_task()
    model, middle_id = make_model(task), task.layout.middle_id
    add_logit_bias(model, {"middle": middle_id, "eos": EOS}[token_name], bias)
    engine = export_to_engine(model, "smart", tmp_path)

    hypotheses = search_best(engine, [(4, 5, 6), (7, 8), (9,)], beam)

    assert len(hypotheses) == 3
    for hypothesis in hypotheses:
        assert hypothesis.written.count(middle_id) == 1
        assert hypothesis.start >= 1
        assert all(FIRST_WORD <= token < middle_id for token in hypothesis.tokens)


@pytest.mark.parametrize("order", ["smart", "l2r"])
def test_length_limit_does_not_depend_on_the_batch(order, tmp_path):
    model = make_model(make_task(order))
    add_logit_bias(model, EOS, -50)
    engine, sources = export_to_engine(model, order, tmp_path), [(4, 5, 6, 7, 8, 9), (7,)]
    batched = [hypothesis.written for hypothesis in search_best(engine, sources, beam=2)]
    assert batched == [search_best(engine, [source], beam=2)[0].written for source in sources]
    assert [len(written) - (order == "smart") for written in batched] == [3 * 7 + 20, 3 * 2 + 20]
