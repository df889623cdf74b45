"""A user who answers through the server of `dsml label`, and takes the steps that its page does."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import requests

from dsml import JointClassifier
from pipeline import Workspace
from pipeline.cli.console import printing
from pipeline.commands.label import serve_labelling
from pipeline.features.items import items_of
from pipeline.formats.answers import Answer
from pipeline.labelling import desk
from pipeline.labels.store import Store

SETS = "ab"
KERNEL = {"estimators": ["kernel"]}  # as a network's features get it when they are not reduced
RESTING_GRIDS = 3  # as in grid.js


class User:
    """It knows the true labels. `given` has what it has answered, with None elsewhere."""

    def __init__(self, address: str, keys: list[str], truth: np.ndarray) -> None:
        self.root, self.token = address.split("/?token=")
        self.keys, self.truth, self.rows = keys, truth, {key: n for n, key in enumerate(keys)}
        self.given = np.full(truth.shape, None, object)
        self.n_presses = self.revision = 0
        self.http = requests.Session()
        # A kept connection can fail: the server may close it as idle just when it is used again.
        self.http.headers["Connection"] = "close"
        self._sampled: set[str] = set()
        self._last: dict[tuple[str, str], str] = {}
        self._grids: list[tuple[int, str]] = []

    def advice(self, step: str = "learnt") -> dict[str, Any]:
        """Wait until the model has `learnt`, `scored` or `doubted` with every answer."""
        version = -1
        while True:
            query = {"token": self.token, "revision": self.revision, "version": version}
            news = self.http.get(f"{self.root}/news", params=query).json()
            self.revision, version = news["states"]["revision"], news["version"]
            if news["problem"]:
                sys.exit(news["problem"])
            if "advice" in news and news["advice"][step] >= self.revision:
                return news["advice"]
            time.sleep(0.05)

    def label(self, key: str, sample: str, labels: Any = None) -> None:
        """Give one item all its labels: the true ones, unless others are named."""
        labels = self.truth[self.rows[key]] if labels is None else labels
        self._send([(key, "label", *own) for own in enumerate(labels)], sample)

    def one_by_one(self, count: int, slips: np.ndarray | None = None) -> None:
        """`slips` are the labels that a careless user would give."""
        for entry in self.advice()["queue"][:count]:
            self._take(entry, slips)

    def one_grid(self) -> None:
        advice = self.advice()
        fresh = [
            own for own in advice["grids"] if tuple(own[:2]) not in self._grids[-RESTING_GRIDS:]
        ]
        place, name, keys = (fresh or advice["grids"])[0]
        self._grids.append((place, name))
        is_right = self.truth[[self.rows[key] for key in keys], place] == name
        fields = np.where(is_right, "label", "not")
        self._send([(*own, place, name) for own in zip(keys, fields, strict=True)], "chosen")
        self.n_presses += 1 + min((~is_right).sum(), 1 + is_right.sum())  # with Invert, if quicker
        self._take(next(entry for entry in advice["queue"] if entry[3] == "random"))

    def review(self, count: int) -> None:
        for key, *_ in self.advice("doubted")["doubts"][:count]:
            self.label(key, "chosen")

    def model(self, X: np.ndarray, views: list[int]) -> JointClassifier:
        """The model of `dvc repro` after these answers."""
        rows = np.not_equal(self.given, None).any(axis=1)
        return JointClassifier(views=views, random_state=0, **KERNEL).fit(X[rows], self.given[rows])

    def _take(self, entry: list[Any], slips: np.ndarray | None = None) -> None:
        """A wrong suggestion costs one key, even among many classes. S takes the rest."""
        key, suggested, _, sample = entry
        is_blank = np.equal(self.given[self.rows[key]], None)
        n_wrong = (self.truth[self.rows[key]] != suggested)[is_blank].sum()
        self.n_presses += n_wrong + (n_wrong < is_blank.sum())
        self.label(key, sample, None if slips is None else slips[self.rows[key]])

    def _send(self, said: list[tuple[str, str, int, str]], sample: str) -> None:
        body = []
        for key, field, place, value in said:
            own = {"answer": f"r{token_hex(8)}", "item": key, "field": field, "set": SETS[place]}
            body.append(own | {"value": value})
            if field == "label":
                body[-1]["replaces"] = self._last.get((key, SETS[place]), "")
                self._last[key, SETS[place]], self.given[self.rows[key], place] = (
                    own["answer"],
                    value,
                )
            if key not in self._sampled:
                self._sampled.add(key)
                own = {"answer": f"r{token_hex(8)}", "item": key, "field": "sample"}
                body.append(own | {"value": sample})
        self.http.post(f"{self.root}/answers?token={self.token}", json=body).raise_for_status()


@contextmanager
def serve(
    X: np.ndarray, labels: np.ndarray, views: list[int], n_answered: int = 0
) -> Iterator[User]:
    """Serve stored features as a table without labels, so that nothing is extracted again.

    The last `n_answered` rows have their answers already.
    """
    with TemporaryDirectory() as folder:
        np.savez(Path(folder, "rows.npz"), X=X)
        block = {"path": "rows.npz", "features": {"extractor": "table"}}
        block["labels"] = {"a": "a", "b": "b", "unlabelled": True, "partial": True}
        params = {
            "datasets": {"x": block},
            "methods": {"joint": {"views": views, **KERNEL}},
            "evaluation": {},
        }
        Path(folder, "params.yaml").write_text(json.dumps(params))
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
        dataset = Workspace(folder).params.dataset("x")
        keys = list(items_of(dataset).keys().by_id.values())
        earlier = [
            Answer(item=keys[-row], field="label", set=name, value=value, author="earlier")
            for row in range(1, n_answered + 1)
            for name, value in zip(SETS, labels[-row], strict=True)
        ]
        Store(dataset).add(earlier)
        reader, writer = os.pipe()
        # A fork saves the seconds of importing, in each of some hundred runs.
        server = get_context("fork").Process(target=_run_server, args=(folder, writer))
        server.start()
        os.close(writer)
        try:
            with os.fdopen(reader) as printed:
                yield User(printed.readline().strip(), keys, labels)
        finally:
            server.kill()
            server.join()


def _run_server(folder: str, writer: int) -> None:
    sys.stdout = os.fdopen(writer, "w", buffering=1)
    sys.stderr = Path(folder, "log.txt").open("w")  # noqa: SIM115
    # This user never pauses to read the score, so it is worked out only at the end.
    desk.GROWTH_PER_SCORE, desk.PAUSE_SECONDS = 1e9, 1
    with printing():
        serve_labelling(Workspace(folder), "x", [], None, 0, False, "simulated")
