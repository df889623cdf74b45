from pathlib import Path

import pytest

from pipeline import UserError, Workspace
from pipeline.features.extractors.best import CANDIDATES
from tests.support import (
    clips_block,
    dsml,
    load_params,
    metrics,
    prepare,
    run_stages,
    table_block,
    write_clips,
    write_params,
)

KERNEL = {"joint": {"estimators": ["kernel"]}}


@pytest.fixture(autouse=True)
def workspace(here):
    write_clips(here / "clips", 9)
    Path("useless.py").write_text("def f(path):\n    return [sum(path.read_bytes()) % 97]\n")
    write_params({"voices": clips_block(features={"extractor": "useless:f"})}, KERNEL)


def test_the_figures_are_the_pipelines_and_use_writes_the_winner(capsys):
    Path("params.yaml").write_text("# mine\n" + Path("params.yaml").read_text())
    prepare("voices")
    run_stages("evaluate voices joint")
    dsml("compare", "voices", "--extractor", "logmel,bands=12", "--use")
    current, other = [line for line in capsys.readouterr().out.splitlines() if ". " in line]
    assert f"{metrics('voices', 'joint')['accuracy_all']['mean']:.3f}" in current.split()
    assert "logmel, bands: 12" in other and "[+0." in other
    assert "logmel, bands: 12" in Path("data/compare/voices.html").read_text()
    assert load_params().dataset("voices").features.model_dump() == {
        "extractor": "logmel",
        "bands": 12,
    }
    assert Path("params.yaml").read_text().startswith("# mine")
    run_stages("extract voices")
    assert "0 computed" in capsys.readouterr().err


def test_a_sample_extracts_only_its_items_and_changes_nothing(capsys):
    before = Path("params.yaml").read_text()
    dsml("compare", "voices", "--extractor", "acoustic19", "--sample", 24)
    shown = capsys.readouterr()
    assert "on 24 items" in shown.out and "24 × 19 features" in shown.err
    assert Path("params.yaml").read_text() == before


def test_a_fixed_splits_test_items_take_no_part(here, capsys):
    write_clips(here / "parts/train"), write_clips(here / "parts/test", 2)
    labels = {"pattern": "{part}/{a}_{b}_*", "a": "a", "b": "b", "split": "part"}
    write_params({"voices": clips_block("parts", labels=labels)}, KERNEL)
    dsml("compare", "voices", "--extractor", "logmel")
    assert "on 24 items, 3 folds, within the training items" in capsys.readouterr().out


def test_a_default_candidate_may_be_two_extractors(monkeypatch):
    blocks = [{"extractor": "logmel", "bands": 12}, {"extractor": "acoustic19"}]
    monkeypatch.setitem(CANDIDATES, "audio", [blocks])
    compared = Workspace().compare("voices")
    assert compared["features"].tolist()[1:] == ["logmel, bands: 12 + acoustic19"]


def test_a_table_has_nothing_to_compare():
    write_params({"rows": table_block()})
    with pytest.raises(UserError, match="no extractors to compare"):
        dsml("compare", "rows")
