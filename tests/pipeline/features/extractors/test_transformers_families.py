"""Each family of transformers encoders, against the library's own preprocessing and output."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from pipeline import FeatureExtractor, UserError
from pipeline.features.extractors.best import best_features
from pipeline.features.extractors.networks import neural
from pipeline.features.extractors.registry import make_extractor
from tests.support import picture, tone, write_clip
from tests.tiny_encoders import IMAGE, save_encoder

RATE = 16_000
# The number of tokens that come before the patches.
SPECIAL = {"deit": 2, "dinov2_registers": 5, "dinov3": 5, "siglip": 0, "naflex": 0, "swin": 0}
CORRECTED = {"vit_unscaled", "deit", "vit_mae", "dinov2_registers", "dinov3", "naflex"}
CORRECTED |= {"mobilevit", "efficientnet", "siglip", "swin"}


@pytest.fixture(autouse=True)
def without_gradients(here):
    with torch.no_grad():
        yield


def extractor(**options):
    return make_extractor({"extractor": "./model", **options})


def row(file, **options):
    return FeatureExtractor("./model", options).transform([file])[0]


def assert_close(ours, parts):
    theirs = torch.cat(parts).numpy()
    assert np.abs(theirs).max() > 0
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


def mean_and_std(frames):
    return [frames.mean(0), frames.std(0, correction=0)]


def library_states(family, model, inputs):
    """Return each layer's states for one image as (positions, channels), without padding."""
    if family == "vit_mae":
        model.config.mask_ratio = 0.0
    output = getattr(model, "vision_model", model)(**inputs, output_hidden_states=True)
    n_real = inputs["pixel_attention_mask"].sum() if family == "naflex" else None
    states = [*output.hidden_states[:-1], output.last_hidden_state]
    return [s[0].flatten(1).T if s.ndim == 4 else s[0, :n_real] for s in states]


@pytest.mark.parametrize("family", IMAGE)
def test_an_image_encoder_equals_its_library(family):
    model, processor = save_encoder(family, "model")
    picture(size=(70, 45)).save("wide.png")
    states = library_states(family, model, processor(Image.open("wide.png"), return_tensors="pt"))
    is_cnn = family in ("resnet", "convnext", "mobilevit", "efficientnet")
    n_special, last = 0 if is_cnn else SPECIAL.get(family, 1), states[-1]

    expected = [*last[: min(n_special, 1)], last[n_special:].mean(0)]
    if family in ("siglip", "naflex"):
        inputs = processor(Image.open("wide.png"), return_tensors="pt")
        expected.append(model.get_image_features(**inputs).pooler_output[0])
    assert_close(row("wide.png", resize="native"), expected)

    if family == "efficientnet":  # the last block at each resolution
        states = list({len(state): state for state in states}.values())
    elif not is_cnn and family != "swin":  # the blocks, without the embedding
        states = states[1:]
    expected = [
        part
        for state in states
        for part in [*state[: min(n_special, 1)], *mean_and_std(state[n_special:])]
    ]
    assert_close(row("wide.png", resize="native", layers="all"), expected)
    assert ("corrections" in extractor().identity()) == (family in CORRECTED)


@pytest.mark.parametrize("family", ["vit", "vit_unscaled", "mobilevit", "efficientnet"])
def test_squashing_keeps_the_processors_pixel_values(family):
    model, processor = save_encoder(family, "model")
    picture(size=(32, 32)).save("square.png")
    inputs = processor(
        Image.open("square.png"), do_resize=False, do_center_crop=False, return_tensors="pt"
    )
    last = library_states(family, model, inputs)[-1]
    is_vit = family.startswith("vit")
    assert_close(row("square.png"), [last[0], last[1:].mean(0)] if is_vit else [last.mean(0)])


def test_a_model_trained_before_a_correction_gets_the_features_it_knows():
    model, processor = save_encoder("dinov2_registers", "model")
    picture(size=(32, 32)).save("square.png")
    present = extractor()
    stored = {key: value for key, value in present.identity().items() if key != "corrections"}
    assert present.changes_since(stored) == ["corrections"]

    old = make_extractor(present.settings(), trained_with=stored)
    assert make_extractor(old.settings()).identity() == old.identity() == stored
    inputs = processor(Image.open("square.png"), do_resize=False, return_tensors="pt")
    tokens = model(**inputs).last_hidden_state[0]
    ours = old.compute([old.prepare(Path("square.png")).data])[0]
    old.finish()
    assert_close(ours, [tokens[0], tokens[1:].mean(0)])
    new = make_extractor(present.settings(), trained_with=present.identity())
    assert new.identity() == present.identity()


