"""`dsml drift` and `dsml explain`: showing what a loaded model finds."""

from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.features.items import items_of
from pipeline.inference.prediction import Model
from pipeline.params.schema import Dataset
from pipeline.review.explanation import explanation_page
from pipeline.utils.files import write_text
from pipeline.utils.messages import say, show


def show_drift(found: dict[str, Any]) -> None:
    if not found["drifted"]:
        show(f"No drift shows in these {found['n_items']:,} items.")
        return
    show("\n  ".join([f"These {found['n_items']:,} items have drifted:", *found["reasons"]]))
    rows = [
        [
            ", ".join(map(str, c["ids"][:3])),
            f"{c['n_items']:,}",
            f"{c['blame']:.0%}",
            " × ".join(c["called"]),
            f"{c['mean_probability']:.0%}",
        ]
        for c in found["clusters"]
    ]
    if rows:
        show(
            "The clusters most to blame",
            (["Items such as", "Items", "Blame", "Mostly called", "Probability"], rows),
        )
    say("To see what it costs, label some of them and run `dsml score`.")


def write_explanations(
    model: Model, dataset: Dataset | None, paths: list[Path], table: Path | None, out: Path
) -> None:
    """With the `dataset` that the model came from, the page shows its training items too."""
    if not (explanations := model.explain(paths, table=table)):
        raise UserError("None of the files can be used; the reasons are above.")
    file_of = items_of(dataset).file if dataset else lambda id_: None
    swap_red_blue = model.meta["features"].get("swap_red_blue", False)
    write_text(out, explanation_page(model.path.stem, explanations, file_of, swap_red_blue))
    say(f"Open {out.absolute().as_uri()} in a browser.")
