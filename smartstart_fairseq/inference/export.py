"""Converting a model directory for CTranslate2."""

import copy
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from ..errors import SmartStartError
from ..models.recurrently_stacked_transformer import get_recurrence_count
from ..models.rotary_transformer import get_rotary_width
from ..models.smartstart_model import SmartStartModel
from ..modules.rotary import ROTARY_BASE
from ..storage.files import list_entries
from ..storage.model_directory import EXPORT_DIRECTORY, MANIFEST_FILE, Manifest
from ..storage.records import write_record
from .ctranslate2_engine import import_ctranslate2
from .engine import load_model, load_task


def _unroll_layers(stack: Any) -> Any:
    """A view of an encoder or decoder without recurrence. CTranslate2 stores equal weights once."""
    layers = list(stack.layers.children()) * get_recurrence_count(stack.layers)
    view = copy.copy(stack)
    vars(view)["layers"] = layers  # attribute lookup finds this before the registered module
    if get_rotary_width(stack):  # the converter needs a table, which CTranslate2 then ignores
        table = torch.zeros(stack.padding_idx + 2, stack.embed_tokens.embedding_dim)
        positions = SimpleNamespace(weights=table, padding_idx=stack.padding_idx)
        vars(view)["embed_positions"] = positions
    return view


@torch.no_grad()
def write_ctranslate2_model(model: SmartStartModel, directory: Path) -> None:
    """`model` must pass `_check_convertible`."""
    specs = import_ctranslate2().specs
    from ctranslate2.converters.fairseq import set_transformer_decoder, set_transformer_encoder

    encoder, decoder = _unroll_layers(model.encoder), _unroll_layers(model.decoder)
    spec = specs.TransformerSpec.from_config(
        (len(encoder.layers), len(decoder.layers)),
        decoder.layers[0].self_attn.num_heads,
        pre_norm=decoder.layers[0].normalize_before,
    )
    for stack_spec, stack in ((spec.encoder, model.encoder), (spec.decoder, model.decoder)):
        if head_width := get_rotary_width(stack):
            for layer_spec in stack_spec.layer:
                layer_spec.self_attention = specs.attention_spec.MultiHeadAttentionSpec(
                    self_attention=True, rotary_dim=head_width, rotary_base=ROTARY_BASE
                )
    set_transformer_encoder(spec.encoder, encoder)
    set_transformer_decoder(spec.decoder, decoder)
    spec.register_source_vocabulary(list(encoder.dictionary.symbols))
    spec.register_target_vocabulary(list(decoder.dictionary.symbols))
    spec.config.decoder_start_token = spec.config.eos_token
    spec.config.add_source_eos = True
    spec.validate()
    spec.optimize()
    directory.mkdir()
    spec.save(str(directory))


def _check_convertible(model: SmartStartModel) -> None:
    """`fairseq_flags` can change a model in ways that the conversion would silently ignore."""
    activation = str(model.decoder.cfg.activation_fn)
    unsupported_options = {
        f"--activation-fn {activation}": activation != "relu",
        "--layernorm-embedding": model.decoder.layernorm_embedding is not None,
        "fairseq_flags that disable the fast path": not model.uses_fast_path,
    }
    for option, is_used in unsupported_options.items():
        if is_used:
            raise SmartStartError(f"a model that was trained with {option} cannot be exported")


def export_model(model_directory: Path, output_directory: Path) -> None:
    """Write a model directory that holds CTranslate2's weights instead of fairseq's."""
    import_ctranslate2()
    manifest = Manifest.from_directory(model_directory)
    if manifest.is_exported:
        raise SmartStartError(f"{model_directory} is already an exported model")
    if manifest.model.architecture != "transformer":
        raise SmartStartError(f"a {manifest.model.architecture} model cannot be exported")
    if manifest.order == "bidirectional":
        raise SmartStartError("a bidirectional model cannot be exported")
    if output_directory.is_file() or list_entries(output_directory):
        raise SmartStartError(f"{output_directory} already exists: choose another --out")
    manifest.check_files(model_directory)
    model = load_model(model_directory, load_task(model_directory, manifest.text))
    _check_convertible(model)
    manifest.is_exported, manifest.config_digest = True, f"export of {manifest.config_digest}"

    output_directory.mkdir(parents=True, exist_ok=True)
    # Staged, so that a failure leaves the directory empty. It may be ".", so it cannot be renamed.
    with tempfile.TemporaryDirectory(dir=output_directory) as temp_directory:
        staging_directory = Path(temp_directory)
        write_ctranslate2_model(model, staging_directory / EXPORT_DIRECTORY)
        for name in manifest.text.list_vocabulary_files():
            shutil.copyfile(model_directory / name, staging_directory / name)
        for path in list(staging_directory.iterdir()):
            path.rename(output_directory / path.name)
    write_record(output_directory / MANIFEST_FILE, manifest)
