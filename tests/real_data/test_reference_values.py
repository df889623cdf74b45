"""Against real data: DSML_MIRROR holds the downloads, DSML_ACOUSTIC_REFERENCE R's values."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dsml import calibration_error
from pipeline import FeatureExtractor, Workspace
from pipeline.commands.check import label_dataset
from pipeline.evaluation.crossval import FoldRunner, cross_validate
from pipeline.features.extractors.audio.acoustic_measures import COLUMNS
from pipeline.workspace.datasets import dataset_files
from tests.support import REPOSITORY, load_params, metrics, prepare, run_stages

MIRROR = os.environ.get("DSML_MIRROR")
ACOUSTIC = Path(
    os.environ.get("DSML_ACOUSTIC_REFERENCE") or Path(MIRROR or "mirror", "../acoustic")
)


@pytest.fixture
def paper(here, monkeypatch):
    if not MIRROR:
        pytest.skip("DSML_MIRROR is not set, so there is no real data")
    monkeypatch.setenv("DSML_JOBS", "1")  # other tests use the other cores
    for name in ("params.yaml", "stanford_cars.py", "calligraphy.py"):
        shutil.copy(REPOSITORY / "paper" / name, here)


def evaluated(dataset, method):
    run_stages(f"evaluate {dataset} {method}")
    found = metrics(dataset, method)
    return [found[f"accuracy_{measure}"]["mean"] for measure in ("a", "b", "all")]


def joint_on_first_fold(dataset):
    """All five folds would take a minute, and `make paper` runs those."""
    runner = FoldRunner(dataset_files(Workspace(), dataset), seed=0)
    data, folds = runner.open()
    found, _ = cross_validate(replace(runner, splits=[folds.split(0)]), {"method": "joint"})
    return (found.labels == data.truth[found.rows]).all(axis=1), found.confidence


@pytest.mark.skipif(
    not ACOUSTIC.is_dir(), reason="DSML_ACOUSTIC_REFERENCE is not set to R's values"
)
def test_acoustic19_equals_r(here):
    expected = pd.read_csv(ACOUSTIC / "expected.csv", index_col="file")
    ours = FeatureExtractor("acoustic19").transform(
        [ACOUSTIC / "clips" / name for name in expected.index]
    )
    filled = expected.notna().to_numpy()
    assert tuple(expected.columns) == COLUMNS
    assert np.isfinite(ours).all()
    np.testing.assert_allclose(ours[filled], expected.to_numpy()[filled], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("source", "dataset", "shape"),
    [
        ("voice_gender", "frequency_gender", (3157, 5, 2)),
        ("stanford_cars", "brand_type", (2047, 7, 3)),
        ("grocery", "grocery", (1745, 9, 9)),
        ("fsdd", "spoken_digits", (3000, 10, 6)),
        ("emodb", "emodb", (535, 7, 2)),
    ],
)
def test_each_source_has_its_digest_and_its_labels(paper, source, dataset, shape):
    run_stages(f"fetch {source}")
    labelled = label_dataset(load_params().dataset(dataset))
    assert (len(labelled.frame), *labelled.sets.sizes) == shape
    assert not labelled.left_out.lost


def test_frequency_gender_reproduces_the_paper(paper, capsys):
    run_stages("fetch voice_gender")
    prepare("frequency_gender")
    assert "'centroid' alone gives 'meanfreq'" in capsys.readouterr().err
    methods = ("mlknn", "mlrbf", "bpmll", "ranksvm")
    ours = {method: evaluated("frequency_gender", method) for method in methods}
    assert evaluated("frequency_gender", "dsml_default")[2] >= 0.822
    assert ours["mlknn"] == pytest.approx([0.5879, 0.6953, 0.4587], abs=0.03)
    assert ours["mlrbf"] == pytest.approx([0.7570, 0.9661, 0.7387], abs=0.03)
    assert min(ours["bpmll"][2], ours["ranksvm"][2]) > 0.85
    assert joint_on_first_fold("frequency_gender")[0].mean() >= 0.97


def test_the_paper_variant_gives_the_papers_accuracies(paper):
    run_stages("fetch voice_gender")
    prepare("frequency_gender")
    published = {"dsml": 0.822, "independent": 0.804, "cooccurrence": 0.807, "stacking": 0.810}
    ours = {method: evaluated("frequency_gender", method)[2] for method in published}
    assert ours == pytest.approx(published, abs=0.02)


def test_joint_is_accurate_and_calibrated(paper):
    run_stages("fetch fsdd")
    prepare("spoken_digits_logmel")
    is_right, confidence = joint_on_first_fold("spoken_digits_logmel")
    assert is_right.mean() >= 0.985
    assert calibration_error(is_right, confidence) < 0.05
