"""Renew the links through which DVC watches the installed code and the user's own files."""

from pipeline.workspace.folder import WorkspaceFolder
from pipeline.workspace.links import discard_plan_if_links_broke, link_code


def run(workspace: WorkspaceFolder) -> None:
    link_code(workspace.paths)
    discard_plan_if_links_broke(workspace.paths)
