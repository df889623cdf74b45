"""Running DVC from Python, also where the environment is not activated."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from pipeline.errors import UserError

DVC = (sys.executable, "-P", "-m", "dvc")


def repro(root: Path, targets: Sequence[str], progress: TextIO | None) -> None:
    """Run `dvc repro`, and pass its output on to `progress`."""
    # The stages call `dsml`, which pip put into one of these two folders.
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    path = [*(sysconfig.get_path("scripts", scheme) for scheme in schemes), *os.get_exec_path()]
    lines = []
    with subprocess.Popen(
        [*DVC, "repro", "--", *targets],
        cwd=root,
        env=os.environ | {"PATH": os.pathsep.join(path), "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if progress:
                progress.write(line)
    if process.returncode:
        last_stage = "".join(lines).rpartition("Running stage ")[2]
        raise UserError(f"`dvc repro` failed in {root}: {last_stage.strip()}")
