"""Changes that DVC sees only through the links of the `link` and `plan` stages."""

import os
import shutil
from pathlib import Path

import pytest

from pipeline import load_dataset
from tests.support import REPOSITORY, clips_block, dsml, shell, write_clips, write_params


def copy_of_the_code(folder):
    for package in ("dsml", "pipeline"):
        shutil.copytree(REPOSITORY / package, folder / package)
    return os.environ | {"PYTHONPATH": str(folder)}


@pytest.fixture
def workspace(here):
    dsml("init", ".", "--empty")
    names = sorted(clip.name for clip in write_clips(here.parent / "clips", 2).iterdir())
    rows = (f"{name},{name.replace('_', ',')}\n" for name in names)
    Path("labels.csv").write_text("file_name,pitch,voice,take\n" + "".join(rows))
    Path("own.py").write_text("def f(path):\n    return [1]\n")
    labels = {"table": "workspace:labels.csv", "a": "pitch", "b": "voice"}
    block = clips_block(here.parent / "clips", labels=labels, features={"extractor": "own:f"})
    write_params({"voices": block}, {"mlknn": {}})


def test_edits_are_seen_after_dvc_commit(workspace):
    shell("dvc", "repro", "table@voices")
    shell("dvc", "commit", "--force", "plan")
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace(",low", ",deep"))
    Path("own.py").write_text("def f(path):\n    return [2]\n")
    shell("dvc", "repro", "table@voices")
    data = load_dataset("voices")
    assert (data.class_names[0], data.X.max()) == (["deep", "high"], 2)


def test_another_environment_is_noticed_whether_or_not_the_old_one_is_gone(workspace, tmp_path):
    old, new = copy_of_the_code(tmp_path / "old"), copy_of_the_code(tmp_path / "new")
    with (tmp_path / "new/pipeline/features/extractors/neural.py").open("a") as file:
        file.write("EDITED = True\n")
    plan, plans = Path(".dsml/plan/extract/voices.json"), []
    for environment in (old, new):
        shell("dvc", "repro", "plan", env=environment)
        plans.append(plan.read_text())
    shutil.rmtree(tmp_path / "new")
    shell("dvc", "repro", "plan", env=old)
    assert plan.read_text() == plans[0] != plans[1]
