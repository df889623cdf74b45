"""The package as users install it, outside the checkout."""

import os
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import REPOSITORY, clips_block, metrics, repro, shell, write_params


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for package in ("dsml", "pipeline"):
        shutil.copytree(
            REPOSITORY / package, copy / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, copy)
    return copy


def as_wheel(source):
    shell(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
    return next(source.glob("dist/*.whl"))


def as_git_url(source):
    for command in (["init"], ["add", "."], ["commit", "-m", "Release"]):
        shell("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_copy_runs_and_an_upgrade_reruns_what_it_changes(package, source, tmp_path):
    environment, workspace = tmp_path / "environment", tmp_path / "workspace"
    venv.create(environment, symlinks=True)
    # The dependencies are borrowed: several gigabytes, and not what is tested here.
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    env = os.environ | {"PATH": f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def install():
        flags = ("--no-deps", "--no-build-isolation", "--no-index", "--force-reinstall")
        shell(
            environment / "bin/python",
            "-m",
            "pip",
            "install",
            *flags,
            package(source),
            cwd=tmp_path,
        )

    install()
    shell("dsml", "init", workspace, env=env, cwd=tmp_path)
    sources = {"voices": {"generate": "voices", "per_pair": 6}}
    block = clips_block("data/raw/voices", train="independent", scaling="standard")
    write_params({"voices": block}, folder=workspace, sources=sources)
    assert "fetch@voices" in repro(workspace, env)
    assert (workspace / ".dsml/code/pipeline").resolve().is_relative_to(environment.resolve())
    assert metrics("voices", "independent", workspace)["accuracy_b"]["mean"] > 0.7

    with Path(source, "pipeline/report/published.py").open("a") as file:
        file.write("EDITED = True\n")
    install()
    assert repro(workspace, env) == {"link", "plan", "report"}
