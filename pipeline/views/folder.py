"""One feature folder from several views of the same files."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from pipeline.errors import check_loss
from pipeline.features.folder import extract_to_folder, layer_ranges
from pipeline.formats.features import FeatureSet, read_features, write_features
from pipeline.params.labels import find_tables
from pipeline.utils.console import say, warn
from pipeline.utils.files import atomic_folder
from pipeline.views.columns import read_extra_columns, split_settings


def extract_views(
    path: Path,
    views: list[dict[str, Any]],
    out: Path,
    max_lost: float,
    label_columns: Collection[str] = (),
    only: Collection[str] | None = None,
) -> None:
    """Write the views' columns side by side. An item is kept if every view has a row for it."""
    if len(views) == 1:
        extract_to_folder(path, views[0], out, max_lost, label_columns, only)
        return
    with atomic_folder(out) as folder, TemporaryDirectory(dir=folder) as scratch:
        parts: list[FeatureSet] = []
        for number, settings in enumerate(views):
            if settings["extractor"] == "table":
                parts.append(_from_table(settings, path, parts[0], label_columns))
            else:
                extract_to_folder(path, settings, Path(scratch, str(number)), max_lost, only=only)
                parts.append(read_features(Path(scratch, str(number))))
        _write_side_by_side(parts, folder, path, max_lost)


def _from_table(
    settings: dict[str, Any], path: Path, media: FeatureSet, label_columns: Collection[str]
) -> FeatureSet:
    table = find_tables(path, split_settings(settings)[0])[0]
    columns, rows = read_extra_columns(settings, table, media.ids, path, label_columns)
    meta = {
        "extractor": "table",
        "preprocessing": {"missing": settings.get("missing", "error")},
        "settings": settings,
        "identity": {"kind": "table"},
        "columns": columns,
        "layers": layer_ranges({"columns": len(columns)}),
    }
    skipped = {id_: f"no row in {table.name}" for id_ in media.ids if id_ not in rows}
    return FeatureSet(np.array(list(rows.values())), list(rows), [], skipped, meta)


def _write_side_by_side(parts: list[FeatureSet], folder: Path, path: Path, max_lost: float) -> None:
    first = parts[0]
    positions = [{id_: row for row, id_ in enumerate(part.ids)} for part in parts]
    skipped = dict(first.skipped)
    for part, rows in zip(parts, positions, strict=True):
        absent = (id_ for id_ in first.ids if id_ not in rows)
        skipped |= {
            i: part.skipped.get(i, f"{part.meta['extractor']} cannot read it") for i in absent
        }
    reasons = "".join(f"\n  {id_}: {why}" for id_, why in sorted(skipped.items())[:5])
    total = len(first.ids) + len(first.skipped)
    check_loss(path, len(skipped), total, max_lost, f"For example:{reasons}")
    if len(skipped) > len(first.skipped):
        warn(f"{path}: {len(skipped):,} file(s) lack a view; skipped.csv lists them all:{reasons}")
    kept = {i: sha for i, sha in zip(first.ids, first.hashes, strict=True) if i not in skipped}
    dtype = np.result_type(*(part.X for part in parts))
    joined = (
        np.concatenate([p.X[at[id_]] for p, at in zip(parts, positions, strict=True)], dtype=dtype)
        for id_ in kept
    )
    meta = _joined_meta([part.meta for part in parts])
    write_features(folder, joined, dtype, kept, skipped, meta)
    say(f"{path}: {len(kept):,} × {len(meta['columns']):,} features in {len(parts)} views.")


def _joined_meta(metas: list[dict[str, Any]]) -> dict[str, Any]:
    """The first view's description, with the columns and layers of all, and a list of `views`."""
    names = [meta["extractor"] for meta in metas]
    columns: list[str] = []
    layers = []
    for number, (name, meta) in enumerate(zip(names, metas, strict=True), 1):
        view, shift = f"{name} {number}" if names.count(name) > 1 else name, len(columns)
        columns += [f"{view}: {column}" for column in meta["columns"]]
        layers += [
            {"name": f"{view}: {x['name']}", "start": x["start"] + shift, "stop": x["stop"] + shift}
            for x in meta["layers"]
        ]
    keys = ("extractor", "weights", "preprocessing", "settings", "identity", "columns")
    views = [{key: meta.get(key) for key in keys} for meta in metas]
    return metas[0] | {"columns": columns, "layers": layers, "views": views}
