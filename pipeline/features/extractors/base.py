"""The interface of an extractor."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pipeline.params.base import StrictModel, parse_block
from pipeline.utils.files import json_sha256
from pipeline.utils.parallel import Locally


@dataclass
class Prepared:
    """A decoded file. `facts` are cached with its features, for warnings about the whole set."""

    data: Any
    facts: dict[str, Any]


class Extractor:
    """Turns files into rows. Constructing one is cheap: networks load on first use."""

    Options: ClassVar[type[StrictModel]] = StrictModel
    # Raise this when the numbers change; saved models refuse features of another version.
    version: ClassVar[int] = 1
    suffixes: tuple[str, ...]
    runs_in: Locally = "processes"

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.name = name
        self.options: Any = parse_block(self.Options, options, "")

    def preprocessing(self) -> dict[str, Any]:
        """The settings that change the numbers."""
        return self.options.model_dump()

    def identity(self) -> dict[str, Any]:
        """Everything that decides the numbers, and nothing else."""
        return {"kind": type(self).__name__, "version": self.version, **self.preprocessing()}

    def changes_since(self, identity: dict[str, Any]) -> list[str]:
        """The keys in which a stored identity differs."""
        now = self.identity()
        return [key for key in identity if json_sha256(now.get(key)) != json_sha256(identity[key])]

    def settings(self) -> dict[str, Any]:
        """A `features` block that rebuilds this extractor from any folder."""
        return {"extractor": self.name, **self.options.model_dump()}

    def weights(self) -> dict[str, Any] | None:
        """Where the weights came from."""
        return None

    def columns(self, width: int) -> list[str]:
        return [f"feature_{index}" for index in range(width)]

    def shard_size(self) -> int:
        """Files per task: the unit of progress, and the most work that a kill can lose."""
        return 64

    def prepare(self, path: Path) -> Prepared:
        """Decode one file, or raise UnusableFileError."""
        raise NotImplementedError

    def compute(self, inputs: list[Any]) -> np.ndarray:
        """Return a row per input. An extractor without batches does its work in `prepare`."""
        return np.stack(inputs)

    def finish(self) -> None:
        """Undo what `compute` changed in the process."""