@pytest.mark.parametrize(
    ("family", "known"), [("siglip", []), ("swin", []), ("naflex", ["processor"])]
)
def test_a_model_that_took_the_first_patch_for_a_class_token_still_does(family, known):
    model, processor = save_encoder(family, "model")
    picture(size=(70, 45)).save("wide.png")
    present = extractor(resize="native")
    stored = {key: value for key, value in present.identity().items() if key != "corrections"}
    stored |= {"corrections": known} if known else {}
    old = make_extractor(present.settings(), trained_with=stored)
    assert make_extractor(old.settings()).identity() == old.identity() == stored
    inputs = processor(Image.open("wide.png"), return_tensors="pt")
    tokens = library_states(family, model, inputs)[-1]
    ours = old.compute([old.prepare(Path("wide.png")).data])[0]
    old.finish()
    assert_close(ours, [tokens[0], tokens[1:].mean(0)])
    assert extractor(layers="all").corrections == known


@pytest.mark.parametrize("family", ["siglip", "clip"])
@pytest.mark.parametrize("layers", ["last", "all"])
def test_embedding_and_sentences_give_the_librarys_logits(family, layers):
    model, processor = save_encoder(family, "model")
    picture(size=(70, 45)).save("wide.png")
    sentences, plain = (
        ["A photo of red dots", "blue stripes"],
        extractor(resize="native", layers=layers),
    )
    tokens = transformers.AutoTokenizer.from_pretrained("model")(
        list(map(str.lower, sentences)), padding="max_length", max_length=12, return_tensors="pt"
    )
    pixels = processor(Image.open("wide.png"), return_tensors="pt")
    logits = model(**pixels, **tokens).logits_per_image[0] - getattr(model, "logit_bias", 0)
    encoder = plain.with_embedding()
    features = encoder.compute([encoder.prepare(Path("wide.png")).data])[0]
    encoder.finish()
    embedding = features[-encoder.layers(len(features))["embedding"] :]
    assert_close(
        encoder.embed_sentences(sentences) @ embedding / np.linalg.norm(embedding), [logits]
    )
    assert (encoder is plain) == ((family, layers) == ("siglip", "last"))
    with pytest.raises(UserError, match="reads 12 tokens"):
        encoder.embed_sentences(["red " * 13])


def test_layers_and_columns_are_named_even_when_every_row_is_cached(monkeypatch):
    save_encoder("dinov2", "model")
    picture().save("a.png")
    width = len(row("a.png", layers="all"))
    monkeypatch.setattr(neural, "_layouts", {})
    assert extractor(layers="all").layers(width) == {"block1": 48, "block2": 48}
    names = extractor(layers="all").columns(width)
    assert names[:49:16] == ["block1_class_0", "block1_mean_0", "block1_std_0", "block2_class_0"]
    assert extractor().layers(32) == {"features": 32}
    assert extractor(layers="all").changes_since(extractor().identity()) == ["layers"]
    assert extractor(layers="last").identity() == extractor().identity()


def test_processor_settings_may_be_nested_as_transformers_5_saves_them():
    save_encoder("clip", "model")
    picture().save("a.png")
    before, file = extractor().identity(), Path("model/preprocessor_config.json")
    nested = {"image_processor": json.loads(file.read_text()), "processor_class": "CLIPProcessor"}
    Path("model/processor_config.json").write_text(json.dumps(nested))
    assert extractor().identity() == before
    file.unlink()
    assert extractor().identity() == before
    assert row("a.png", resize="native").shape == (32,)


def test_the_same_weights_are_recognised_in_either_file_format():
    save_encoder("dinov2", "model")
    state = transformers.modeling_utils.load_state_dict("model/model.safetensors")
    for folder, factor in (("as_bin", 1), ("other", 2)):
        shutil.copytree("model", folder, ignore=shutil.ignore_patterns("*.safetensors"))
        torch.save({k: v * factor for k, v in state.items()}, f"{folder}/pytorch_model.bin")

    def changes(trained_on, now):
        trained = extractor(weights=trained_on)
        moved = make_extractor(trained.settings() | {"weights": now})
        return moved.changes_since(trained.identity())

    assert changes("model", "as_bin") == changes("as_bin", "model") == []
    assert changes("model", "other") == ["weights"]


def test_a_model_that_is_no_encoder_gets_a_clear_error():
    save_encoder("wav2vec2", "model")
    transformers.ViTImageProcessor().save_pretrained("model")
    picture().save("a.png")
    with pytest.raises(UserError, match="failed as an encoder"):
        row("a.png")


