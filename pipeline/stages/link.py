"""Renew the links through which DVC watches the installed code and the user's own files."""

from pipeline.workspace.links import discard_plan_if_links_broke, link_code


def run() -> None:
    link_code()
    discard_plan_if_links_broke()
