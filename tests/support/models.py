"""Tiny untrained models and random batches."""

import copy
import random
from argparse import Namespace

import numpy as np
import torch
from fairseq import utils
from fairseq.data import Dictionary, LanguagePairDataset, ListDataset
from fairseq.models.lightconv import LightConvDecoder, LightConvModel
from fairseq.models.transformer import TransformerModel

from smartstart_fairseq.criterions.smartstart_criterion import (
    SmartStartCriterion,
    SmartStartCriterionConfig,
)
from smartstart_fairseq.data.pair_dataset import PairDataset
from smartstart_fairseq.models.fairseq_adapter import get_output_weight
from smartstart_fairseq.tasks.config import SmartStartTaskConfig
from smartstart_fairseq.tasks.smartstart_task import SmartStartTask

PAD, EOS, UNK, FIRST_WORD = 1, 2, 3, 4

STACKS = ("encoder", "decoder")
TINY = {f"{stack}_{size}": 2 for stack in STACKS for size in ("layers", "attention_heads")}
POST_NORM = {f"{stack}_normalize_before": False for stack in STACKS}
CONVOLUTION_OPTIONS = [f"{stack}_conv_type" for stack in STACKS]
CONVOLUTIONAL = {
    "arch": "lightconv",
    **TINY,
    **{f"{stack}_kernel_size_list": [3, 5] for stack in STACKS},
    "weight_softmax": True,
    "input_dropout": 0.0,
}
FAST_VARIANTS = {
    "post-norm": {},
    "pre-norm": {
        "encoder_normalize_before": True,
        "decoder_normalize_before": True,
        "share_all_embeddings": True,
    },
    "learned positions": {
        "encoder_learned_pos": True,
        "decoder_learned_pos": True,
        "layernorm_embedding": True,
        "no_scale_embedding": True,
        "activation_fn": "gelu",
    },
    "unequal stacks": {"decoder_embed_dim": 24, "decoder_attention_heads": 3, "decoder_layers": 1},
    "recurrent": {"arch": "rs_transformer", "recurrences": 3, **TINY, **POST_NORM},
    "rotary": {"arch": "rotary_transformer", **TINY},
    "recurrent rotary": {"arch": "rotary_transformer", "recurrences": 2, **TINY, **POST_NORM},
}
STOCK_VARIANTS = {
    "projected output": {"decoder_output_dim": 8},
    "checkpointed": {"checkpoint_activations": True},
    "relative": {"arch": "relative_transformer", "max_relative_distance": 3, **TINY},
    "lightconv": {**CONVOLUTIONAL, **dict.fromkeys(CONVOLUTION_OPTIONS, "lightweight")},
    "dynamicconv": {**CONVOLUTIONAL, **dict.fromkeys(CONVOLUTION_OPTIONS, "dynamic")},
}
VARIANTS = FAST_VARIANTS | STOCK_VARIANTS


def make_task(order="smart", words=12, **config):
    """`words` are the symbols, or their number."""
    dictionary = Dictionary()
    for word in [f"w{index}" for index in range(words)] if isinstance(words, int) else words:
        dictionary.add_symbol(word)
    cfg = SmartStartTaskConfig(decoding_order=order, results_path=None, **config)
    return SmartStartTask(cfg, dictionary, copy.deepcopy(dictionary))


def make_model(task, **settings):
    sizes = {"encoder_embed_dim": 16, "encoder_ffn_embed_dim": 32, "dropout": 0.0}
    model = task.build_model(Namespace(**{"arch": "transformer_tiny", **sizes, **settings}))
    # Biases and norms start at 0 and 1, which would hide a layer that ignores them.
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    return model


def to_stock_model(model):
    """The same modules, run by fairseq's own code."""
    if isinstance(model.decoder, LightConvDecoder):
        return LightConvModel(model.encoder, model.decoder)
    return TransformerModel(model.decoder.cfg, model.encoder, model.decoder)


def make_criterion(task, **config):
    return SmartStartCriterion(
        SmartStartCriterionConfig(sentence_avg=False, seed=1, **config), task
    )


def make_sentences(lengths, seed=0, words=12):
    rng = random.Random(seed)
    return [
        torch.tensor([*rng.choices(range(FIRST_WORD, FIRST_WORD + words), k=length), EOS])
        for length in lengths
    ]


def make_stock_dataset(task, target_lengths=(7, 1, 3, 0, 12, 4, 2, 9, 5), seed=0, words=12):
    targets = make_sentences(target_lengths, seed, words)
    sources = make_sentences([2 + 5 * length % 9 for length in target_lengths], seed + 100, words)
    return LanguagePairDataset(
        ListDataset(sources, np.array(list(map(len, sources)))),
        list(map(len, sources)),
        task.src_dict,
        ListDataset(targets, np.array(list(map(len, targets)))),
        list(map(len, targets)),
        task.tgt_dict,
    )


def collate_batch(dataset, indices=None):
    return dataset.collater([dataset[index] for index in indices or range(len(dataset))])


def make_sample(task, *args, indices=None, **kwargs):
    dataset = PairDataset(make_stock_dataset(task, *args, **kwargs), task.layout.added_token_count)
    return collate_batch(dataset, indices)


def move_sample(sample, device):
    return utils.apply_to_sample(lambda tensor: tensor.to(device), sample)


def compute_gradients(model, loss):
    model.zero_grad()
    loss.backward()
    return {
        name: parameter.grad.clone()
        for name, parameter in model.named_parameters()
        if parameter.requires_grad
    }


def flatten_gradients(named_gradients):
    return torch.cat([gradient.flatten().float() for gradient in named_gradients.values()])


def encode_symbols(task, text):
    return tuple(map(task.tgt_dict.index, text.split()))


def add_logit_bias(model, token, amount):
    """Add `amount` to the logit of `token`, through the last norm's bias."""
    row = get_output_weight(model.decoder)[token]
    if model.decoder.project_out_dim:
        row = row @ model.decoder.project_out_dim.weight
    model.decoder.layers[-1].final_layer_norm.bias.data += amount * row / row.square().sum()
