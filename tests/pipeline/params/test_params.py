import re
from pathlib import Path

import pytest

from pipeline.commands.options import parse_options
from pipeline.errors import UserError
from pipeline.models.registry import make_estimator, scaling_of
from pipeline.workspace.create import COPIED, TEMPLATE
from tests.support import (
    REPOSITORY,
    clips_block,
    dsml,
    load_params,
    run_stages,
    shell,
    snapshot,
    write_clips,
    write_params,
)

VALID = """
sources: {}
datasets:
  voices:
    path: clips
    features: {extractor: acoustic19}
    labels: {pattern: "{pitch}_{voice}_*.wav", a: pitch, b: voice}
methods:
  dsml: {n_rounds: 10}
evaluation: {folds: 5, seed: 0}
"""


@pytest.fixture(autouse=True)
def clips(here):
    return write_clips(here / "clips", per_pair=2)


def test_check_shows_classes_without_extracting(capsys):
    Path("params.yaml").write_text(VALID)
    dsml("check")
    shown = capsys.readouterr()
    assert "pitch, 2 classes: high (4), low (4)" in shown.out
    assert "fewer items than the 5 folds" in shown.err
    assert not Path("data").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("evaluation", "evalution", "unknown key 'evalution'. Did you mean 'evaluation'"),
        (
            "pattern",
            "patern",
            "datasets.voices.labels: unknown key 'patern'. Did you mean 'pattern'",
        ),
        ("acoustic19", "acoustic", "datasets.voices.features: .*Did you mean 'acoustic19'"),
        ("acoustic19", "acoustic19, samplerate: 1", "features: .*Did you mean 'sample_rate'"),
        ("acoustic19", "logmel, max_seconds: .inf", "max_seconds: .*finite"),
        ("dsml:", "dmsl:", "methods.dmsl: .*Did you mean 'dsml'"),
        ("n_rounds: 10", "rounds: 10", "methods.dsml: .*Did you mean 'n_rounds'"),
        ("n_rounds: 10", "n_rounds: 0", "methods.dsml: n_rounds == 0, must be >= 1"),
        ("n_rounds: 10", "estimator: svm", "Did you mean 'svc'"),
        ("n_rounds: 10", "estimator: {name: svc, C: -1}", "'C' parameter"),
        ("n_rounds: 10", "estimator: absent.Model", "Cannot import 'absent.Model'"),
        ("a: pitch", "a: pich", "Did you mean 'pitch'"),
        ("a: pitch", "a: voice", "a and b are both"),
        ("folds: 5", "folds: 1", "evaluation.folds: .* 2, but it is 1"),
        ("path: clips", "path: clip", "datasets.voices.path: clip does not exist"),
        ("path: clips", "path: .", "Keep the workspace outside it"),
        ("path: clips", "path: data/features/mine", "where DVC deletes files"),
        ("path: clips", "path: clips\n    methods: {dsm: {}}", "Did you mean 'dsml'"),
        ("sources: {}", "studies: {voice: {}}", "studies: .*Did you mean 'voices'"),
        ("sources: {}", "sources:", "sources: expected a block"),
        ("sources: {}", "sources: [", "not valid YAML"),
        *(
            ("voices:", f"{name}:", f"'{name}' cannot be a name.*Start with a letter")
            for name in ("2018", "b.v2", "my set")
        ),
    ],
)
def test_a_mistake_is_located_and_explained(old, new, message):
    Path("params.yaml").write_text(VALID.replace(old, new))
    with pytest.raises(UserError, match=f"params.yaml.*{message}"):
        dsml("check")


def test_the_command_prints_errors_without_a_traceback():
    assert shell("dsml", "check", fails=True).startswith("error: There is no params.yaml")


