"""Our best settings against what a user would do instead: fine-tune a network with two heads.

Both start from the photos of the cars and end with predictions for the test rows of fold 0.
`python -m benchmarks.finetune --tune` compares learning rates on the training rows.
"""

import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.inputs import PAPER, from_paper
from benchmarks.measure import call, print_table

EPOCHS = 8
BATCH_SIZE = 32
SIDE = 224
LEARNING_RATE = 4e-3  # the best of the candidates
CANDIDATE_RATES = (2e-3, 4e-3, 8e-3)
# Tuning uses smaller pictures and fewer epochs, at a tenth of the cost per run.
TUNING_SIDE, TUNING_EPOCHS = 96, 4


def _cars() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the paths, the label codes, and the training and test rows of fold 0."""
    from dsml.labels import encode_labels
    from pipeline import load_dataset
    from pipeline.formats.folds import Folds

    train, test = Folds.read(from_paper("data/results/brand_type/folds.parquet")).split(0)
    data, folder = load_dataset("brand_type", PAPER), from_paper("data/raw/stanford_cars")
    return np.array([folder / name for name in data.ids]), encode_labels(data.y)[1], train, test


def _read(path: Path, side: int) -> np.ndarray:
    with Image.open(path) as image:
        pixels = np.asarray(image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR))
    return pixels[..., ::-1]  # red and blue are swapped in these files


def _augment(pictures: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shift each picture by up to a fourteenth of its side, and mirror half of them."""
    side = pictures.shape[1]
    margin = side // 14
    padded = np.pad(pictures, [(0, 0), (margin, margin), (margin, margin), (0, 0)], "reflect")
    tops, lefts = rng.integers(2 * margin + 1, size=(2, len(pictures)))
    directions = rng.choice([1, -1], len(pictures))
    return np.stack(
        [
            picture[top : top + side, left : left + side][:, ::direction]
            for picture, top, left, direction in zip(padded, tops, lefts, directions, strict=True)
        ]
    )


def fine_tune(
    pictures: np.ndarray, codes: np.ndarray, new_pictures: np.ndarray, rate: float, epochs: int
) -> np.ndarray:
    """Train all of ResNet-18 with AdamW and a one-cycle schedule, and predict `new_pictures`."""
    import timm
    import torch
    from torch.nn.functional import cross_entropy

    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    sizes = (codes.max(axis=0) + 1).tolist()
    # The two heads are two slices of one linear layer.
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=sum(sizes))
    network.to(memory_format=torch.channels_last)
    mean, std = (255 * torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))

    def heads(batch: np.ndarray) -> Any:
        inputs = ((torch.from_numpy(batch) - mean) / std).permute(0, 3, 1, 2)
        with torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported()):
            return network(inputs).float().split(sizes, dim=1)

    n_batches = -(-len(pictures) // BATCH_SIZE)
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=epochs * n_batches)
    for _ in range(epochs):
        for rows in np.array_split(rng.permutation(len(pictures)), n_batches):
            scores, truth = heads(_augment(pictures[rows], rng)), torch.from_numpy(codes[rows])
            optimizer.zero_grad()
            sum(cross_entropy(scores[i], truth[:, i]) for i in (0, 1)).backward()
            optimizer.step()
            schedule.step()
    network.eval()
    with torch.inference_mode():
        batches = np.array_split(new_pictures, -(-len(new_pictures) // BATCH_SIZE))
        return np.vstack([np.column_stack([s.argmax(dim=1) for s in heads(b)]) for b in batches])


def _peer() -> tuple[float, np.ndarray]:
    paths, codes, train, test = _cars()
    started = time.perf_counter()
    pictures = np.stack([_read(path, SIDE) for path in paths])
    predicted = fine_tune(pictures[train], codes[train], pictures[test], LEARNING_RATE, EPOCHS)
    return time.perf_counter() - started, predicted == codes[test]


def _best() -> tuple[float, np.ndarray]:
    from dsml import JointClassifier
    from pipeline import FeatureExtractor, load_dataset
    from pipeline.features.extractors.best import best_features

    paths, codes, train, test = _cars()
    layers = load_dataset("brand_type_best", PAPER).views
    with TemporaryDirectory() as empty_cache:
        os.environ["DSML_CACHE_DIR"] = empty_cache
        started = time.perf_counter()
        options = best_features("image", {"swap_red_blue": True})
        X = FeatureExtractor(options.pop("extractor"), options).transform(paths)
        model = JointClassifier(views=layers, random_state=0)
        predicted = model.fit(X[train], codes[train]).predict(X[test])
        return time.perf_counter() - started, predicted == codes[test]


def run() -> None:
    from pipeline.evaluation.scores import paired_difference

    peer, best = call(_peer), call(_best)
    gain = paired_difference(best.value, peer.value, np.arange(len(peer.value)))
    interval = "{mean:+.3f} [{low:+.3f}, {high:+.3f}]".format(**gain)
    rows = (
        [name, *result.cells(peer), f"{result.value.all(axis=1).mean():.3f}", difference]
        for name, result, difference in (
            ("ResNet-18, fine-tuned", peer, "–"),
            ("`--best` and the joint model", best, interval),
        )
    )
    header = ["", "Seconds", "Speed", "Peak GB", "Both right", "Gain [95%]"]
    print_table("From photos to predictions on fold 0 of the cars", header, rows)


def tune() -> Iterator[list[str]]:
    """Try each learning rate on a fifth of the training rows, after training on the others."""
    from dsml import PairStratifiedKFold

    paths, codes, train, _ = _cars()
    pictures, codes = np.stack([_read(path, TUNING_SIDE) for path in paths[train]]), codes[train]
    fit, held_out = next(PairStratifiedKFold(5, random_state=0).split(pictures, codes))
    for rate in CANDIDATE_RATES:
        predicted = fine_tune(pictures[fit], codes[fit], pictures[held_out], rate, TUNING_EPOCHS)
        yield [f"{rate:g}", f"{(predicted == codes[held_out]).all(axis=1).mean():.3f}"]


if __name__ == "__main__":
    if sys.argv[1:] == ["--tune"]:
        print_table("Held-out training rows", ["Learning rate", "Both right"], tune())
    else:
        run()
