import copy

import pytest
import torch
from support.models import VARIANTS, make_model, make_task
from torch import nn

from smartstart_fairseq import SmartStartError
from smartstart_fairseq.optim import muon

HYPERPARAMETERS = {"lr": 0.01, "momentum": 0.9, "betas": (0.9, 0.98), "eps": 1e-8}


def build_optimizer(parameters):
    return muon.Muon(parameters, **HYPERPARAMETERS, matrix_decay=0.1, weight_decay=0.01)


def make_layers(device):
    layers = nn.Sequential(nn.Linear(24, 16), nn.Linear(16, 24), nn.Linear(24, 24)).to(device)
    muon.mark_layer_matrices([layers])
    return layers


def set_random_gradients(*modules):
    for parameters in zip(*(module.parameters() for module in modules), strict=True):
        gradient = torch.randn_like(parameters[0])
        for parameter in parameters:
            parameter.grad = gradient.clone()


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
def test_orthogonalization_keeps_singular_vectors_and_evens_singular_values(scale, device):
    matrices = torch.randn(3, 16, 48, device=device) * scale
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ muon.orthogonalize_matrices(matrices) @ right.mT
    singular_values = core.diagonal(dim1=1, dim2=2)
    assert 0.6 < singular_values.min() <= singular_values.max() < 1.25
    assert (core - singular_values.diag_embed()).abs().max() < 0.05


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="torch has no Muon before 2.9")
def test_updates_match_torch_muon_for_matrices_and_adamw_for_the_rest(device):
    layers = make_layers(device)
    initial, expected = copy.deepcopy(layers), copy.deepcopy(layers)
    weights, biases = ([getattr(layer, name) for layer in expected] for name in ("weight", "bias"))
    optimizers = [
        build_optimizer(layers.parameters()),
        torch.optim.Muon(weights, 0.01, 0.1, 0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(biases, 0.01, (0.9, 0.98), weight_decay=0.01),
    ]
    for _ in range(5):
        set_random_gradients(layers, expected)
        for optimizer in optimizers:
            optimizer.step()
    for layer, expected_layer, initial_layer in zip(layers, expected, initial, strict=True):
        torch.testing.assert_close(layer.bias, expected_layer.bias)
        change = (expected_layer.weight - initial_layer.weight).norm()
        assert (layer.weight - expected_layer.weight).norm() < 0.05 * change  # torch's is in bf16


def test_restored_state_continues_exactly(device):
    layers, restored_layers = make_layers(device), make_layers(device)
    optimizer = build_optimizer(layers.parameters())
    restored_optimizer = build_optimizer(restored_layers.parameters())
    set_random_gradients(layers)
    optimizer.step()
    restored_layers.load_state_dict(layers.state_dict())
    restored_optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    set_random_gradients(layers, restored_layers)
    optimizer.step()
    restored_optimizer.step()
    torch.testing.assert_close(restored_layers.state_dict(), layers.state_dict(), rtol=0, atol=0)


def test_only_the_matrices_of_layers_are_marked():
    model = make_model(make_task(), **VARIANTS["post-norm"])
    marked = {name for name, p in model.named_parameters() if hasattr(p, "param_group")}
    assert marked == {
        name for name, p in model.named_parameters() if ".layers." in name and p.dim() == 2
    }


def test_model_without_marked_matrices_is_rejected():
    with pytest.raises(SmartStartError, match="needs --task smartstart"):
        muon.FairseqMuon(muon.MuonConfig(lr=[0.1]), list(nn.Linear(2, 2).parameters()))
