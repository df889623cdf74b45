"""A user's own extractor: a function from a file's path to a vector, or a class of such."""

import inspect
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict

from pipeline.errors import UnusableFileError, UserError
from pipeline.features.extractors.base import Extractor, Prepared
from pipeline.params.base import StrictModel
from pipeline.readers.media import AUDIO_SUFFIXES, IMAGE_SUFFIXES
from pipeline.utils.files import file_sha256
from pipeline.utils.imports import call_user_code, files_among, load_object, source_files


class OwnExtractor(Extractor):
    class Options(StrictModel):
        """The other keys are passed to the function, or to the class's constructor."""

        model_config = ConfigDict(extra="allow")

        suffixes: tuple[str, ...] = IMAGE_SUFFIXES + AUDIO_SUFFIXES

    # The user's code may not be safe in threads, nor cheap to start in processes.
    runs_in = "serial"

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        super().__init__(name, options)
        self.suffixes = tuple(suffix.lower() for suffix in self.options.suffixes)
        target = load_object(name)
        try:
            inspect.signature(target).bind(
                *([] if inspect.isclass(target) else [Path()]), **self.preprocessing()
            )
        except (TypeError, ValueError) as error:
            raise UserError(
                f"{name} cannot be called with a path and these options: {error}."
            ) from None

    def preprocessing(self) -> dict[str, Any]:
        return dict(self.options.model_extra)

    def identity(self) -> dict[str, Any]:
        files = [*source_files(self.name), *files_among(self.preprocessing())]
        return super().identity() | {
            "import_path": self.name,
            "source": list(map(file_sha256, files)),
        }

    def changes_since(self, identity: dict[str, Any]) -> list[str]:
        changes = super().changes_since(identity)
        # A model of format 1 may list only some of the source files.
        if "source" in changes and set(identity["source"]) <= set(self.identity()["source"]):
            changes.remove("source")
        return changes

    def shard_size(self) -> int:
        return 8

    @cached_property
    def _function(self) -> Any:
        target = load_object(self.name)
        if inspect.isclass(target):
            return call_user_code(self.name, **self.preprocessing())
        return partial(target, **self.preprocessing())

    def prepare(self, path: Path) -> Prepared:
        function = self._function
        try:
            row = np.asarray(function(path), dtype=np.float64).ravel()
        except Exception as error:
            raise UnusableFileError(
                f"{self.name} raised {type(error).__name__}: {error}"
            ) from error
        return Prepared(row, {})

    def compute(self, inputs: list[Any]) -> np.ndarray:
        if len(widths := {len(row) for row in inputs}) > 1 or 0 in widths:
            raise UserError(
                f"{self.name} gave {sorted(widths)} values. Give the same number for every file."
            )
        return np.stack(inputs)
