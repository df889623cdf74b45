"""Reading params.yaml."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from pipeline.errors import UserError
from pipeline.params.base import parse_block
from pipeline.params.schema import Params

PARAMS_FILE = Path("params.yaml")


def in_workspace() -> bool:
    """A saved model may be used in another project, whose params.yaml is not ours.

    The file is not parsed, so that ours is recognised, and its fault reported, when it is broken.
    """
    return (
        PARAMS_FILE.exists()
        and b"datasets" in (text := PARAMS_FILE.read_bytes())
        and b"extractor" in text
    )


def read_params_text() -> str:
    try:
        return PARAMS_FILE.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise UserError(
            f"There is no params.yaml in {Path.cwd()}. Go to a workspace, or make one with "
            "`dsml init DIR`."
        ) from None
    except UnicodeDecodeError:
        raise UserError("params.yaml is not UTF-8 text. Save it as UTF-8.") from None


def parse_params(text: str) -> Params:
    try:
        data, as_typed = (YAML(typ=kind, pure=True).load(text) for kind in ("safe", "base"))
    except YAMLError as error:
        details = str(error).replace('"<unicode string>"', "params.yaml")
        raise UserError(
            f"params.yaml is not valid YAML, at or just before this place:\n{details}"
        ) from None
    return parse_block(Params, _respell(data, as_typed), "params.yaml")


def load_params() -> Params:
    return parse_params(read_params_text())


def _respell(parsed: Any, typed: Any, is_text: bool = False) -> Any:
    """Give labels and paths their spelling back, so that the label 01 does not become 1."""
    if not isinstance(parsed, dict) or not isinstance(typed, dict):
        return typed if is_text and parsed is not None else parsed
    # With a YAML merge the two do not line up, and what was merged in stays as parsed.
    aligned = "<<" not in typed and len(parsed) == len(typed)
    is_dataset, respelt = {"path", "labels"} <= parsed.keys(), {}
    for key, typed_key in zip(parsed, typed if aligned else parsed, strict=True):
        holds_text = (
            is_text or key == "forbidden_pairs" or (is_dataset and key in ("labels", "path"))
        )
        value = _respell(parsed[key], typed.get(typed_key, parsed[key]), holds_text)
        respelt[typed_key if is_text else key] = value
    return respelt


@contextmanager
def at_key(place: str) -> Iterator[None]:
    """Say which block of params.yaml an error belongs to."""
    try:
        yield
    except UserError as error:
        raise UserError(f"params.yaml: {place}: {error}") from error
