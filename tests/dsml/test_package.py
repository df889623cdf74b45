"""The public names, and the checks of their arguments."""

import subprocess
import sys

import numpy as np
import pytest

import dsml
from dsml.base import check_count, check_number
from tests.support import REPOSITORY


def test_only_the_modules_in_use_are_imported():
    program = """
import sys, dsml
dsml.accuracy_all, dsml.labels.one_hot
assert "sklearn" not in sys.modules and "scipy" not in sys.modules
dsml.MLKNN
assert "dsml.boosting" not in sys.modules and "dsml.joint" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=REPOSITORY, check=True)


def test_every_public_name_resolves():
    assert set(dsml.__all__) <= set(dir(dsml))
    assert all(getattr(dsml, name) for name in dsml.__all__)
    assert not hasattr(dsml, "no_such_name")


@pytest.mark.parametrize("value", [0, -1, True, "3", None, [1], np.nan, np.inf])
def test_a_bad_number_raises_value_error_with_its_name(value):
    with pytest.raises(ValueError, match="size"):
        check_count("size", value)
    with pytest.raises(ValueError, match="size"):
        check_number("size", value, above=0)


def test_limits_and_types():
    check_count("size", np.int64(1))
    check_number("size", np.float32(1), least=1, most=1)
    with pytest.raises(ValueError, match="size"):
        check_count("size", 1.5)
    with pytest.raises(ValueError, match="size"):
        check_number("size", 1.5, most=1)
