"""A .dsml model at work: it predicts, and is scored, checked for drift and explained."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dsml.labels import codes_of
from pipeline.errors import UserError
from pipeline.inference.features import Inputs, model_features
from pipeline.inference.predictor import Answers, AnyPath, Predictor
from pipeline.models.fitted import FittedMethod
from pipeline.models.storage import SavedModel
from pipeline.utils.messages import warn

if TYPE_CHECKING:
    from pipeline.inference.explanation import Explanation

# `predict` checks a batch of this many items for drift.
LARGE_BATCH = 100


class Model(Predictor):
    """A saved model at work. `load_model` makes one."""

    def __init__(
        self,
        path: Path,
        trust: Collection[str],
        options: dict[str, Any],
        root: Path = Path(),
        cache: bool = True,
    ) -> None:
        saved = SavedModel.read(path, trust, root)
        features = model_features(path, saved.meta, trust, options, root, cache)
        pairs = _pairs(saved.fitted, saved.meta)
        super().__init__(features, saved.fitted.class_names, saved.acceptance, *pairs)
        self.fitted, self.trust, self.options = saved.fitted, trust, options
        self._novelty, self._items, self._drift = saved.novelty, saved.items, saved.drift

    def features(self, paths: Any, *, table: AnyPath | None = None) -> tuple[list[str], np.ndarray]:
        """Compute the features that the model would predict from.

        Parameters
        ----------
        paths : input or list of inputs
            As for `predict`.
        table : str or path, default=None
            As for `predict`.

        Returns
        -------
        ids : list of str
            The inputs that can be used.
        X : ndarray of shape (n_usable, n_features)
            Their unscaled features.
        """
        ids, X, problems, _ = self._features.read(paths, table)
        return [id_ for id_, problem in zip(ids, problems, strict=True) if not problem], X

    def score(
        self,
        paths: Any,
        y: Any,
        *,
        against: "Model | None" = None,
        groups: Any = None,
        table: AnyPath | None = None,
    ) -> dict[str, Any]:
        """Measure the model on labelled items. Those that it was trained on are left out.

        Parameters
        ----------
        paths : input or list of inputs
            As for `predict`.
        y : array-like of shape (n_inputs, 2), or dict
            The true labels, in the order of `predict`'s rows or by its ids. None is unknown.
        against : Model, default=None
            Another model, to compare with on the items that neither was trained on.
        groups : array-like of shape (n_inputs,), or dict, default=None
            Items with the same value count as one observation in the intervals.
        table : str or path, default=None
            As for `predict`.

        Returns
        -------
        dict
            The metrics of the evaluate stage, with `low` and `high` for each accuracy; `n_items`
            and `n_trained_on`; `missing_a`, `missing_b` and `missing_pairs`; and perhaps `against`.
        """
        from pipeline.inference.scoring import score_model

        return score_model(self, paths, y, against, groups, table)

    def drift(self, paths: Any, *, table: AnyPath | None = None) -> dict[str, Any]:
        """Test whether a batch is unlike the training data. It needs no labels.

        Parameters
        ----------
        paths : input or list of inputs
            As for `predict`.
        table : str or path, default=None
            As for `predict`.

        Returns
        -------
        dict
            `drifted` and its `reasons`, each test under `signs`, and the `clusters` of items that
            are most to blame.
        """
        from pipeline.inference.drift import N_CLUSTERS_SHOWN

        self._require_estimator()
        if not self._drift:
            raise UserError(
                f"{self.path} has no held-out items to compare with: it is from an earlier "
                "release, or had too few labels. Train it again, by `dvc repro`."
            )
        ids, X = self.features(paths, table=table)
        return self._drift_of(X, ids, N_CLUSTERS_SHOWN)

    def explain(self, paths: Any, *, table: AnyPath | None = None) -> list["Explanation"]:
        """Give the reasons for each input's two labels. Each takes some dozens of predictions.

        Parameters
        ----------
        paths : input or list of inputs
            As for `predict`.
        table : str or path, default=None
            As for `predict`.

        Returns
        -------
        list of Explanation
            For each usable input, its `id` and two `sets`. Each of those has the `probabilities`,
            the training items that `support` the label and the runner-up, and the `importance` of
            each region or column.
        """
        from pipeline.inference.explanation import explain_inputs

        self._require_estimator()
        return explain_inputs(self, paths, table)

    def export(
        self, out: AnyPath, *, features_only: bool = False, int8: bool = False, check_on: Any = None
    ) -> dict[str, Any]:
        """Write one ONNX file that needs only ONNX Runtime. It must agree with this model first.

        Parameters
        ----------
        out : str or path
            The .onnx file.
        features_only : bool, default=False
            Leave out the extractor, so that the file takes rows of features.
        int8 : bool, default=False
            Store the weights in 8 bits, which makes the file smaller and a little less exact.
        check_on : list of paths, or array of shape (n, n_features), default=None
            Real files to compare the two on, or rows if the file takes those. By default, generated
            ones.

        Returns
        -------
        dict
            `n_checked`, `agreement` (the share with the same pair) and `largest_difference` in a
            probability.
        """
        from pipeline.inference.onnx.export import export_model

        self._require_estimator()
        return export_model(self, Path(out), features_only, int8, check_on)

    def _drift_of(self, X: np.ndarray, ids: list[Any], n_clusters: int) -> dict[str, Any]:
        from pipeline.inference.drift import check_drift

        assert self._drift and self._novelty
        X = self._features.of_rows(X)
        return check_drift(self.fitted, self._novelty, self._drift, X, ids, n_clusters)

    def _require_estimator(self) -> None:
        if self.fitted.estimator is None:
            raise UserError(
                f"{self.path} has had no labels to learn from. Label some items with `dsml label`, "
                "or for pictures give the data set `classes` and a `prompt`. Then run `dvc repro`."
            )

    def _answers_for(self, inputs: Inputs) -> Answers:
        answers = self._answers(
            inputs.X if len(inputs.X) else np.zeros((1, len(self.meta["columns"])))
        )
        if self._drift and len(inputs.X) >= LARGE_BATCH:
            found = self._drift_of(inputs.X, inputs.ids, 0)
            if reasons := "; ".join(found["reasons"]):
                warn(f"this batch has drifted: {reasons}. `dsml drift` says more.")
        return answers

    def _answers(self, X: Any) -> Answers:
        self._require_estimator()
        X, novelty = self._features.of_rows(X), self._novelty
        unfamiliar = novelty.is_unfamiliar(self.fitted.scaler.impute(X)) if novelty else None
        return Answers((block[1:] for block in self.fitted.predict(X)), unfamiliar)


def _pairs(fitted: FittedMethod, meta: dict[str, Any]) -> tuple[np.ndarray, np.ndarray | None]:
    """Two A × B masks: the pairs that are not forbidden, and those that training showed.

    Of the models of earlier releases, only a joint one knows the second.
    """
    allowed = np.ones(tuple(map(len, fitted.class_names)), dtype=bool)
    seen, estimator = ~allowed, fitted.estimator
    if is_joint := hasattr(estimator, "allowed_pairs_"):
        own = np.ix_(*map(codes_of, fitted.class_names, estimator.classes_))
        allowed[own], seen[own] = estimator.allowed_pairs_, estimator.pair_counts_ > 0
    for a, b in meta.get("pairs", ()):
        seen[a, b] = True
    return allowed, seen if is_joint or "pairs" in meta else None
