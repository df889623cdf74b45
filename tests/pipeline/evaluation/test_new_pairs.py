from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import UserError, load_model
from pipeline.evaluation.new_pairs import draw_splits
from pipeline.formats.versions import read_document
from pipeline.params.schema import NewPairsStudy
from tests.support import blobs, prepare, run_stages, table_block, write_feature_table, write_params

KERNEL = {"estimators": ["kernel"]}


def test_a_draw_hides_whole_pairs_but_no_class_and_splits_no_group():
    codes, groups = blobs(600, sizes=(5, 3))[1], np.arange(600) // 10
    codes[::7, 1] = -1
    for train, test, is_new in draw_splits(codes, groups, NewPairsStudy(), 0):
        seen, hidden = ({tuple(pair) for pair in codes[rows]} for rows in (train, test[is_new]))
        assert len(seen) == 12 and hidden and not seen & hidden
        assert [set(column) for column in codes[train].T] == [set(range(5)), set(range(3))]
        assert not set(groups[train]) & set(groups[test]) and len(set(groups[test])) == 18
    with pytest.raises(UserError, match="cannot be hidden"):
        draw_splits(codes[:, [0, 0]], groups, NewPairsStudy(draws=1), 0)


def test_the_study_runs_every_method_and_the_report_draws_it(here):
    write_feature_table(Path("rows.csv"), n=300)
    methods = {"joint": KERNEL | {"new_pairs": 0.03}, "cooccurrence": {"variant": "paper"}}
    write_params({"rows": table_block()}, methods, studies={"rows": {"new_pairs": {"draws": 2}}})
    prepare("rows")
    run_stages("plan", "study rows", "evaluate rows joint", "evaluate rows cooccurrence", "report")
    study = read_document("results", Path("data/results/rows/study.json"))
    unseen = {entry["method"]: entry["unseen"] for entry in study["new_pairs"]}
    assert list(unseen) == [*methods, "joint, new_pairs: 0.1", "joint, new_pairs: 0.5"]
    assert unseen["cooccurrence"] == 0 and unseen["joint, new_pairs: 0.5"] > unseen["joint"] + 0.2
    assert study["model_reuse"] == study["adjustment"] == []
    assert "against accuracy on hidden pairs" in Path("reports/index.html").read_text()
    assert "cooccurrence" in Path(".dsml/plan/study/rows.json").read_text()


def test_predictions_mark_new_pairs_and_the_report_names_the_setting(here):
    write_feature_table(Path("all.csv"), n=300, noise=0.5)
    rows = pd.read_csv("all.csv")
    is_hidden = (rows["kind"] == "x") & (rows["side"] == "p")
    rows[~is_hidden].to_csv("rows.csv", index=False)
    for options, sentence in (({}, "{new_pairs: 0.1}} under"), ({"new_pairs": 0.3}, "in 30% of")):
        write_params({"rows": table_block()}, {"joint": KERNEL | options})
        prepare("rows")
        run_stages("evaluate rows joint", "train rows", "report")
        page = Path("reports/index.html").read_text()
        assert "1 of the 6 pairs have no item" in page and sentence in page
    found = load_model("data/models/rows.dsml").predict("all.csv")
    assert list(found)[-1] == "new_pair" and found["new_pair"][is_hidden].mean() > 0.5
    assert found["new_pair"].tolist() == ((found["a"] == "x") & (found["b"] == "p")).tolist()


def test_the_warning_about_a_class_in_one_group_comes_once(here, capsys):
    write_feature_table(Path("rows.csv"))
    rows = pd.read_csv("rows.csv")
    speakers = np.where(rows["side"] == "p", "only", "s" + (rows.index % 5).astype(str))
    rows.assign(who=speakers).to_csv("rows.csv", index=False)
    labels = {"a": "kind", "b": "side", "group": "who"}
    write_params({"rows": table_block(labels=labels)}, {"joint": KERNEL})
    prepare("rows")
    run_stages("evaluate rows joint")
    assert capsys.readouterr().err.count("cannot be told apart for 'p'") == 1
