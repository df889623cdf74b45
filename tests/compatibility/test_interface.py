"""A program written against a release keeps working: the interface only ever grows at its end."""

import json
from pathlib import Path

import pytest

from pipeline import load_dataset, load_model
from tests.compatibility.interface import describe_interface

RELEASE = Path(__file__).with_name("690d0f3")
THEN = json.loads((RELEASE / "interface.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def now():
    model, data = load_model(RELEASE / "models/mlknn.dsml"), load_dataset("d", RELEASE / "stored")
    return describe_interface(type(model), type(data))


@pytest.mark.parametrize("part", ["names", "params"])
def test_no_name_or_params_key_is_gone(now, part):
    assert set(THEN[part]) <= set(now[part])


def test_arguments_keep_their_place_and_default_and_new_ones_are_optional(now):
    for name, old in THEN["signatures"].items():
        new = now["signatures"][name]
        assert new[: len(old)] == old, name
        assert all(default is not None for _, _, default in new[len(old) :]), name


def test_commands_keep_their_flags_and_ask_for_nothing_more(now):
    for name, old in THEN["commands"].items():
        new, count = now["commands"][name], len(old["arguments"])
        assert set(old["flags"]) <= set(new["flags"]), name
        assert set(new["required"]) <= set(old["required"]), name
        assert new["arguments"][:count] == old["arguments"], name
        assert not any(new["arguments"][count:]), name
