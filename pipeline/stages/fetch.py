"""Download or generate a source into data/raw/<source>."""

from pipeline.params.load import at_key, load_params
from pipeline.sources.fetch import fetch_source
from pipeline.utils.console import say
from pipeline.utils.files import write_json
from pipeline.workspace import layout


def run(name: str) -> None:
    source = load_params().sources[name]
    with at_key(f"sources.{name}"):
        digest = fetch_source(name, source, layout.RAW / name)
    write_json(layout.receipt(name), {"url": source.url, "digest": digest})
    if source.url and not source.digest:
        say(f"{name}: to pin these files, add `digest: {digest}` to the source.")
