"""What image encoders share: getting a picture into the form that the weights expect."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from pipeline.features.extractors.base import Prepared
from pipeline.features.extractors.neural import NeuralExtractor, NeuralOptions
from pipeline.readers.images import read_image
from pipeline.readers.media import IMAGE_SUFFIXES


@dataclass(frozen=True)
class InputSpec:
    height: int
    width: int
    crop_share: float
    resample: Image.Resampling
    mean: tuple[float, ...]
    std: tuple[float, ...]


class ImageOptions(NeuralOptions):
    resize: Literal["squash", "crop"] = "squash"
    swap_red_blue: bool = False


class ImageExtractor(NeuralExtractor):
    Options = ImageOptions
    suffixes = IMAGE_SUFFIXES

    def read_spec(self) -> InputSpec:
        raise NotImplementedError

    def encode(self, network: Any, pixels: Any) -> Any:
        raise NotImplementedError

    @cached_property
    def spec(self) -> InputSpec:
        return self.read_spec()

    def prepare(self, path: Path) -> Prepared:
        spec = self.spec
        image = read_image(path, max(spec.height, spec.width), self.options.swap_red_blue)
        box = _central_box(image, spec) if self.options.resize == "crop" else None
        return Prepared(np.asarray(image.resize((spec.width, spec.height), spec.resample, box)), {})

    def run(self, network: Any, inputs: list[Any]) -> Any:
        import torch

        # Bytes travel to the device, a quarter the size of floats, and are already channels-last.
        pixels = torch.from_numpy(np.stack(inputs)).to(self.device).float()
        mean, std = (
            255 * torch.tensor(v, device=self.device) for v in (self.spec.mean, self.spec.std)
        )
        return self.encode(network, pixels.sub_(mean).div_(std).to(self.dtype).permute(0, 3, 1, 2))


def _central_box(image: Image.Image, spec: InputSpec) -> tuple[float, float, float, float]:
    scale = min(image.width / spec.width, image.height / spec.height) * min(spec.crop_share, 1)
    left = max(0.0, (image.width - scale * spec.width) / 2)
    top = max(0.0, (image.height - scale * spec.height) / 2)
    return left, top, image.width - left, image.height - top
