"""A generated catalogue, from its gaps to the filled table and through every other command."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from pipeline import UserError, Workspace, load_model
from pipeline.service.app import predicting_app
from tests.catalogue import SETS, products, with_gaps, write_clips
from tests.labelling import METHODS, Server, build, wait_for
from tests.support import dsml, run_stages, shell, write_params

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::UserWarning")]

PAGE = Path(__file__).parents[2] / "docs/catalogue.md"
LABELS = [word for name in SETS for word in ("--label", name)]


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def lacking_views(table):
    table = table.copy()
    table.loc[3::10, "Clip"], table.loc[7::10, "Title"] = "", ""
    return table


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue")
    truth, new = products(200), products(120, seed=1, start=1000)
    write_clips(folder / "clips", pd.concat([truth, new]))
    lacking_views(with_gaps(truth)).to_csv(folder / "products.csv", index=False)
    lacking_views(new).to_csv(folder / "new.csv", index=False)
    (root := folder / "shop").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        write_params({}, METHODS)
        dsml("add", "x", "../products.csv", "--text", "Title", *LABELS)
        build()
        run_stages("report")
    return root


@pytest.fixture
def shop(trained, here, monkeypatch):
    monkeypatch.chdir(trained)
    return Workspace()


def test_the_commands_of_the_doc_page(page, monkeypatch):
    truth = products(260).rename(columns={"Pitch": "Season"})
    write_clips(Path("clips"), products(260))
    table = with_gaps(products(260)).rename(columns={"Pitch": "Season"})
    table.loc[5, ["Title", "Colour"]] = "A tote", ""  # nothing here tells the colour
    table.to_csv("products.csv", index=False)
    truth[["sku", "Title"]].to_csv("new.csv", index=False)
    shell("dsml", "init", "--empty", "workspace")
    monkeypatch.chdir("workspace")
    write_params({}, METHODS)  # the default trees would take minutes
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)).splitlines()
    for command in map(shlex.split, commands):
        if command[:2] != ["dsml", "label"]:
            shell(*command) if command[0] == "dvc" else dsml(*command[1:])
            continue
        first = read("filled.csv")
        unsure = first.filter(like="_source") == "unsure"
        assert unsure.loc[5].tolist() == [False, True, False] and first.loc[5, "Colour"] == ""
        with Server(*command[2:]) as server:
            page.open(server.address)
            assert page.run("return items.size") == unsure.any(axis=1).sum()
            page.run("one.show([...items.values()].find((item) => item.id === '6'))")
            page.wait_until_seen()
            assert "A tote" in page.find("#cells").text and page.find("#preview audio")
            shown = [own.is_displayed() for own in page.find_all("fieldset[data-field]")]
            assert shown == [False, True, False]
            page.click("fieldset[data-field='1'] button[value='Red']")
            answers = Path("labels/shop.answers.csv")
            wait_for(lambda: answers.exists() and "Red" in answers.read_text())  # noqa: B023
            wait_for(lambda: page.find("#saved").text == "Saved")

    filled = pd.read_excel("filled.xlsx", dtype=str, keep_default_na=False)
    assert filled.loc[5, ["Colour", "Colour_source"]].tolist() == ["Red", "person"]
    for name in ("Kind", "Colour", "Season"):
        is_predicted = filled[f"{name}_source"] == "model"
        assert is_predicted.sum() > 40 and (filled[name] == truth[name])[is_predicted].mean() >= 0.9
    assert filled[table.columns].where(table != "", "").equals(table)
    assert read("coloured.csv")["Colour"].equals(truth["Colour"])


def test_each_set_relies_on_the_view_that_shows_it(shop):
    found, truth = shop.predict("x", "../new.csv"), read("../new.csv")
    has_text, has_clip = truth["Title"] != "", truth["Clip"] != ""
    for name, has_view in zip(SETS, (has_text, has_text, has_clip), strict=True):
        assert (found[name] == truth[name])[has_view].mean() > 0.97
        assert found[f"probability_{name}"][has_view].mean() > 0.9
        assert found[f"probability_{name}"][~has_view].mean() < 0.7


def test_a_row_gets_the_same_answer_however_it_comes(shop, tmp_path):
    model, table = shop.model("x"), read("../new.csv")[:10]
    frame = table.assign(Clip=[name and f"../clips/{name}" for name in table["Clip"]])
    columns = [*SETS, "probability"]
    expected = model.predict("../new.csv")[columns][:10]
    pd.testing.assert_frame_equal(model.predict(frame)[columns], expected)
    shop.export_model("x", tmp_path / "x.onnx")
    exported = load_model(tmp_path / "x.onnx")
    pd.testing.assert_frame_equal(exported.predict(frame)[columns], expected, atol=1e-3)
    files = [
        ("files", (own or "none", Path(own).read_bytes() if own else b"")) for own in frame.Clip
    ]
    rows = {"rows": table[["Title"]].to_json(orient="records")}
    for served in (shop.model("x"), exported):
        client = TestClient(predicting_app(served, None, 10**7, 4))
        found = pd.DataFrame(client.post("/predict", files=files, data=rows).json())
        pd.testing.assert_frame_equal(found[columns], expected, atol=1e-3, check_dtype=False)


def test_the_service_opens_no_path_in_a_row(shop):
    client = TestClient(predicting_app(shop.model("x"), None, 10**7, 4))
    rows = [{"Title": "red tote", "Clip": str(Path("../clips/1.wav").absolute())}]
    named, bare = (
        client.post("/predict", json=own).json() for own in (rows, [{"Title": "red tote"}])
    )
    assert named == bare and bare[0]["Kind"] == "Bag"
    for body, cause in (
        ([{"title": "x"}], "needs the keys"),
        ([{"Title": "x" * 10_001}], "10,000"),
    ):
        reply = client.post("/predict", json=body)
        assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_explain_names_the_word_behind_a_label(shop, tmp_path):
    pd.DataFrame(
        {"Title": ["Roomy <b>red</b> tote"], "Clip": [Path("../clips/1.wav").absolute()]}
    ).to_csv(table := tmp_path / "one.csv", index=False)
    ((kind, colour, pitch),) = (found.sets for found in shop.model("x").explain(table))
    assert [next(iter(own.words)) for own in (kind, colour)] == ["tote", "red"]
    assert pitch.regions.max() > 0
    shop.explain("x", table, out=tmp_path / "why.html")
    assert "Roomy &lt;b&gt;red" in (tmp_path / "why.html").read_text()


def test_score_and_drift_read_the_text(shop, tmp_path):
    scored = shop.score("x", "../new.csv")
    assert scored["n_items"] == 120 and scored["accuracy_Kind"]["mean"] > 0.9
    with pytest.raises(UserError, match="used in training"):
        shop.score("x", "../products.csv")
    assert not shop.drift("x", "../new.csv")["reasons"]
    other = read("../new.csv").assign(Title=[f"chaise longue en bois no{n}" for n in range(120)])
    other.to_csv("../other.csv", index=False)
    assert shop.drift("x", "../other.csv")["reasons"]


def test_rows_of_another_table_are_labelled_and_trained_on():
    products(60).to_csv("products.csv", index=False)
    new = products(5, seed=1, start=1000).assign(Title=[f"crimson clog {n}" for n in "abcde"])
    new.assign(Colour="").to_csv("new.csv", index=False)
    write_params({}, METHODS)
    dsml(
        "add",
        "x",
        "products.csv",
        "--text",
        "Title",
        "--label",
        "Colour",
        "--drop",
        "Clip,Kind,Pitch",
    )
    build()
    Workspace().next("x", "new.csv", out="todo.csv")
    read("todo.csv").assign(Colour="Crimson").to_csv("todo.csv", index=False)
    dsml("import", "x", "todo.csv")
    build()
    assert Workspace().fill("x", "new.csv")["Colour_source"].tolist() == ["person"] * 5
    found = Workspace().model("x").predict(pd.DataFrame({"Title": ["a crimson clog"]}))
    assert found["Colour"].tolist() == ["Crimson"]
    assert json.loads(next(Path("labels").rglob("row.json")).read_text())["texts"]


def test_a_table_of_paths_is_predicted_like_the_paths():
    table = products(24)
    write_clips(Path("clips"), table)
    table[["Clip", "Pitch"]].to_csv("clips/labels.csv", index=False)
    write_params({}, METHODS)
    dsml("add", "x", "clips", "--label", "Pitch")
    build()
    listed, model = pd.DataFrame({"file": "clips/" + table["Clip"][:4]}), Workspace().model("x")
    listed.to_csv("list.csv", index=False)
    expected = model.predict(listed["file"])
    assert np.array_equal(expected["Pitch"], table["Pitch"][:4])
    assert model.predict(listed).equals(expected) and model.predict("list.csv").equals(expected)
    table[["sku", "Clip"]].to_csv("bare.csv", index=False)
    assert Workspace().fill("x", "bare.csv")["Pitch"].equals(table["Pitch"])
