"""Loading an .onnx file into ONNX Runtime."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime

from pipeline.formats.versions import damaged, require
from pipeline.inference.onnx.weights import without_matrices
from pipeline.utils import environment

WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


def start_session(path: Path) -> Future[Any]:
    """Load in the background, so that the caller can import pandas on another core meanwhile."""
    require(path)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = environment.jobs_asked_for(), 3
    # A plan for the memory is kept per input size, and photos come in all sizes.
    settings.enable_mem_pattern = False
    file = path.resolve()  # ONNX Runtime follows no link that leaves the weights' folder
    settings.add_session_config_entry(WEIGHTS_FOLDER, str(file.parent))
    with _damaged_on_error(path):
        model = without_matrices(file)

    def load() -> Any:
        with _damaged_on_error(path):
            return onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])

    pool = ThreadPoolExecutor(1)
    loading = pool.submit(load)
    pool.shutdown(wait=False)
    return loading


@contextmanager
def _damaged_on_error(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no other base class
        raise damaged(path) from error
