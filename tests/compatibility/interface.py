"""The public interface of whichever dsml is imported, as data that can be stored and compared."""

import inspect

import typer.main
from pydantic import BaseModel

import dsml
import pipeline
from pipeline.cli import app
from pipeline.params.schema import Params


def describe_interface(*returned_classes):
    """`returned_classes` are those that public functions return but no `__all__` lists."""
    public = {name: getattr(home, name) for home in (dsml, pipeline) for name in home.__all__}
    public |= {kind.__name__: kind for kind in returned_classes}
    return {
        "names": sorted(public),
        "signatures": dict(_signatures(public, returned_classes)),
        "commands": dict(_commands(typer.main.get_command(app), "dsml")),
        "params": sorted(set(_params_keys(Params, ""))),
    }


def _is_ours(function):
    return getattr(function, "__module__", "").partition(".")[0] in ("dsml", "pipeline")


def _signatures(public, returned_classes):
    for name, value in public.items():
        if inspect.isfunction(value):
            yield name, _arguments(value)
        elif inspect.isclass(value):
            if _is_ours(value.__init__) and value not in returned_classes:
                yield name, _arguments(value)
            for member, method in inspect.getmembers(value):
                getter = getattr(method, "fget", None) or getattr(method, "func", None)
                if not member.startswith("_") and _is_ours(getter or method):
                    yield f"{name}.{member}", [] if getter else _arguments(method)


def _arguments(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def _commands(command, name):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    flags = [flag for p in command.params if p not in arguments for flag in p.opts]
    required = [p.opts[0] for p in command.params if p.required and p not in arguments]
    yield name, {"arguments": [p.required for p in arguments], "flags": flags, "required": required}
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {word}")


def _params_keys(annotation, prefix):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        for key, field in annotation.model_fields.items():
            yield prefix + key
            yield from _params_keys(field.annotation, f"{prefix}{key}.")
    else:
        for inner in getattr(annotation, "__args__", ()):
            yield from _params_keys(inner, prefix)
