"""Real pretrained weights, against each library's own forward pass."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
import transformers
from PIL import Image

from pipeline import FeatureExtractor, UserError
from pipeline.features.cache import Entry
from pipeline.features.extractors.networks.weights import locate_weights
from pipeline.features.extractors.registry import make_extractor
from tests.support import dsml, picture, tone, write_clip, write_pictures


def features(name, paths, **options):
    return FeatureExtractor(name, options).transform(paths)


def squashed(paths, resample=Image.Resampling.BICUBIC):
    tools = torchvision.transforms.functional
    images = [tools.to_tensor(Image.open(path).resize((224, 224), resample)) for path in paths]
    return tools.normalize(torch.stack(images), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs.detach().numpy(), atol=2e-4 * np.abs(ours).max())


@pytest.fixture
def photos(here):
    return write_pictures(here / "photos", 2)


def test_resnet18_equals_timm_and_records_its_weights(photos):
    dsml("extract", "photos", "--extractor", "resnet18", "--out", "out")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    ours, meta = np.load("out/features.npy"), json.loads(Path("out/meta.json").read_text())
    assert ours.shape == (2, 512)
    assert_close(ours, model(squashed(photos)))
    assert len(meta["weights"]["revision"]) == 40
    assert meta["preprocessing"]["resize"] == "squash"


@pytest.mark.parametrize(("precision", "sizes"), [("float32", [3, 3, 3, 1]), ("bf16", [8, 2])])
def test_a_few_files_are_shared_out_among_the_cores(here, monkeypatch, precision, sizes):
    seen = []

    def record(shard):
        seen.append(len(shard.files))
        return [Entry(np.ones(1), {})] * len(shard.files)

    monkeypatch.setenv("DSML_JOBS", "4")
    monkeypatch.setenv("DSML_CACHE_DIR", str(here / "cache"))
    monkeypatch.setattr("pipeline.features.engine.compute_shard", record)
    features("resnet18", write_pictures(here / "photos", 10), precision=precision, device="cpu")
    assert sorted(seen, reverse=True) == sizes


def test_resnet50_has_average_and_maximum_side_by_side(photos):
    maps = (
        timm.create_model("resnet50.a1_in1k", pretrained=True)
        .eval()
        .forward_features(squashed(photos))
    )
    assert_close(
        features("resnet50_avgmax", photos), torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1)
    )


def test_vgg16_from_a_checkpoint_is_torchvisions_second_dense_layer(photos):
    torch.manual_seed(0)
    model = torchvision.models.vgg16().eval()
    torch.save(model.state_dict(), "vgg16.pth")
    ours = features("vgg16", photos, weights="vgg16.pth")
    Path("vgg16.pth").unlink()
    model.classifier = model.classifier[:5]
    assert ours.shape == (2, 4096)
    assert_close(ours, model(squashed(photos, Image.Resampling.BILINEAR)))


def test_vgg16_from_the_hub_is_torchvisions_on_the_real_weights(photos):
    stored = safetensors.torch.load_file(locate_weights("timm/vgg16.tv_in1k", None).files[0])
    # timm stores the first two dense layers as convolutions.
    names = {
        "pre_logits.fc1": "classifier.0",
        "pre_logits.fc2": "classifier.3",
        "head.fc": "classifier.6",
    }
    for old, new in names.items():
        stored[f"{new}.weight"] = stored.pop(f"{old}.weight").flatten(1)
        stored[f"{new}.bias"] = stored.pop(f"{old}.bias")
    with torch.device("meta"):
        model = torchvision.models.vgg16().eval()
    model.load_state_dict(stored, assign=True)
    model.classifier = model.classifier[:5]
    assert_close(features("vgg16", photos), model(squashed(photos, Image.Resampling.BILINEAR)))


def test_crop_follows_timms_preprocessing(here):
    picture(size=(500, 300)).save("wide.png")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    theirs = model(transform(Image.open("wide.png"))[None])
    cropped, whole = (
        torch.tensor(features("resnet18", ["wide.png"], resize=r)) for r in ("crop", "squash")
    )
    assert torch.cosine_similarity(cropped, theirs) > 0.995 > torch.cosine_similarity(whole, theirs)


def test_a_model_by_timm_name_hub_name_or_folder_is_one_extractor(photos):
    shutil.copytree(locate_weights("timm/resnet18.a1_in1k", None).folder, "copy")
    hub = "timm/resnet18.a1_in1k"
    names = ("resnet18", "resnet18.a1_in1k", hub, f"hf-hub:{hub}", "copy")
    identities = [make_extractor({"extractor": name}).identity() for name in names]
    assert all(identity == identities[0] for identity in identities)
    assert features("copy", photos).shape == (2, 512)


def test_precision_is_part_of_the_identity_and_the_device_is_not():
    def identity(**options):
        return make_extractor({"extractor": "resnet18", **options}).identity()

    assert identity(device="cpu") == identity() != identity(precision="bf16")


def test_bf16_stays_close_to_float32(photos):
    rough, exact = (
        torch.tensor(features("resnet18", photos[:1], precision=p)) for p in ("bf16", "float32")
    )
    assert not torch.equal(rough, exact)
    assert torch.cosine_similarity(rough, exact) > 0.998


def test_a_row_does_not_depend_on_its_batch(here):
    photos = write_pictures(here / "photos", 7)
    together = features("resnet18", photos)
    dsml("cache", "clear")
    assert np.array_equal(features("resnet18", photos[2:5]), together[2:5])


def test_extraction_leaves_torchs_threads_as_they_were(photos):
    before = torch.get_num_threads()
    features("resnet18", photos)
    assert torch.get_num_threads() == before


def test_dinov2_gives_the_class_token_and_the_patch_mean(photos):
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()
    tokens = model(squashed(photos)).last_hidden_state
    assert_close(
        features("facebook/dinov2-small", photos),
        torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1),
    )


def test_wav2vec2_gives_the_mean_of_its_layers(here):
    name, samples = "facebook/wav2vec2-base-960h", tone(rate=16_000).astype(np.float32)
    clips = [
        write_clip(here / "a.wav", samples, 16_000, subtype="FLOAT"),
        write_clip(here / "short.wav", tone(seconds=0.01)),
    ]
    inputs = transformers.AutoFeatureExtractor.from_pretrained(name)(
        samples, sampling_rate=16_000, return_tensors="pt"
    )
    layers = (
        transformers.AutoModel.from_pretrained(name)
        .eval()(inputs.input_values, output_hidden_states=True)
        .hidden_states
    )
    ours = features(name, clips)
    assert ours.shape == (2, 768)
    assert_close(ours[:1], torch.stack(layers).mean((0, 2)))


def test_whisper_runs_as_an_encoder(here):
    low, high = features(
        "openai/whisper-tiny", [write_clip(here / f"{hz}.wav", tone(hz)) for hz in (100, 400)]
    )
    assert low.shape == (384,)
    assert not np.allclose(low, high, atol=0.01)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("./absent", "no weights at"),
        ("wrong.pth", "Cannot load resnet18"),
        ("photos", "has no weights"),
    ],
)
def test_bad_weights_are_an_error_and_never_random_ones(photos, weights, message):
    torch.save({"unrelated": torch.zeros(1)}, "wrong.pth")
    with pytest.raises(UserError, match=message):
        features("resnet18", photos, weights=weights)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_a_missing_device_is_named(photos):
    with pytest.raises(UserError, match="no device 'cuda'"):
        features("resnet18", photos, device="cuda")
