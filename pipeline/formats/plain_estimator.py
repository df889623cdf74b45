"""dsml's own estimators as JSON and arrays. Reading these is much quicker than importing skops."""

from pkgutil import resolve_name
from typing import Any

import numpy as np


class NotPlainError(Exception):
    """The estimator holds an object that is neither dsml's own nor plain data."""


def to_plain(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return `value` as JSON data. Its arrays are added to `arrays`, and referred to by name."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (list, tuple):
        return {kind.__name__: [to_plain(item, arrays) for item in value]}
    if kind is dict:
        return {"dict": [[to_plain(k, arrays), to_plain(v, arrays)] for k, v in value.items()]}
    if kind is np.ndarray and value.dtype == object and value.ndim == 1:
        return {"objects": [to_plain(item, arrays) for item in value]}
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype != object:
        arrays[name := f"estimator_{len(arrays)}"] = np.asarray(value)
        return {"array" if kind is np.ndarray else "scalar": name}
    if kind.__module__.startswith("dsml."):
        state = to_plain(value.__getstate__() or {}, arrays)
        return {"instance": [f"{kind.__module__}:{kind.__qualname__}", state]}
    raise NotPlainError


def from_plain(data: Any, arrays: dict[str, np.ndarray]) -> Any:
    if not isinstance(data, dict):
        return data
    ((tag, content),) = data.items()
    if tag in ("array", "scalar"):
        return arrays[content] if tag == "array" else arrays[content][()]
    if tag == "instance":
        return _restore(content[0], from_plain(content[1], arrays))
    if tag == "dict":
        return {from_plain(k, arrays): from_plain(v, arrays) for k, v in content}
    items = [from_plain(item, arrays) for item in content]
    return (
        np.fromiter(items, object)
        if tag == "objects"
        else {"list": list, "tuple": tuple}[tag](items)
    )


def _restore(import_path: str, state: dict[str, Any]) -> Any:
    """Only a class that is defined in dsml is built, so a file cannot run other code."""
    kind = resolve_name(import_path) if import_path.startswith("dsml.") else None
    if not isinstance(kind, type) or f"{kind.__module__}:{kind.__qualname__}" != import_path:
        raise ValueError(f"{import_path} is no class of dsml.")
    instance: Any = object.__new__(kind)
    if hasattr(instance, "__setstate__"):
        instance.__setstate__(state)
    else:
        vars(instance).update(state)
    return instance
