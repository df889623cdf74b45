"""Fitting a method with its scaling. Evaluation and training share this, so they agree."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from dsml.base import DualLabelClassifier
from pipeline.errors import UserError
from pipeline.formats.dataset import LabelledData
from pipeline.models.fitted import FittedMethod
from pipeline.models.registry import make_estimator, scaling_of
from pipeline.models.scaling import Scaler
from pipeline.models.text import as_items, text_classifier, weighs_views

# Up to this many feature cells, each fit takes one core and the folds run side by side. Rounding
# then does not depend on the number of cores, so a laptop and a cluster give the same result.
ONE_CORE_MAX_CELLS = 20_000_000


def is_small(n_rows: int, n_features: int) -> bool:
    return n_rows * n_features <= ONE_CORE_MAX_CELLS


def core_limit(n_rows: int, n_features: int) -> AbstractContextManager[Any]:
    return threadpool_limits(1) if is_small(n_rows, n_features) else nullcontext()


def can_learn(data: LabelledData, rows: np.ndarray) -> bool:
    """Whether the joint model can say something about each set, by its labels or its names."""
    named = np.array(list(data.prototypes or ()), object).reshape(-1, len(data.sets))
    if (texts := data.features.texts) is not None and texts.shape[1]:
        return all(data.class_names)
    return bool(np.vstack([data.known[rows], pd.notna(named)]).any(axis=0).all())


def fit_method(
    data: LabelledData,
    rows: np.ndarray,
    groups: np.ndarray,
    settings: dict[str, Any],
    seed: int,
    root: Path = Path(),
) -> FittedMethod:
    """Fit on some `rows`. `groups` has a number for each row of `data`."""
    estimator = make_estimator(settings, seed, root)
    if not getattr(estimator, "accepts_partial_labels", False):
        rows = rows[data.known[rows].all(axis=1)]
    if getattr(estimator, "views", ()) is None and len(data.views) > 1:
        estimator.views = data.views
    if takes_prototypes := bool(data.prototypes) and hasattr(estimator, "prototypes"):
        estimator.set_params(prototypes=data.prototypes, prototype_columns=data.prototype_columns)
    offered = {"groups": groups, "sample_weight": data.weights}
    extra = {
        name: values[rows]
        for name, values in offered.items()
        if values is not None and has_fit_parameter(estimator, name)
    }
    try:
        X = data.rows(rows)
        scaler = Scaler.fit(X, scaling_of(settings), data.is_imputed)
        if takes_prototypes:  # the sentences' vectors fit the embedding only as it is
            scaler.leave_unscaled(slice(*estimator.prototype_columns))
        if settings["method"] == "joint" and weighs_views(data):
            estimator = text_classifier(estimator, data)
            items = as_items(estimator, X, scaler.transform(X), data.texts_of(rows))
            del X
            estimator.fit(items, data.codes[rows], groups[rows], extra.get("sample_weight"))
            return FittedMethod(scaler, estimator, data.sets)
        X = scaler.transform(X)
        # A scikit-learn classifier of the user's own takes one set's labels as a plain vector.
        is_vector = len(data.sets) == 1 and not isinstance(estimator, DualLabelClassifier)
        estimator.fit(X, data.y[rows, 0] if is_vector else data.y[rows], **extra)
    except (ValueError, TypeError) as error:
        raise UserError(
            f"{settings['method']} cannot be fitted on these {len(rows):,} rows: {error}\nCheck "
            "its options, and any code of your own that it runs. DSML_DEBUG=1 shows the traceback."
        ) from error
    return FittedMethod(scaler, estimator, data.sets)
