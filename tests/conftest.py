import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from pipeline.cli.console import printing

# Parallel test workers take a core each. More threads than cores make linear algebra far slower.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")})

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        patch.setenv("DSML_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("dvc")))
        patch.setenv("DVC_NO_ANALYTICS", "1")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
        # Without cached bytecode, each stage that a test starts would compile the package again.
        for name in ("DSML_SCHEDULER", "DSML_DEBUG", "DSML_JOBS", "PYTHONDONTWRITEBYTECODE"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder, with a feature cache of its own beside it."""
    folder = tmp_path / "here"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DSML_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    return folder


@pytest.fixture
def printed(capsys):
    """Like capsys, with the library's logs and warnings shown as the command line shows them."""
    with printing():
        yield capsys
