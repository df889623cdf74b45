"""Point the workspace at the installed code."""

from pipeline.workspace.links import link_code


def run() -> None:
    link_code()