def test_a_source_never_replaces_a_folder_that_it_did_not_fetch(here):
    before = snapshot(write_clips(here / "data/raw/mine", per_pair=1))
    write_params({}, sources={"mine": {"generate": "voices"}})
    with pytest.raises(UserError, match="fetching would delete it"):
        run_stages("plan")
    assert snapshot(here / "data/raw/mine") == before


def test_a_data_set_overrides_its_methods():
    methods = {
        "dsml": {"n_rounds": 3, "scaling": "minmax"},
        "twice": {"method": "dsml", "estimator": {"name": "svc", "C": 3}},
    }
    special = clips_block(
        scaling="standard", methods={"dsml": {"n_rounds": 5}, "twice": {"scaling": "none"}}
    )
    write_params({"plain": clips_block(), "special": special}, methods)
    settings = {
        (d, m): load_params().method_settings(d, m) for d in ("plain", "special") for m in methods
    }
    assert [scaling_of(s) for s in settings.values()] == ["minmax", "none", "standard", "none"]
    assert [make_estimator(s, 0).n_rounds for s in settings.values()] == [3, 10, 5, 10]
    twice = make_estimator(settings["plain", "twice"], 7)
    assert (twice.estimator.C, twice.random_state) == (3, 7)


@pytest.mark.parametrize("workspace", [REPOSITORY, REPOSITORY / "paper"])
def test_our_workspaces_have_the_templates_stages(workspace):
    for template, name in COPIED.items():
        assert (workspace / name).read_text() == (TEMPLATE / template).read_text()


def test_start_up_imports_nothing_heavy():
    for module, heavy in (("dsml", "torch pipeline"), ("pipeline.cli", "torch numpy sklearn")):
        loaded = shell("python", "-c", f"import sys, {module}; print(*sys.modules)").split()
        assert not set(heavy.split()) & set(loaded)


def test_forbidden_pairs_are_taken_as_typed():
    Path("params.yaml").write_text(
        VALID.replace("dsml: {n_rounds: 10}", "joint: {forbidden_pairs: [[01, true]]}")
    )
    assert load_params().method_settings("voices", "joint")["forbidden_pairs"] == [["01", "true"]]


def test_init_leaves_an_existing_report_alone(here):
    write_clips(here / "reports", per_pair=1)
    with pytest.raises(UserError, match="reports has files"):
        dsml("init", ".")


def test_own_code_and_its_files_are_part_of_the_plan():
    Path("planned_helper.py").write_text("def size(path):\n    return [path.stat().st_size]\n")
    Path("planned.py").write_text(
        "import planned_helper\n\ndef f(path, weights):\n    return planned_helper.size(path)\n"
    )
    Path("w.txt").write_text("1")
    write_params({"voices": clips_block(features={"extractor": "planned:f", "weights": "w.txt"})})
    plans = set()
    for edited in ("w.txt", "planned_helper.py", "planned.py"):
        Path(edited).write_text(Path(edited).read_text() + "\n")
        run_stages("plan")
        plans.add(Path(".dsml/plan/extract/voices.json").read_text())
    assert len(plans) == 3


def test_a_linked_subfolder_is_read_with_a_warning(here, clips, capsys):
    (clips / "more").symlink_to(write_clips(here / "elsewhere", per_pair=1))
    write_params({"voices": clips_block()})
    run_stages("extract voices")
    assert re.search(r"(?s)DVC does not see.*12 × 19", capsys.readouterr().err)


def test_the_seed_reaches_a_learner_inside_a_wrapper_from_elsewhere():
    block = {"method": "sklearn.multioutput:MultiOutputClassifier", "estimator": "extra_trees"}
    assert make_estimator(block, 7).estimator.random_state == 7


def test_options_that_hold_text_stay_as_typed():
    typed = ["delimiter=|", "sheet=01", "id=#", "revision=1234", "encoding=null", "bands=12"]
    assert list(parse_options(typed).values()) == ["|", "01", "#", "1234", None, 12]
    assert parse_options([r'delimiter="\t"']) == {"delimiter": "\t"}