def clip(seconds):
    """Write a rising sound, so that its end differs from its start."""
    samples = np.concatenate([tone(hz, seconds / 4, RATE) for hz in (150, 400, 900, 2000)])
    samples = samples.astype(np.float32)
    return write_clip(Path(f"{seconds}.wav"), samples, RATE, subtype="FLOAT"), samples


def library_frames(family, model, front_end, samples):
    """Return each layer's states for one window as (positions, channels), without padding."""
    inputs = front_end(samples, sampling_rate=RATE, return_tensors="pt")
    encoder = model.encoder if family.startswith("whisper") else model
    states = [state[0] for state in encoder(**inputs, output_hidden_states=True).hidden_states]
    if family.startswith("whisper"):
        return [state[: len(samples) // 320] for state in states]
    if family == "ast":  # 3 bands by 9 steps; a patch covers 16 frames and the step is 10
        n_steps = {8000: 4, 12_800: 7}[len(samples)]
        return [state[2:].view(3, 9, -1)[:, :n_steps].flatten(0, 1) for state in states]
    return states


@pytest.mark.parametrize(
    "family", ["wav2vec2", "hubert", "wavlm", "whisper", "whisper_classifier", "ast"]
)
def test_an_audio_encoder_equals_its_library(family):
    file, samples = clip(0.5)
    states = library_frames(family, *save_encoder(family, "model"), samples)
    assert_close(row(file), [torch.stack(states).mean((0, 1))])
    if not family.startswith("whisper"):
        assert_close(row(file, layers="all"), [p for s in states for p in mean_and_std(s)])


def test_unpadded_whisper_equals_a_whisper_built_for_that_length():
    model, front_end = save_encoder("whisper", "model")
    file, samples = clip(0.5)
    model.config.max_source_positions = 25
    encoder = model.encoder
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        encoder.embed_positions.weight[:25]
    )
    inputs = front_end(samples, sampling_rate=RATE, max_length=len(samples), return_tensors="pt")
    states = encoder(**inputs, output_hidden_states=True).hidden_states
    assert_close(row(file, layers="all"), [p for state in states for p in mean_and_std(state[0])])


@pytest.mark.parametrize(("family", "seconds", "n_windows"), [("ast", 2.4, 3), ("whisper", 3.2, 2)])
def test_a_long_recording_is_pooled_over_all_its_windows(family, seconds, n_windows, printed):
    model, front_end = save_encoder(family, "model")
    file, samples = clip(seconds)
    windows = [library_frames(family, model, front_end, w) for w in np.split(samples, n_windows)]
    states = [torch.cat(layer) for layer in zip(*windows, strict=True)]
    assert_close(row(file), [torch.stack(states).mean((0, 1))])
    if family == "ast":
        assert_close(row(file, layers="all"), [p for s in states for p in mean_and_std(s)])
    assert "longer than" not in printed.readouterr().err
    assert not np.allclose(row(file, max_seconds=1), row(file))


def test_clap_equals_its_library_and_leaves_out_the_padding():
    model, front_end = save_encoder("clap", "model")

    def output(samples):
        return model.audio_model(**front_end(samples, sampling_rate=RATE, return_tensors="pt"))

    (whole, samples), (part, fewer) = clip(1), clip(0.75)
    assert_close(row(whole), [output(samples).pooler_output[0]])
    last = output(fewer).last_hidden_state[0]
    own_frames = last[..., : last.shape[-1] * 3 // 4].flatten(1).T
    assert_close(row(part), [own_frames.mean(0)])
    assert_close(row(part, layers="all")[-64:], mean_and_std(own_frames))


def test_best_takes_the_weights_of_another_encoder():
    save_encoder("dinov2", "model")
    picture().save("a.png")
    options = best_features("image", {"weights": "./model"})
    (found,) = FeatureExtractor(options.pop("extractor"), options).transform(["a.png"])
    np.testing.assert_array_equal(found, row("a.png", layers="all"))


@pytest.mark.parametrize(
    ("has_gpu", "medium", "options", "precision"),
    [
        (False, "image", {}, "int8"),
        (True, "image", {}, None),
        (True, "image", {"device": "cpu"}, "int8"),
        (False, "image", {"device": "cuda"}, None),
        (False, "image", {"precision": "float32"}, "float32"),
        (False, "image", {"runtime": "openvino"}, None),
        (False, "audio", {}, None),
    ],
)
def test_best_runs_in_8_bits_without_a_gpu(monkeypatch, has_gpu, medium, options, precision):
    monkeypatch.delenv("DSML_DEVICE", raising=False)
    monkeypatch.setattr("torch.cuda.is_available", lambda: has_gpu)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    assert best_features(medium, options).get("precision") == precision
