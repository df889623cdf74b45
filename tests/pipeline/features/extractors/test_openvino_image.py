"""`runtime: openvino`, against the same encoder in torch."""

import sys

import numpy as np
import pytest

from pipeline import FeatureExtractor, UserError
from pipeline.features.extractors.registry import make_extractor
from tests.support import picture
from tests.tiny_encoders import save_encoder

OPENVINO = {"runtime": "openvino"}


@pytest.fixture
def photos(here):
    """Enough for several shards, so that several threads run the encoder at once."""
    names = [f"{number}.png" for number in range(40)]
    for seed, name in enumerate(names):
        picture(seed).save(name)
    return names


def rows(photos, **options):
    return FeatureExtractor("./model", options).transform(photos)


@pytest.mark.parametrize(
    ("family", "options", "tolerance"),
    [
        ("dinov2", {"layers": "all"}, 1e-4),
        ("dinov2", {"layers": "all", "precision": "bf16"}, 0.03),
        ("clip", {}, 1e-4),
        ("siglip", {"layers": "all", "embedding": True}, 1e-4),
    ],
)
def test_features_are_those_of_torch(photos, family, options, tolerance):
    save_encoder(family, "model")
    expected = rows(photos, **options | {"precision": "float32"})
    found = rows(photos, **options, **OPENVINO)
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())
    assert not any(name.startswith("openvino_telemetry.") for name in sys.modules)


def test_the_runtime_is_part_of_the_identity_and_of_the_saved_settings(here):
    save_encoder("dinov2", "model")
    plain, chosen = (make_extractor({"extractor": "./model", **more}) for more in ({}, OPENVINO))
    assert "runtime" not in plain.identity()
    assert make_extractor(chosen.settings()).identity() == chosen.identity() != plain.identity()


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("vit_mae", OPENVINO, "Remove `runtime`"),
        ("naflex", OPENVINO, "Remove `runtime`"),
        ("dinov2", OPENVINO | {"device": "cuda"}, "device"),
        ("dinov2", {"runtime": "onnx"}, "openvino"),
    ],
)
def test_what_it_cannot_run_is_refused(photos, family, options, message):
    save_encoder(family, "model")
    with pytest.raises(UserError, match=message):
        rows(photos, **options)


def test_a_missing_openvino_names_the_extra(photos, monkeypatch):
    save_encoder("dinov2", "model")
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(UserError, match="Install the `openvino` extra"):
        rows(photos, **OPENVINO)
