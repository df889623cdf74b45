"""Store what a release writes, from generated data, for later releases to be tested against.

Run it with a checkout of that release first on the path, and name the folder after its commit:

    PYTHONPATH=../release python tests/compatibility/make_fixtures.py tests/compatibility/012dd74
"""

import json
import shutil
import subprocess
import sys
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile
from interface import describe_interface
from PIL import Image

from pipeline import load_dataset, load_model, load_out_of_fold

METHODS = (
    *("dsml", "independent", "cooccurrence", "stacking"),
    *("mlknn", "mlrbf", "bpmll", "ranksvm", "joint"),
)
MEDIA = {"resnet18": "photos", "logmel": "clips", "acoustic19": "clips"}
PAIRS = [(a, b, take) for a in (0, 1) for b in (0, 1) for take in range(3)]
# The joint model stores other parts for each of these.
JOINT_OPTIONS = {
    "joint_wide": {"class_weight": "balanced"},
    "joint_low_rank": {"max_rank": 20, "unseen_penalty": 0},
    "joint_logistic": {"estimators": ["logistic", "kernel"], "forbidden_pairs": [["01", "q"]]},
}
OWN_EXTRACTOR = """import soundfile
from gain import GAIN


def roughness(path, lag):
    x = GAIN * soundfile.read(path)[0]
    return [(x[lag:] - x[:-lag]).std(), x.std(), x.max()]
"""
WORKSPACE_PARAMS = """sources: {}
datasets:
  clips:
    path: clips
    features: {extractor: "own_features:roughness", lag: 2}
    labels: {table: ../labels.csv, a: pitch, b: voice}
    train: mlknn
methods:
  mlknn: {k: 1, scaling: standard}
evaluation: {folds: 3, seed: 0}
studies: {}
"""


