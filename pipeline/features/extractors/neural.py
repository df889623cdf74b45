"""What extractors with a torch network share: weights, device, precision and batches."""

import platform
import threading
from functools import cached_property
from typing import Any, Literal

import numpy as np

from pipeline.errors import UserError
from pipeline.features.extractors.base import Extractor
from pipeline.features.extractors.weights import Weights, locate_weights
from pipeline.params.base import StrictModel
from pipeline.utils import environment
from pipeline.utils.console import warn

# On a CPU, one small batch per core stays in cache and beats one large batch on all cores.
CPU_BATCH = 8
GPU_BATCH = 64


class NeuralOptions(StrictModel):
    weights: str | None = None
    revision: str | None = None
    precision: Literal["float32", "bf16"] = "float32"
    device: str = "auto"


def choose_device(asked: str) -> Any:
    import torch

    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    name = environment.device(asked)
    device = torch.device(next(k for k in available if available[k]) if name == "auto" else name)
    if not available[device.type] or (device.index or 0) >= max(torch.cuda.device_count(), 1):
        raise UserError(f"This machine has no device {name!r}. Choose auto or cpu.")
    return device


class NeuralExtractor(Extractor):
    """Each worker thread decodes a shard and runs it, so decoding overlaps with the network."""

    Options = NeuralOptions
    runs_in = "threads"

    def __init__(self, name: str, options: dict[str, Any], source: str) -> None:
        super().__init__(name, options)
        self._source = self.options.weights or source
        self._lock = threading.Lock()
        self._thread = threading.local()
        self._network: Any = None
        self._threads_before: int | None = None

    def build(self) -> Any:
        """Return the network with its weights, in float32 on the CPU."""
        raise NotImplementedError

    def run(self, network: Any, inputs: list[Any]) -> Any:
        """Return a tensor with a row per input."""
        raise NotImplementedError

    @cached_property
    def checkpoint(self) -> Weights:
        return locate_weights(self._source, self.options.revision)

    @cached_property
    def device(self) -> Any:
        return choose_device(self.options.device)

    @property
    def dtype(self) -> Any:
        import torch

        return torch.bfloat16 if self.options.precision == "bf16" else torch.float32

    def preprocessing(self) -> dict[str, Any]:
        return self.options.model_dump(exclude={"weights", "revision", "device"})

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"weights": self.checkpoint.sha256}

    def settings(self) -> dict[str, Any]:
        return super().settings() | {
            "weights": self.checkpoint.source,
            "revision": self.checkpoint.revision,
        }

    def weights(self) -> dict[str, Any]:
        found = self.checkpoint
        return {"source": self._source, "revision": found.revision, "sha256": found.sha256}

    def batch_size(self) -> int:
        return CPU_BATCH if self.device.type == "cpu" else GPU_BATCH

    def shard_size(self) -> int:
        # A cluster's devices cannot be seen from here.
        return GPU_BATCH if environment.scheduler() else max(16, self.batch_size())

    @property
    def network(self) -> Any:
        with self._lock:
            if self._network is None:
                self._network = self._load()
        return self._network

    def compute(self, inputs: list[Any]) -> np.ndarray:
        import torch

        network, size, rows = self.network, self.batch_size(), []
        self._set_up_thread()
        with torch.inference_mode():
            for start in range(0, len(inputs), size):
                batch = inputs[start : start + size]
                # Kernels are chosen by shape. One shape makes a row independent of its company.
                full = batch + batch[-1:] * (size - len(batch))
                rows.append(self.run(network, full)[: len(batch)].float().cpu().numpy())
        return np.vstack(rows)

    def finish(self) -> None:
        if self._threads_before is not None:
            import torch

            torch.set_num_threads(self._threads_before)

    def _load(self) -> Any:
        import torch

        self._threads_before = torch.get_num_threads()
        try:
            network = self.build()
        except UserError:
            raise
        except Exception as error:  # torch, timm and transformers each have their own
            raise UserError(
                f"Cannot load {self.name} from {self.checkpoint.source}: {str(error)[:300]}\n"
                "Check that these weights are complete and belong to this model."
            ) from error
        if self.device.type == "cuda":
            # cuDNN would otherwise round to 10 bits, and features would depend on the device.
            torch.backends.cudnn.allow_tf32 = False
        elif self.device.type == "cpu" and self.dtype == torch.bfloat16 and not cpu_has_bf16():
            warn("this CPU has no bf16 instructions, so `precision: bf16` is slower than float32.")
        return network.to(self.device, self.dtype)

    def _set_up_thread(self) -> None:
        import torch

        if not hasattr(self._thread, "ready"):
            torch.set_num_threads(1)
            self._thread.ready = True


def cpu_has_bf16() -> bool:
    import torch

    if platform.machine().lower() in ("x86_64", "amd64"):
        # oneDNN also claims bf16 on x86 processors that only emulate it.
        return bool(torch.cpu._is_avx512_bf16_supported())
    return bool(
        torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
