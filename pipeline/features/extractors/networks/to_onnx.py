"""A torch encoder as an ONNX model, by torch's own exporter."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx

from pipeline.errors import UserError
from pipeline.features.extractors.networks.transformers_models import whisper_states

OPSET = 20


def image_network(extractor: Any, int8: bool) -> onnx.ModelProto:
    """From one normalised picture to its row of features."""
    import torch

    on_cpu = extractor.with_options(device="cpu")
    int8 = int8 or extractor.options.precision == "int8"

    def forward(network: Any, pixels: Any) -> Any:
        pooled = on_cpu.encode(network, {"pixel_values": pixels})
        return torch.cat([part for layer in pooled.values() for part in layer.values()], dim=1)

    example = torch.zeros(1, 3, extractor.spec.height, extractor.spec.width)
    return _export(extractor.name, on_cpu.build(), forward, example, None, int8)


def whisper_network(extractor: Any, int8: bool) -> tuple[onnx.ModelProto, Any]:
    """From a mel spectrogram to layers × frames × channels. Also return its front end."""
    import torch

    def forward(network: Any, mel: Any) -> Any:
        return torch.cat(whisper_states(network, mel))

    network, front_end = extractor.build(), extractor.front_end
    example = torch.zeros(1, front_end.feature_size, 101)
    shapes = [{2: torch.export.Dim.AUTO}]
    return _export(extractor.name, network, forward, example, shapes, int8), front_end


def _export(
    name: str, network: Any, run: Callable[[Any, Any], Any], example: Any, shapes: Any, int8: bool
) -> onnx.ModelProto:
    import torch

    from pipeline.features.extractors.networks import cpu_layers

    if hasattr(network, "set_attn_implementation"):
        network.set_attn_implementation("eager")  # the fused kind is exported with needless checks
    if int8:
        cpu_layers.replace_layers(network, cpu_layers.token_scaled_layer)
    # The exporter and the quantiser give advice that is meant for their own direct users.
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    # Without a handler, the quantiser would add one that prints all our later messages again.
    logging.root.addHandler(silent := logging.NullHandler())
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                cpu_layers.Traceable(network, run),
                (example,),
                dynamic_shapes=shapes,
                opset_version=OPSET,
                verbose=False,
            )
            return _in_int8(program.model_proto) if int8 else program.model_proto
    except torch.onnx.OnnxExporterError as error:
        raise UserError(
            f"torch cannot export {name}: {str(error.__cause__ or error)[:300]}\n"
            "Give --features-only to export the rest, and do without `precision: int8`."
        ) from error
    finally:
        logging.root.removeHandler(silent)
        logging.disable(level)


def _in_int8(model: onnx.ModelProto) -> onnx.ModelProto:
    """Run the linear layers in 8 bits. The reduced range cannot overflow on any processor."""
    from onnxruntime.quantization import quantize_dynamic

    del model.graph.value_info[:]
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "int8.onnx")
        quantize_dynamic(model, file, ["MatMul"], per_channel=True, reduce_range=True)
        return onnx.load(file)