def run(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def write_inputs(folder):
    rng = np.random.default_rng(0)
    y = np.column_stack([rng.integers(3, size=60), rng.integers(2, size=60)])
    X = rng.normal(size=(3, 5))[y[:, 0]] + rng.normal(size=(2, 5))[y[:, 1]]
    rows = pd.DataFrame(X + rng.normal(0, 0.7, X.shape)).add_prefix("f").round(3)
    rows = rows.assign(
        kind=np.array(["01", "1", "楷"])[y[:, 0]], side=np.array(["p", "q"])[y[:, 1]]
    )
    for medium in ("photos", "clips"):
        (folder / medium).mkdir(parents=True)
    rows.to_csv(folder / "rows.csv", index=False)
    wide = pd.DataFrame(X @ rng.normal(size=(5, 130)) + rng.normal(0, 3, (60, 130))).round(1)
    wide.add_prefix("f").join(rows[["kind", "side"]]).to_csv(folder / "wide.csv", index=False)
    prices = (f"{a}_{b}_{take}.wav,{a + take / 4},{b - take}\n" for a, b, take in PAIRS)
    (folder / "extra.csv").write_text("file_name,price,age\n" + "".join(prices))
    for a, b, take in PAIRS:
        coarse = rng.integers(0, 120, (2 + 4 * b, 2 + 4 * b, 3)) + np.array([130 * a, 0, 0])
        photo = Image.fromarray(coarse.astype(np.uint8)).resize((24, 16), Image.Resampling.BICUBIC)
        photo.save(folder / f"photos/{a}_{b}_{take}.png")
        sound = 0.4 * np.sin(2 * np.pi * (110 + 110 * a + take) * np.arange(2400) / 8000)
        sound += rng.normal(0, 0.01 + 0.1 * b, len(sound))
        soundfile.write(folder / f"clips/{a}_{b}_{take}.wav", sound, 8000, "PCM_U8")


def store_model(out, name, block, method, options=None, table=None):
    params = {
        "datasets": {"d": block | {"train": method}},
        "methods": {method: options or {}},
        "evaluation": {"folds": 3},
    }
    Path("params.yaml").write_text(json.dumps(params))
    for stage in ("extract", "table", "audit", "train"):
        # One table serves the nine methods, so only the first of them needs all stages.
        if stage == "train" or name not in METHODS[1:]:
            run("dsml", "stage", stage, "d")
    shutil.copy("data/models/d.dsml", out / f"{name}.dsml")
    model = load_model(out / f"{name}.dsml")
    predictions = model.predict(block["path"], precision=0.6, top_k=2, table=table)
    predictions.to_csv(out / f"{name}.csv", index=False)


def store_models(out):
    (models := out / "models").mkdir()
    shutil.copytree(out / "inputs", ".", dirs_exist_ok=True)
    table = {"path": "rows.csv", "features": {"extractor": "table"}, "scaling": "standard"}
    table["labels"] = {"a": "kind", "b": "side"}
    for method in METHODS:
        store_model(models, method, table, method)
    for name, options in JOINT_OPTIONS.items():
        store_model(models, name, table | {"path": "wide.csv"}, "joint", options)
    labels = {"pattern": "{a}_{b}_*", "a": "a", "b": "b"}
    views = [{"extractor": "logmel"}, {"extractor": "table", "table": "../extra.csv"}]
    block = {"path": "clips", "features": views, "labels": labels}
    store_model(models, "joint_views", block, "joint", table="extra.csv")
    block = {"path": "photos", "features": {"extractor": "resnet18", "layers": "all"}}
    store_model(
        models, "joint_layers", block | {"labels": labels}, "joint", {"estimators": ["kernel"]}
    )
    for extractor, path in MEDIA.items():
        block = {"path": path, "features": {"extractor": extractor}, "labels": labels}
        store_model(models, extractor, block, "mlrbf")
    # The last of them leaves a feature folder, a table, folds and out-of-fold predictions.
    for folder in ("features", "tables", "results", "models"):
        shutil.copytree(f"data/{folder}", out / "stored/data" / folder)
    (out / "stored/data/models/d.dsml").unlink()
    run("dsml", "review", "d", "--out", out / "stored/review.csv")
    returned = load_model("data/models/d.dsml"), load_dataset("d"), load_out_of_fold("d")
    return describe_interface(*map(type, returned))


def store_workspace(out):
    run("dsml", "init", ".", "--empty")
    shutil.copytree(out / "inputs/clips", "clips")
    rows = (
        f"{a}_{b}_{take}.wav,{['low', 'high'][a]},{['clear', 'noisy'][b]}\n" for a, b, take in PAIRS
    )
    Path("labels.csv").write_text("file_name,pitch,voice\n" + "".join(rows))
    Path("gain.py").write_text("GAIN = 1\n")
    Path("own_features.py").write_text(OWN_EXTRACTOR)
    Path("params.yaml").write_text(WORKSPACE_PARAMS)
    run("dvc", "repro")
    # A reviewer's table, cut to one row with another label, is a corrections file.
    run("dsml", "review", "clips", "--out", "corrections.csv")
    review = pd.read_csv("corrections.csv").query("id == '0_0_2.wav'")
    review[["id"]].assign(a="", b="noisy").to_csv("corrections.csv", index=False)
    corrected = WORKSPACE_PARAMS.replace("b: voice", "b: voice, corrections: corrections.csv")
    Path("params.yaml").write_text(corrected)
    run("dvc", "repro")

    def portable(member):
        """Links hold paths of the machine, and git and DVC remake their own folders."""
        if member.issym() or Path(member.name).name in (".git", "tmp", "cache", "__pycache__"):
            return None
        return member.replace(deep=False, uid=0, gid=0, uname="", gname="")

    with tarfile.open(out / "workspace.tar.gz", "w:gz") as archive:
        archive.add(".", filter=portable)


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    write_inputs(target / "inputs")
    with TemporaryDirectory() as scratch, chdir(scratch):
        interface = store_models(target)
    lines = json.dumps(interface, indent=0, ensure_ascii=False).replace("\n", "")
    (target / "interface.json").write_text(lines.replace(']],"', ']],\n"').replace('},"', '},\n"'))
    with TemporaryDirectory() as scratch, chdir(scratch):
        store_workspace(target)
