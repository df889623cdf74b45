"""Strict blocks of settings, with errors that give the place and the nearest valid key."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from pipeline.errors import UserError, suggestion


class StrictModel(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_default=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config["extra"] == "forbid":
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in keys:
                    raise ValueError(f"unknown key {key!r}. {suggestion(str(key), keys)}")
        return {} if data is None else data


AnyBlock = TypeVar("AnyBlock", bound=StrictModel)


def parse_block(kind: type[AnyBlock], data: Any, place: str) -> AnyBlock:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise UserError("\n".join(_describe(item, place) for item in error.errors())) from None


def _describe(problem: Any, place: str) -> str:
    keys = ".".join(str(key) for key in problem["loc"] if key != "[key]")
    if problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        cause = "this key is required."
    elif problem["type"] in ("model_type", "dict_type"):
        cause = f"expected a block of keys, or {{}} for none, but found {problem['input']!r}."
    else:
        cause = f"{problem['msg']}, but it is {problem['input']!r}."
    return ": ".join(filter(None, (place, keys, cause)))
