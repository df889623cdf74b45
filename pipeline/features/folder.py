"""From a folder of media, or a table, to a feature folder."""

import hashlib
from collections.abc import Collection
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from pipeline.errors import check_loss
from pipeline.features.engine import extract_files
from pipeline.features.extractors.registry import make_extractor
from pipeline.formats.features import check_replaceable, write_features
from pipeline.readers.media import find_items
from pipeline.utils.console import say, warn
from pipeline.utils.files import atomic_folder, file_sha256


def extract_to_folder(
    path: Path,
    settings: dict[str, Any],
    out: Path,
    max_lost: float,
    label_columns: Collection[str] = (),
    only: Collection[str] | None = None,
) -> None:
    """`settings` is a `features` block. `label_columns` are kept out of a table's features.

    `only` limits a folder of media to some of its items.
    """
    check_replaceable(out, path)
    with atomic_folder(out) as folder:
        if settings["extractor"] == "table":
            _from_table(path, settings, folder, label_columns)
        else:
            _from_media(path, settings, folder, max_lost, only)


def layer_ranges(widths: dict[str, int]) -> list[dict[str, Any]]:
    """For meta.json: each layer's name, its first column, and the column after its last."""
    layers = zip(widths.items(), accumulate(widths.values()), strict=True)
    return [{"name": name, "start": stop - width, "stop": stop} for (name, width), stop in layers]


def _from_media(
    path: Path,
    settings: dict[str, Any],
    folder: Path,
    max_lost: float,
    only: Collection[str] | None,
) -> None:
    extractor = make_extractor(settings)
    files = find_items(path, extractor.suffixes)
    if only is not None:
        files = {id_: files[id_] for id_ in only if id_ in files}
    with TemporaryFile(dir=folder) as scratch:
        result = extract_files(extractor, files, scratch)
        reasons = "".join(f"\n  {id_}: {why}" for id_, why in sorted(result.skipped.items())[:5])
        check_loss(path, len(result.skipped), len(files), max_lost, f"For example:{reasons}")
        meta = {
            "extractor": extractor.name,
            "weights": extractor.weights(),
            "preprocessing": extractor.preprocessing(),
            "settings": extractor.settings(),
            "identity": extractor.identity(),
            "columns": extractor.columns(result.width),
            "layers": layer_ranges(extractor.layers(result.width)),
            "suffixes": extractor.suffixes,
        }
        write_features(folder, result.rows(), result.dtype, result.hashes, result.skipped, meta)
    if result.skipped:
        warn(
            f"{path}: {len(result.skipped):,} file(s) were skipped; skipped.csv lists them "
            f"all:{reasons}"
        )
    say(
        f"{path}: {len(result.hashes):,} × {result.width} features; {result.n_computed:,} "
        f"computed, {len(result.hashes) - result.n_computed:,} reused, {len(result.skipped):,} "
        "skipped."
    )


def _from_table(
    path: Path, settings: dict[str, Any], folder: Path, label_columns: Collection[str]
) -> None:
    from pipeline.features.extractors.table import read_table_features, table_options

    options, table_sha256 = table_options(settings), file_sha256(path) if path.is_file() else None
    found = read_table_features(path, settings, label_columns)
    hashes = {
        id_: hashlib.sha256(row.tobytes()).hexdigest()
        for id_, row in zip(found.ids, found.values, strict=True)
    }
    meta = {
        "extractor": "table",
        "weights": None,
        "preprocessing": {"missing": options.missing},
        "settings": {"extractor": "table", **options.model_dump()},
        "identity": {"kind": "table"},
        "columns": found.columns,
        "layers": layer_ranges({"columns": len(found.columns)}),
        "table_sha256": table_sha256,
    }
    write_features(folder, found.values, found.values.dtype, hashes, {}, meta)
    say(f"{path}: {len(hashes):,} × {len(found.columns)} features.")
