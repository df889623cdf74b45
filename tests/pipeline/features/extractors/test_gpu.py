"""On a machine with CUDA: the GPU gives the CPU's features, and its models work without it."""

from pathlib import Path

import numpy as np
import pytest
import torch

from pipeline import FeatureExtractor, load_model
from tests.support import (
    dsml,
    prepare,
    run_stages,
    tone,
    write_clip,
    write_params,
    write_photos,
    write_pictures,
)
from tests.tiny_encoders import AUDIO, IMAGE, save_encoder

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def features(name, files, **options):
    dsml("cache", "clear")  # the device is no part of the cache's key
    return FeatureExtractor(name, options).transform(files)


def assert_like_the_cpu(name, files, **options):
    on_cpu = features(name, files, device="cpu", **options)
    for precision, tolerance in (("float32", 1e-4), ("bf16", 0.05)):
        on_gpu = features(name, files, device="cuda", precision=precision, **options)
        differences = np.linalg.norm(on_gpu - on_cpu, axis=1) / np.linalg.norm(on_cpu, axis=1)
        assert differences.max() < tolerance, precision


@pytest.mark.parametrize("layers", ["last", "all"])
@pytest.mark.parametrize("family", ["timm", *IMAGE])
def test_an_image_encoder_gives_the_cpus_features(here, family, layers):
    if family != "timm":
        save_encoder(family, "model")
    name = "resnet18" if family == "timm" else "./model"
    assert_like_the_cpu(name, write_pictures(here / "photos", 3), layers=layers)


@pytest.mark.parametrize("layers", ["mean", "all"])
@pytest.mark.parametrize("family", AUDIO)
def test_an_audio_encoder_gives_the_cpus_features(here, family, layers):
    save_encoder(family, "model")
    clips = [write_clip(here / f"{s}.wav", tone(300, s, 16_000), 16_000) for s in (0.5, 3, 35)]
    assert_like_the_cpu("./model", clips, layers=layers)


def test_a_files_features_do_not_depend_on_its_batch(here):
    photos = write_pictures(here / "photos", 70)
    together = features("resnet18", photos, layers="all")
    np.testing.assert_array_equal(features("resnet18", photos[5:6], layers="all"), together[5:6])


def test_a_model_from_the_gpu_predicts_on_the_cpu_and_as_onnx(here, monkeypatch):
    write_photos(here / "photos", 8, seed=0).to_csv("photos/labels.csv", index=False)
    labels = {"table": "labels.csv", "a": "kind", "b": "colour"}
    block = {"extractor": "resnet18", "layers": "all"}
    write_params({"items": {"path": "photos", "features": block, "labels": labels}}, {"joint": {}})
    prepare("items")
    run_stages("train items")
    dsml("export-model", "items", "--out", "items.onnx")
    truth = write_photos(here / "new", 2, seed=1)[["kind", "colour"]]
    monkeypatch.setenv("DSML_DEVICE", "cpu")
    for model in ("data/models/items.dsml", "items.onnx"):
        found = load_model(model).predict(Path("new"))
        assert found[["a", "b"]].to_numpy().tolist() == truth.to_numpy().tolist()
