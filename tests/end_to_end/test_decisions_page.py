"""The commands and the code of docs/decisions.md, run as they are printed there."""

import re
import shlex
from pathlib import Path

import pandas as pd

from pipeline import load_dataset
from tests.support import REPOSITORY, dsml, run_stages, shell, write_photos

PAGE = (REPOSITORY / "docs/decisions.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_loop(here, monkeypatch):
    labels = write_photos(here / "photos", 10, seed=0)
    labels.loc[0, "colour"], labels.loc[1, "kind"] = "blue", "Not sure"
    labels.to_csv("photos/labels.csv", index=False)
    truth = write_photos(here / "unlabelled", 3, seed=1).set_index("file_name")

    for line in "".join(blocks("sh")).splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(*words)
        elif program == "dsml":
            dsml(*words)
        else:
            # Each of the other eight methods would only add a process to wait for.
            params = Path("params.yaml")
            only_joint = "\nmethods:\n  joint: {class_weight: balanced}\n"
            params.write_text(re.sub(r"\nmethods:.*\n( .*\n)+", only_joint, params.read_text()))
            shell(program, *words)

    names = {}
    exec(*blocks("python"), names)
    assert names["pred_probs"].shape == (len(names["labels"]), 2) == (39, 2)
    doubts = pd.read_csv("doubts.csv")
    assert doubts.loc[0, ["id", "b", "suggested_b"]].tolist() == ["photo0.png", "blue", "red"]
    predicted = pd.read_csv("predicted.csv")
    expected = truth.loc[[Path(id_).name for id_ in predicted["id"]]]
    assert predicted[["a", "b"]].values.tolist() == expected.values.tolist()
    assert not predicted["accepted"].any()  # 39 items cannot assure 95%
    assert all(Path(path).exists() for path in re.findall(r"# writes (\S+)", PAGE))

    # The eleven files of the moved folder that have no labels yet must not count as lost.
    (here / "unlabelled").rename(here / "photos/unlabelled")
    download = "id,a,b\nphoto0.png,,red\nunlabelled/photo0.png,stripes,red\n"
    Path("corrections.csv").write_text(download)
    params, (correction,) = Path("params.yaml"), blocks("yaml")
    params.write_text(params.read_text().replace("labels:\n", f"labels:\n      {correction}"))
    run_stages("extract products", "table products")
    data = load_dataset("products")
    assert len(data.ids) == 41
    assert data.y[list(data.ids).index("photo0.png")].tolist() == ["stripes", "red"]
