"""An exported model at work. Nothing here may import torch, DVC, scikit-learn or SciPy."""

import json
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.errors import UnusableFileError, UserError
from pipeline.formats.versions import checked
from pipeline.inference.features import FromFiles, FromTables, Inputs
from pipeline.inference.onnx.session import start_session
from pipeline.inference.predictor import Answers, Predictor
from pipeline.models.acceptance import AcceptanceCurve
from pipeline.models.fitted import best_pairs
from pipeline.readers.media import AUDIO_SUFFIXES, IMAGE_SUFFIXES

ROWS_PER_RUN = 512


class OnnxModel(Predictor):
    """What `load_model` returns for an .onnx file."""

    def __init__(
        self,
        path: Path,
        trust: Collection[str],
        options: dict[str, Any],
        session: Future[Any] | None = None,
    ) -> None:
        if trust:
            raise UserError(f"{path} runs no code of yours. Leave out --trust.")
        self._session = (session or start_session(path)).result()
        stored = self._session.get_modelmeta().custom_metadata_map
        own = checked("onnx", path, stored.get("dsml", ""))
        meta = {key: json.loads(text) for key, text in stored.items()}
        meta |= {"features": own["views"][0]["settings"], "views": own["views"]}
        meta |= {"dtype": "float32", "pairs": None}
        if meta["input"] != "features" and any("." not in key for key in options):
            raise UserError(f"{path} holds its extractor, which has no options. Leave them out.")
        features = (
            FromTables(path, meta, (), options, Path(), False)
            if meta["input"] == "features"
            else FromMedia(path, meta, (), options, Path(), False, session=self._session)
        )
        arrays: Any = {
            key: values and np.array(values) for key, values in (own["curve"] or {}).items()
        }
        curve = AcceptanceCurve(**arrays) if arrays else None
        classes = [meta["classes_a"], meta["classes_b"]]
        super().__init__(features, classes, curve, np.array(own["allowed"]), np.array(own["seen"]))
        self._has_novelty = own["has_novelty"]

    def _answers(self, X: Any) -> Answers:
        if isinstance(self._features, FromMedia):
            raise UserError(f"{self.path} takes files. For rows, export it with --features-only.")
        X = self._features.of_rows(X)
        blocks = (X[start : start + ROWS_PER_RUN] for start in range(0, len(X), ROWS_PER_RUN))
        return self._unpacked(np.vstack([_run(self._session, features=rows) for rows in blocks]))

    def _answers_for(self, inputs: Inputs) -> Answers:
        if not isinstance(self._features, FromMedia):
            return self._answers(inputs.X)
        return self._unpacked(inputs.X if len(inputs.X) else np.ones((1, self._allowed.size + 1)))

    def _unpacked(self, outputs: np.ndarray) -> Answers:
        grid = outputs[:, :-1].astype(float).reshape(-1, *self._allowed.shape)
        return Answers(
            [(grid, best_pairs(grid))], outputs[:, -1] > 0 if self._has_novelty else None
        )


@dataclass
class FromMedia(FromFiles):
    """The graph keeps its features to itself, so a file's row holds the graph's outputs."""

    session: Any = None

    @property
    def suffixes(self) -> tuple[str, ...]:
        return IMAGE_SUFFIXES if self.meta["input"] == "image" else AUDIO_SUFFIXES

    def of_files(
        self, files: dict[str, Path], table: Path | None
    ) -> tuple[np.ndarray, dict[str, str]]:
        numbers = [number for number, block in enumerate(self.blocks) if block["columns"]]
        extras = [self._extra_columns(number, list(files), table) for number in numbers]
        rows, skipped = [], {}
        for id_, file in files.items():
            try:
                if not file.is_file():
                    raise UnusableFileError("cannot be opened: no such file")
                if any(id_ not in extra for extra in extras):
                    raise UnusableFileError(f"no row in {table}")
                rows.append(self.run(file, [value for extra in extras for value in extra[id_]]))
            except UnusableFileError as error:
                skipped[id_] = str(error)
        return np.array(rows), skipped

    def run(self, file: Path, extra_columns: Any) -> np.ndarray:
        feed = {"features": np.array([extra_columns], np.float32)} if len(extra_columns) else {}
        if self.meta["input"] == "image":
            from pipeline.readers.images import read_image

            return _run(
                self.session, image=np.asarray(read_image(file, self.meta["side"])), **feed
            )[0]
        from pipeline.readers.audio import read_audio

        clip = read_audio(file, self.meta["max_seconds"], self.meta["sample_rate"])
        return _run(self.session, samples=clip.samples.astype(np.float32), **feed)[0]


def _run(session: Any, **feed: Any) -> np.ndarray:
    """Return, for each row, the probability of each pair and then whether it is unfamiliar."""
    grid, unfamiliar = session.run(["pair_probabilities", "unfamiliar"], feed)
    return np.column_stack([grid.reshape(len(grid), -1), unfamiliar])
