"""`precision: int8`, against the same encoder in float32."""

import logging
from pathlib import Path

import numpy as np

from pipeline import FeatureExtractor
from pipeline.features.extractors.base import cache_root
from pipeline.features.extractors.image.int8_image import Int8Image
from tests.support import write_pictures
from tests.tiny_encoders import save_encoder


def test_features_are_close_to_float32_and_the_network_is_converted_once(here, monkeypatch):
    save_encoder("siglip", "model")
    photos = write_pictures(Path("photos"), 40)
    exact = FeatureExtractor("./model", {"layers": "all"}).fit(photos)
    monkeypatch.setattr(logging.root, "handlers", [])
    quick = FeatureExtractor("./model", {"layers": "all", "precision": "int8"}).fit(photos)
    expected, found = exact.transform(photos), quick.transform(photos[:-1])
    error = np.linalg.norm(found - expected[:-1]) / np.linalg.norm(expected - expected.mean(axis=0))
    assert 0 < error < 0.1
    assert logging.root.handlers == []  # one would print each later message twice
    assert list(quick.get_feature_names_out()) == list(exact.get_feature_names_out())

    assert len(list(cache_root().glob("*/network.onnx"))) == 1
    monkeypatch.delattr(Int8Image, "_converted")
    again = FeatureExtractor("./model", {"layers": "all", "precision": "int8"}).transform(photos)
    np.testing.assert_allclose(again[-1], expected[-1], atol=0.1 * np.abs(expected).max())
