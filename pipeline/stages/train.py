"""Write data/models/<dataset>.dsml, from all rows or from a fixed split's training rows."""

import numpy as np

from pipeline.formats.folds import Folds
from pipeline.models.fitting import core_limit, fit_method
from pipeline.models.storage import save_fitted
from pipeline.params.load import at_key, load_params
from pipeline.utils.console import say
from pipeline.workspace import layout
from pipeline.workspace.datasets import load_dataset


def run(name: str) -> None:
    params, data, folds = load_params(), load_dataset(name), Folds.read(layout.folds(name))
    settings = params.method_settings(name, params.dataset(name).train)
    rows = np.arange(len(data.table)) if data.split is None else folds.split(0)[0]
    with at_key(f"datasets.{name}.train"), core_limit(len(data.table), len(data.columns)):
        fitted = fit_method(data, rows, folds.unit, settings, params.evaluation.seed)
    meta = {
        "method": settings,
        "set_names": data.set_names,
        "features": data.features.meta["settings"],
        "identity": data.features.meta["identity"],
        "columns": data.columns,
        "dtype": data.features.X.dtype.name,
    }
    save_fitted(layout.model(name), fitted, meta)
    say(f"{name}: trained {settings['method']} on {len(rows):,} items, as {layout.model(name)}.")
