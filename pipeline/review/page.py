"""The page on which a person checks or gives labels. It opens from disk, with no server."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from pipeline.report.render import render
from pipeline.review.previews import Preview
from pipeline.utils.files import json_sha256, write_text

ASSETS = Path(__file__).with_name("assets")


@dataclass
class ReviewPage:
    """The content of a page. assets/review.js draws it."""

    dataset: str
    kind: Literal["review", "next"]  # whether the items are labelled already
    set_names: list[str]
    class_names: list[list[str]]
    items: pd.DataFrame  # with the columns of doubt.COLUMNS
    previews: list[Preview]  # one per item
    # The rows of the present corrections file. The download repeats them, so it can replace it.
    corrections: list[list[str]]
    instructions: str  # what to do with the download

    def write(self, path: Path) -> None:
        """Write the page. The browser keeps the choices made on it under its absolute path."""
        rows = self.items.round({"doubt": 4}).itertuples(index=False, name=None)
        content = {
            "storageKey": f"dsml-{json_sha256(path.absolute().as_uri())[:16]}",
            "labelled": self.kind == "review",
            "setNames": self.set_names,
            "classNames": self.class_names,
            "items": [[*row, preview] for row, preview in zip(rows, self.previews, strict=True)],
            "corrections": self.corrections,
        }
        write_text(path, render("review.html", ASSETS, page=self, content=content))
