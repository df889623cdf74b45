"""Image and audio encoders from transformers. Code that comes with a model is never run."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import PositiveFloat

from pipeline.errors import UserError
from pipeline.features.extractors.base import Prepared
from pipeline.features.extractors.neural import NeuralExtractor, NeuralOptions
from pipeline.features.extractors.vision import ImageExtractor, InputSpec
from pipeline.features.extractors.weights import Weights
from pipeline.readers.audio import read_audio
from pipeline.readers.media import AUDIO_SUFFIXES

MIN_SECONDS = 0.1
# Parts that a checkpoint may lack because they take no part in the features.
_UNUSED = ("pooler", "masked_spec_embed", "mask_token", "num_batches_tracked")


def _load_encoder(weights: Weights) -> Any:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, report = transformers.AutoModel.from_pretrained(
        weights.folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
    )
    if missing := sorted(k for k in report["missing_keys"] if not any(u in k for u in _UNUSED)):
        raise UserError(
            f"{weights.source} lacks weights such as {missing[0]}. Fetch the model again."
        )
    encoder = (
        model.get_encoder()
        if model.config.is_encoder_decoder
        else getattr(model, "vision_model", model)
    )
    return encoder.eval()


class TransformersImage(ImageExtractor):
    """The first (class) token beside the mean of the others, or the mean of a feature map."""

    def read_spec(self) -> InputSpec:
        config = self.checkpoint.json("preprocessor_config.json")
        resized = _height_and_width(config.get("size", 224))
        crops = config.get("do_center_crop") and config.get("crop_size")
        height, width = _height_and_width(config["crop_size"]) if crops else resized
        normalises = config.get("do_normalize", True)
        return InputSpec(
            height,
            width,
            config.get("crop_pct") or height / resized[0],
            Image.Resampling(config.get("resample", Image.Resampling.BILINEAR)),
            tuple(config["image_mean"]) if normalises else (0, 0, 0),
            tuple(config["image_std"]) if normalises else (1, 1, 1),
        )

    def build(self) -> Any:
        return _load_encoder(self.checkpoint)

    def encode(self, network: Any, pixels: Any) -> Any:
        import torch

        hidden = network(pixel_values=pixels).last_hidden_state.float()
        if hidden.ndim == 4:
            return hidden.mean(dim=(2, 3))
        return torch.cat([hidden[:, 0], hidden[:, 1:].mean(dim=1)], dim=1)


def _height_and_width(size: Any) -> tuple[int, int]:
    if isinstance(size, dict) and "height" in size:
        return size["height"], size["width"]
    side = size["shortest_edge"] if isinstance(size, dict) else size
    return side, side


class AudioOptions(NeuralOptions):
    max_seconds: PositiveFloat = 30


class TransformersAudio(NeuralExtractor):
    """The mean over time and over all layers: the last alone has dropped much about the voice."""

    Options = AudioOptions
    suffixes = AUDIO_SUFFIXES

    @cached_property
    def rate(self) -> int:
        return int(self.checkpoint.json("preprocessor_config.json")["sampling_rate"])

    def batch_size(self) -> int:
        # Padding clips to one length would make their features depend on each other.
        return 1

    def build(self) -> Any:
        from transformers import AutoFeatureExtractor

        self._front_end = AutoFeatureExtractor.from_pretrained(
            self.checkpoint.folder, trust_remote_code=False
        )
        return _load_encoder(self.checkpoint)

    def prepare(self, path: Path) -> Prepared:
        clip = read_audio(path, self.options.max_seconds, self.rate)
        missing = max(0, int(MIN_SECONDS * self.rate) - len(clip.samples))
        return Prepared(np.pad(clip.samples, (0, missing)).astype(np.float32), clip.facts)

    def run(self, network: Any, inputs: list[Any]) -> Any:
        import torch

        (samples,) = inputs
        prepared = self._front_end(samples, sampling_rate=self.rate, return_tensors="pt")
        values = prepared[self._front_end.model_input_names[0]].to(self.device, self.dtype)
        layers = network(values, output_hidden_states=True).hidden_states
        # Whisper pads every clip to 30 seconds; only the clip's own frames count.
        share = min(1, len(samples) / getattr(self._front_end, "n_samples", len(samples)))
        means = [
            layer[:, : max(1, round(share * layer.shape[1]))].float().mean(dim=1)
            for layer in layers
        ]
        return torch.stack(means).mean(dim=0)
