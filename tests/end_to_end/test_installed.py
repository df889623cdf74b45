"""The package as users install it, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from tests.parts import write_recordings
from tests.support import REPOSITORY, metrics, repro, shell, write_clips, write_params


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


@contextmanager
def running(workspace, env, *words):
    """Yield the address of a server."""
    with subprocess.Popen(
        ["dsml", *words], cwd=workspace, env=env, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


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
        flags = (
            "--no-deps",
            "--no-build-isolation",
            "--no-index",
            "--force-reinstall",
            "--no-compile",
        )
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
    shell("dsml", "init", workspace, "--empty", env=env, cwd=tmp_path)
    write_params({}, {"joint": {"estimators": ["kernel"]}}, workspace)
    clips = write_clips(tmp_path / "clips", name="{pitch}/{voice}/{take}.wav")
    shell("dsml", "add", "voices", clips, env=env, cwd=workspace)
    write_recordings(tmp_path / "marked", 4).to_csv(tmp_path / "marked/ranges.csv", index=False)
    shell("dsml", "add", "calls", tmp_path / "marked", "--complete", env=env, cwd=workspace)
    assert "train@voices" in repro(workspace, env)
    assert (workspace / ".dsml/code/pipeline").resolve().is_relative_to(environment.resolve())
    assert metrics("voices", "joint", workspace)["accuracy_b"]["mean"] > 0.7

    with running(workspace, env, "label", "voices", "--no-browser") as address:
        assert "One by one" in requests.get(address).text
    shell("dsml", "export-model", "voices", "--out", "voices.onnx", env=env, cwd=workspace)
    with running(workspace, env, "serve", "voices.onnx", "--port", "0") as address:
        upload = {"files": (clips / "low/noisy/0.wav").read_bytes()}
        (answer,) = requests.post(f"{address}predict", files=upload).json()
        assert (answer["a"], answer["b"]) == ("low", "noisy") and requests.get(address).ok

    Path(workspace, "gaps.csv").write_text(f"file_name,a,b\n{clips}/low/noisy/0.wav,low,\n")
    shell("dsml", "fill", "voices", "gaps.csv", "--out", "filled.csv", env=env, cwd=workspace)
    assert ",low,noisy," in Path(workspace, "filled.csv").read_text()
    shell("dsml", "scan", "calls", "../marked/0.wav", "--out", "events.csv", env=env, cwd=workspace)
    assert Path(workspace, "events.csv").read_text().count("robin") >= 3

    if package is as_wheel:  # pip makes a wheel of a git URL too, so once is enough
        with Path(source, "pipeline/report/published.py").open("a") as file:
            file.write("EDITED = True\n")
        install()
        assert repro(workspace, env) == {"link", "plan", "report"}
