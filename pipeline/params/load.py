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
        raise UserError(f"params.yaml is not valid YAML. Correct this:\n{error}") from None
    datasets = data.get("datasets") if isinstance(data, dict) else None
    for name, block in datasets.items() if isinstance(datasets, dict) else ():
        typed = as_typed["datasets"].get(name, {})
        for key in ("labels", "path"):
            if isinstance(block, dict) and key in block and key in typed:
                block[key] = _as_typed(block[key], typed[key])
    return parse_block(Params, data, "params.yaml")


def load_params() -> Params:
    return parse_params(read_params_text())


def _as_typed(parsed: Any, typed: Any) -> Any:
    """Give scalars their spelling back, so that the label 01 does not become 1."""
    if isinstance(parsed, dict):
        if "<<" in typed or len(parsed) != len(typed):
            return {key: _as_typed(value, typed.get(key, value)) for key, value in parsed.items()}
        return {
            key: _as_typed(value, typed[key])
            for key, value in zip(typed, parsed.values(), strict=True)
        }
    return None if parsed is None else typed


@contextmanager
def at_key(place: str) -> Iterator[None]:
    """Say which block of params.yaml an error belongs to."""
    try:
        yield
    except UserError as error:
        raise UserError(f"params.yaml: {place}: {error}") from error
