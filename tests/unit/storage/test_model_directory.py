from dataclasses import replace

import pytest
from support.application import STORED_DIRECTORY, STORED_MODEL, read_manifest_json

from smartstart_fairseq.storage.model_directory import MANIFEST_FILE, Manifest
from smartstart_fairseq.storage.records import write_record


@pytest.mark.parametrize(
    "directory", [STORED_MODEL, STORED_DIRECTORY / "tagged", STORED_DIRECTORY / "export"]
)
def test_manifest_round_trip_keeps_the_stored_keys(directory, tmp_path):
    write_record(tmp_path / MANIFEST_FILE, Manifest.from_directory(directory))
    expected = read_manifest_json(directory)
    # Optional fields that were added after these files were stored.
    expected |= {"weights": None, "learned_characters": ""}
    expected["text"] |= {"turkic_casing": None, "lossless": None}
    expected["shape"] |= {"positions": "sinusoidal", "decoder_layers": None}
    assert read_manifest_json(tmp_path) == expected


def test_manifest_stores_a_decoding_field_only_if_it_is_not_the_default(tmp_path):
    manifest = Manifest.from_directory(STORED_MODEL)
    manifest.decoding = replace(manifest.decoding, min_length=4)
    write_record(tmp_path / MANIFEST_FILE, manifest)
    stored = read_manifest_json(tmp_path)
    assert stored["min_length"] == 4
    assert not stored.keys() & {"decoding", "max_len_a", "unk_penalty"}
    assert Manifest.from_directory(tmp_path) == manifest
