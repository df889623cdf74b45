"""Whether the regions that `dsml explain` marks matter more than random ones."""

import numpy as np

from benchmarks.inputs import PAPER, from_paper
from benchmarks.measure import print_table
from pipeline import Workspace, load_model
from pipeline.inference.explanation import set_probabilities, with_hidden_regions

N_ITEMS, N_HIDDEN, N_RANDOM = 8, 6, 3


def row(name: str) -> list[str]:
    paper, rng, found = Workspace(PAPER), np.random.default_rng(0), []
    model, folder = (
        load_model(from_paper(f"data/models/{name}.dsml")),
        paper.params.dataset(name).location,
    )
    for id_ in rng.permutation(paper.dataset(name).ids)[:N_ITEMS]:
        (explained,), features = model.explain(folder / id_), model.features(folder / id_)[1][0]
        for index, own in enumerate(explained.sets):
            top = np.argsort(-own.regions, axis=None)
            hidden = [
                [],
                top[:N_HIDDEN],
                *(rng.permutation(top)[:N_HIDDEN] for _ in range(N_RANDOM)),
            ]
            X = with_hidden_regions(model, features, explained.occluder, hidden)
            chances = set_probabilities(model, X)[index][
                :, model.class_names[index].index(own.label)
            ]
            found.append([chances[0], chances[1], chances[2:].mean()])
    return [f"`{name}`", *(f"{mean:.3f}" for mean in np.mean(found, axis=0))]


def run() -> None:
    header = ["", "Nothing hidden", f"The top {N_HIDDEN} regions", f"{N_HIDDEN} random regions"]
    print_table("The label's probability", header, map(row, ["brand_type_dinov2", "emodb_best"]))
