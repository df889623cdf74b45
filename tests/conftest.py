import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from pipeline.cli.console import printing

# Parallel test workers take a core each. More threads than cores make linear algebra far slower.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")})

BROWSER_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking "
    "disable-component-update disable-sync disable-dev-shm-usage window-size=1300,900"
)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure():
    # As in the `dsml` command: searching torch's and scikit-learn's objects for garbage is slow.
    gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    """The slow files come first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("end_to_end", "real_data"))


def pytest_collection_finish():
    gc.freeze()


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


@pytest.fixture(scope="session")
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in BROWSER_FLAGS.split():
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox refuses to run as root.
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


@pytest.fixture
def page(chromium):
    from tests.labelling import Page

    chromium.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    chromium.get_log("browser")
    yield Page(chromium)
    errors = [entry for entry in chromium.get_log("browser") if entry["source"] != "network"]
    chromium.get("about:blank")
    assert errors == []
