"""How fast the command answers."""

import sys
from statistics import median

from benchmarks.measure import DSML, command, print_table


def run() -> None:
    commands = {"python -c pass": (sys.executable, "-c", "pass"), "dsml --help": (*DSML, "--help")}
    seconds = {
        name: median(command(*words).seconds for _ in range(7)) for name, words in commands.items()
    }
    rows = (
        [name, f"{s:.2f}", f"{s / seconds['python -c pass']:.1f}×"] for name, s in seconds.items()
    )
    print_table("Start-up, median of 7", ["", "Seconds", "Time"], rows)
