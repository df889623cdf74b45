"""For each stage, a small file of the settings and code that decide its result.

dvc.yaml cannot name an optional key, nor code inside an installed package. So each stage
depends on its plan file, and re-runs exactly when that changes.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipeline.code import PACKAGES, needed_files
from pipeline.features.extractors.registry import EXTRACTORS, implementing_modules, is_import_path
from pipeline.features.extractors.weights import SETTINGS_FILES, locate_weights
from pipeline.models.registry import import_paths
from pipeline.params.schema import Dataset, Params
from pipeline.utils.files import file_sha256, is_within, write_json
from pipeline.utils.imports import files_among, source_files
from pipeline.workspace import layout
from pipeline.workspace.validate import is_fetched

# These change no result. What the params modules decide is in the plan as settings.
_WITHOUT_EFFECT = (
    "pipeline.code",
    "pipeline.utils.console",
    "pipeline.errors",
    "pipeline.utils.parallel",
    "pipeline.params",
    "pipeline.utils.environment",
    "pipeline.workspace",
)


class Plan:
    def __init__(self, params: Params, folder: Path) -> None:
        self.params, self.folder = params, folder
        self._watched: dict[Path, str] = {}

    def write(self) -> None:
        params = self.params
        for name, source in params.sources.items():
            self._stage("fetch", name, source.model_dump(), own=[source.select])
        for name, dataset in params.datasets.items():
            self._extract(name, dataset)
            self._table(name, dataset)
            self._stage("audit", name, params.evaluation.model_dump())
            for method in params.methods:
                self._fitting("evaluate", f"{name}/{method}", params.method_settings(name, method))
            self._fitting("train", name, params.method_settings(name, dataset.train))
        for name, study in params.studies.items():
            self._fitting(
                "study", name, params.method_settings(name, study.method), **study.model_dump()
            )
        self._stage("report", "", params.model_dump(mode="json"))

    def _extract(self, name: str, dataset: Dataset) -> None:
        extractor = dataset.features.extractor
        is_own = is_import_path(extractor)
        settings = dataset.features.model_dump(exclude=None if is_own else {"device"})
        if dataset.is_table:
            extra: dict[str, Any] = {"not_features": sorted(set(dataset.labels.own_columns()))}
        else:
            extra = {"max_lost": dataset.max_lost}
        self._stage(
            "extract",
            name,
            settings | extra,
            modules=implementing_modules(extractor),
            own=[extractor] if is_own else [],
            files=files_among(settings) if is_own else _local_weights(settings),
        )

    def _table(self, name: str, dataset: Dataset) -> None:
        # DVC watches `path` itself; a label table elsewhere is watched from here.
        outside = [
            path for path in dataset.label_tables() if not is_within(path, Path(dataset.path))
        ]
        sources = {
            source: block.model_dump()
            for source, block in self.params.sources.items()
            if any(is_within(path, layout.RAW / source) for path in outside)
        }
        settings = dataset.model_dump(include={"labels", "max_lost"}) | {"sources": sources}
        files = [path for path in outside if not is_fetched(self.params, path)]
        self._stage("table", name, settings, own=[dataset.labels.reader], files=files)

    def _fitting(self, stage: str, name: str, method: dict[str, Any], /, **more: Any) -> None:
        paths = import_paths(method)
        ours = [path for path in paths if ":" in path and path.partition(".")[0] in PACKAGES]
        own = [path for path in paths if path not in ours and not path.startswith("sklearn.")]
        settings = {"estimator": method, "seed": self.params.evaluation.seed, **more}
        self._stage(
            stage, name, settings, modules=[path.partition(":")[0] for path in ours], own=own
        )

    def _stage(
        self,
        stage: str,
        name: str,
        settings: dict[str, Any],
        modules: Iterable[str] = (),
        own: Iterable[str | None] = (),
        files: Iterable[Path] = (),
    ) -> None:
        code = needed_files([f"pipeline.stages.{stage}", *modules], ignore=_WITHOUT_EFFECT)
        if stage == "report":
            code |= {
                file.name: file
                for file in sorted(code["pipeline.report.page"].parent.glob("assets/*"))
            }
        own_files = [file for path in own if path for file in source_files(path)]
        content = {
            "settings": settings,
            "code": {module: _text_sha256(file) for module, file in code.items()},
            "files": [self._watch(file) for file in (*files, *own_files)],
        }
        write_json((self.folder / stage / name).with_suffix(".json"), content)

    def _watch(self, file: Path) -> str:
        """Link the file into this stage's output, so that DVC plans again when it changes."""
        file = file.resolve()
        if file not in self._watched:
            link = self.folder / "watched" / str(len(self._watched)) / file.name
            link.parent.mkdir(parents=True)
            link.symlink_to(file)
            self._watched[file] = file_sha256(file)
        return self._watched[file]


def _text_sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _local_weights(settings: dict[str, Any]) -> list[Path]:
    source = str(settings.get("weights") or "")
    if not source and settings["extractor"] not in (*EXTRACTORS, "table"):
        source = settings["extractor"]
    if not source or not Path(source).expanduser().exists():
        return []
    weights = locate_weights(source, None)
    return [
        *weights.files,
        *(weights.folder / name for name in SETTINGS_FILES if weights.json(name)),
    ]
