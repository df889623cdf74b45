"""Fetching a source into the workspace, with a receipt that says what was fetched."""

import json

from pipeline.params.load import at_key
from pipeline.params.schema import Params
from pipeline.utils.files import is_within, json_sha256, write_json
from pipeline.workspace.layout import Layout


def fetch_with_receipt(paths: Layout, params: Params, name: str) -> str:
    """Return the digest of the files."""
    from pipeline.sources.fetch import fetch_source

    source = params.sources[name]
    with at_key(f"sources.{name}"):
        digest = fetch_source(source.mirror or name, source, paths.raw / name, paths.root)
    receipt = {"url": source.url, "digest": digest, "settings": json_sha256(source.model_dump())}
    write_json(paths.receipt(name), receipt)
    return digest


def fetch_tables_of_other_sources(paths: Layout, params: Params) -> None:
    """Fetch the label tables that come from another source than their data set's `path`.

    dvc.yaml cannot give one data set an extra dependency, so DVC might run the table stage before
    that fetch. With the tables in place before planning, the plan can hash and watch them.
    """
    for name, source in params.sources.items():
        folder, receipt = paths.raw / name, paths.receipt(name)
        is_needed = any(
            is_within(table, folder) and not is_within(table, dataset.location)
            for dataset in params.datasets.values()
            for table in (*dataset.label_tables(), *dataset.view_tables())
        )
        fetched = json.loads(receipt.read_bytes()) if receipt.exists() and folder.exists() else {}
        if is_needed and fetched.get("settings") != json_sha256(source.model_dump()):
            fetch_with_receipt(paths, params, name)
