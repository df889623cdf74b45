"""A workspace driven from Python, from another directory and with no environment activated."""

import os
import re
import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import DataWarning, UserError, Workspace
from tests.support import REPOSITORY, clips_block, write_clips, write_params

OWN_FEATURES = """from pathlib import Path

import soundfile


def measure(path):
    samples = soundfile.read(path)[0]
    return [{}, float(Path("gain.txt").read_text()) * samples.std(), np.diff(samples).std()]
"""


def run_stage(workspace, stage, name):
    import_module(f"pipeline.stages.{stage}").run(workspace, name)


@pytest.fixture
def not_activated(here, monkeypatch):
    others = [folder for folder in os.get_exec_path() if not shutil.which("dsml", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(others))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    assert str(Path(sys.executable).parent) not in others


def test_from_a_folder_to_a_model_and_its_review(not_activated, here, monkeypatch, capsys):
    write_clips(here / "clips", name="{pitch}/{voice}/{take}.wav")
    shop = Workspace.create("shop")
    write_params({}, {"joint": {}}, shop.root)
    shop.add("voices", "clips", a="pitch", b="voice", rename={"low": "deep"}, extractor="logmel")
    assert capsys.readouterr() == ("", "")
    with pytest.raises(UserError, match="dvc repro"):
        shop.scores()

    (elsewhere := here / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    shop.run()
    assert "Running stage 'train@voices'" in capsys.readouterr().err
    scores = shop.scores()
    assert list(scores)[:3] == ["dataset", "method", "accuracy_all"]
    assert scores.iloc[0, :2].tolist() == ["voices", "joint"] and scores["accuracy_all"][0] > 0.9
    assert shop.dataset("voices").class_names[0] == ["deep", "high"]
    assert shop.model("voices").predict(here / "clips/low/noisy/0.wav")["a"][0] == "deep"
    assert len(shop.review("voices")) == 24 and (shop.root / "data/review/voices.html").exists()
    compared = shop.compare("voices", ["acoustic19"])
    assert compared["features"].tolist() == ["logmel", "acoustic19"]
    assert compared["accuracy_all"][0] == scores["accuracy_all"][0]
    assert capsys.readouterr() == ("", "") and not list(elsewhere.iterdir())

    shutil.rmtree(here / "clips")
    with pytest.raises(UserError, match=r"dvc repro. failed(?s:.*)clips"):
        shop.run(quiet=True)


def test_two_workspaces_keep_their_own_code_and_files_apart(here):
    shops = []
    for number in (1, 2):
        (root := here / f"shop{number}").mkdir()
        write_clips(root / "clips", 3)
        (root / "own.py").write_text("import numpy as np\n" + OWN_FEATURES.format(number))
        (root / "gain.txt").write_text(str(number))
        features = {"extractor": "own:measure", "depends": ["gain.txt"]}
        write_params({"v": clips_block(features=features, train="mlrbf")}, folder=root)
        for stage in ("extract", "table", "audit", "train"):
            run_stage(Workspace(root), stage, "v")
        shops.append(Workspace(root))
    models = [shop.model("v") for shop in shops]
    new = write_clips(here / "new", 4) / "low_clear_3.wav"
    first, second, again = (models[index].features(new)[1][0] for index in (0, 1, 0))
    np.testing.assert_allclose([second, again], [first * [2, 2, 1], first])
    assert first[0] == 1 and Path.cwd() == here


def test_bad_arguments_name_their_cause(here):
    with pytest.raises(UserError, match=r"no params\.yaml"):
        Workspace(here)
    shop = Workspace.create("shop")
    write_clips(here / "clips", 1)
    with pytest.raises(UserError, match="Did you mean 'group'"):
        shop.add("voices", "clips", groop="x")
    with pytest.warns(DataWarning, match="fewer items than the 5 folds"):
        shop.add("voices", "clips", pattern="{a}_{b}_*", options={"bands": 8})
    assert shop.params.dataset("voices").features.bands == 8
    write_clips(shop.root / "clips", 1)
    with pytest.raises(UserError, match="may mean"):
        shop.add("more", "clips")
    with pytest.raises(UserError, match="Did you mean 'voices'"):
        shop.dataset("voice")


def test_the_readmes_example_gives_the_pipelines_model(here):
    (root := here / "shop").mkdir()
    names = sorted(clip.name for clip in write_clips(root / "clips").iterdir())
    prices = np.random.default_rng(0).normal(size=len(names))
    pd.DataFrame({"file_name": names, "price": prices}).to_csv(root / "extra.csv", index=False)
    labels = {"pattern": "{a}_{b}_{take}.wav", "a": "a", "b": "b", "group": "take"}
    features = ["acoustic19", {"extractor": "table", "table": "../extra.csv"}]
    write_params({"products": clips_block(labels=labels, features=features)}, folder=root)
    for stage in ("extract", "table", "audit", "train"):
        run_stage(Workspace(root), stage, "products")
    examples = re.findall(r"```python\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.DOTALL)
    exec(examples[-1], names := {"shop": Workspace(root)})
    X, saved = names["data"].X + 0.01, names["shop"].model("products").fitted.estimator
    np.testing.assert_allclose(
        names["model"].predict_pair_proba(X), saved.predict_pair_proba(X), atol=1e-6
    )


def test_only_the_command_line_prints_or_reads_the_current_directory():
    forbidden = re.compile(r"(?m)^ *print\(|\bcwd\(|getcwd|redirect_std|\.attrs\b")
    files = (path for path in (REPOSITORY / "pipeline").rglob("*.py") if path.parent.name != "cli")
    assert [path.name for path in files if forbidden.search(path.read_text())] == []
