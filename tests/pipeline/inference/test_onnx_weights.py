"""Large matrices are read from their place in the file, and only while it loads."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from pipeline import UserError
from pipeline.inference.onnx.graph import Graph
from pipeline.inference.onnx.session import start_session
from pipeline.inference.onnx.weights import without_matrices

ROWS, FIRST, SHARED, ADDED = np.random.default_rng(0).normal(size=(4, 200, 200)).astype(np.float32)
LAST = np.random.default_rng(1).normal(size=(200, 200))
EXPECTED = (ROWS @ FIRST @ SHARED * SHARED + ADDED) @ LAST


@pytest.fixture
def file(here):
    """Only FIRST is a float32 matrix that nothing but a product uses."""
    graph = Graph()
    shared = graph.constant(SHARED)
    rows = graph.input("rows", np.float32, [200, 200]) @ FIRST @ shared * shared + ADDED
    graph.output("out", rows.cast(float) @ LAST, None)
    onnx.save(graph.model(), path := here / "书法 model.onnx")
    return path


def assert_right(session):
    np.testing.assert_allclose(session.run(None, {"rows": ROWS})[0], EXPECTED, atol=0.05)


def test_onnx_restores_the_same_model_from_the_references(file):
    lean = onnx.load_from_string(without_matrices(file))
    (outside,) = (tensor for tensor in lean.graph.initializer if tensor.external_data)
    onnx.load_external_data_for_model(lean, str(file.parent))
    assert outside.raw_data == FIRST.tobytes()
    outside.ClearField("data_location")
    assert lean == onnx.load(file)


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_from_another_folder_opens(link, file, tmp_path):
    link(tmp_path / "current.onnx", file)
    assert_right(start_session(Path("../current.onnx")).result())


def test_a_loaded_model_is_unharmed_when_its_file_is_overwritten(file, here):
    session = start_session(file).result()
    (here / "zeros").write_bytes(bytes(file.stat().st_size))
    shutil.copyfile(here / "zeros", file)
    assert_right(session)


@pytest.mark.parametrize("share", [0, 0.001, 0.1, 0.5, 0.999])
def test_a_file_that_was_cut_short_is_called_damaged(share, file):
    content = file.read_bytes()
    file.write_bytes(content[: int(share * len(content))])
    with pytest.raises(UserError, match="is damaged"):
        start_session(file).result()
