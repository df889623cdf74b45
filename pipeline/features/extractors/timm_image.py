"""Image models from timm, including the three built-in CNNs."""

import sys
from typing import Any

from PIL import Image

from pipeline.errors import UserError
from pipeline.features.extractors.vision import ImageExtractor, InputSpec

# Each name's timm model, and its pooling where that is not the model's own.
BUILT_IN = {
    "resnet18": ("resnet18.a1_in1k", None),
    "vgg16": ("vgg16.tv_in1k", None),
    "resnet50_avgmax": ("resnet50.a1_in1k", "catavgmax"),
}


class TimmImage(ImageExtractor):
    """The features are the input of the model's classifier layer."""

    def __init__(self, name: str, options: dict[str, Any], source: str | None = None) -> None:
        self._model, self._pooling = BUILT_IN.get(name, (name, None))
        super().__init__(name, options, source or f"timm/{self._model}")

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"architecture": self._architecture(), "pooling": self._pooling}

    def _architecture(self) -> str:
        stored = self.checkpoint.json("config.json").get("architecture")
        asked = self._model.removeprefix("timm/").partition(".")[0]
        if self.name in BUILT_IN and stored not in (None, asked):
            raise UserError(
                f"{self.checkpoint.source} holds a {stored}, not a {asked}. Name it as the "
                "extractor."
            )
        return stored or asked

    def _pretrained(self) -> dict[str, Any]:
        """Input size and normalisation belong to the weights; a bare checkpoint gets the name's."""
        if stored := self.checkpoint.json("config.json").get("pretrained_cfg"):
            return stored
        import timm

        known = timm.models.get_pretrained_cfg(self._model.removeprefix("timm/"))
        if known is None:
            raise UserError(
                f"{self.checkpoint.source} has no config.json. Name its timm model as the "
                "extractor."
            )
        return known.to_dict(remove_source=True)

    def read_spec(self) -> InputSpec:
        config = self._pretrained()
        _, height, width = config["input_size"]
        resample = Image.Resampling[config.get("interpolation", "bicubic").upper()]
        return InputSpec(
            height,
            width,
            config.get("crop_pct", 0.875),
            resample,
            tuple(config["mean"]),
            tuple(config["std"]),
        )

    def build(self) -> Any:
        import timm
        import torch

        arguments = dict(self.checkpoint.json("config.json").get("model_args", {}), num_classes=0)
        if self._pooling:
            arguments["global_pool"] = self._pooling
        # timm's own loader would leave a layer random if the checkpoint lacked it.
        model = timm.create_model(
            self._architecture(), pretrained_cfg_overlay=self._pretrained(), **arguments
        )
        state = timm.models.load_state_dict(str(self.checkpoint.files[0]), weights_only=True)
        if not model.state_dict().keys() <= state.keys():
            state = _converted(state, model, timm.models.model_entrypoint(self._architecture()))
        if missing := model.load_state_dict(state, strict=False).missing_keys:
            raise ValueError(f"it lacks {len(missing)} weights, such as {missing[0]}.")
        model = _folded(model.eval()).to(memory_format=torch.channels_last)
        if self.device.type == "cpu" and self.dtype == torch.float32:
            from pipeline.features.extractors.winograd import use_winograd

            use_winograd(model)
        return model

    def encode(self, network: Any, pixels: Any) -> Any:
        return network(pixels)


def _converted(state: dict[str, Any], model: Any, entrypoint: Any) -> dict[str, Any]:
    """Rename the weights of a checkpoint from a model's authors, or from torchvision."""
    module = sys.modules[entrypoint.__module__]
    if hasattr(module, "checkpoint_filter_fn"):
        return module.checkpoint_filter_fn(state, model)
    return module._filter_fn(state) if hasattr(module, "_filter_fn") else state


def _folded(model: Any) -> Any:
    """Fold batch normalisation into the convolutions, where the model can be traced."""
    import torch
    from torch.fx.experimental.optimization import fuse

    if not any(type(module) is torch.nn.BatchNorm2d for module in model.modules()):
        return model
    try:
        return fuse(model)
    except Exception:  # tracing fails in many ways, and the plain model is only slower
        return model
