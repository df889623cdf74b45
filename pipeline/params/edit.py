"""Adding to params.yaml while keeping its comments and layout."""

from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap


def _round_trip() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def to_yaml(value: Any) -> str:
    text = StringIO()
    _round_trip().dump(value, text)
    return text.getvalue()


def with_entry(text: str, section: str, name: str, block: dict[str, Any]) -> str:
    """Return the YAML `text` with `block` as the first entry of `section`."""
    document = _round_trip().load(text)
    entries: CommentedMap = document[section]
    if not entries:
        entries.fa.set_block_style()
    # ruamel attaches the comment above the next section to this section's last entry, so an
    # entry added at the end would appear below that comment.
    entries.insert(0, name, block)
    return to_yaml(document)


def with_value(text: str, keys: tuple[str, ...], value: Any) -> str:
    """Return the YAML `text` with `value` in place of what the path `keys` leads to."""
    block = document = _round_trip().load(text)
    for key in keys[:-1]:
        block = block[key]
    block[keys[-1]] = value
    return to_yaml(document)
