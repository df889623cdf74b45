"""An extractor's numbers may change only together with its `version`.

The cache and saved models trust the identity, so a silent change would mix old rows with new ones.
After raising a version, or adding an extractor, record its entry with DSML_RECORD_REFERENCE=1.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from pipeline import FeatureExtractor
from pipeline.features.extractors.best import BEST
from pipeline.features.extractors.registry import EXTRACTORS, make_extractor
from tests.support import picture, write_clip

STORED = Path(__file__).with_name("reference_rows.json")
# test_networks.py holds vgg16 to torchvision's output.
CASES = {name: {"extractor": name} for name in EXTRACTORS if name != "vgg16"} | {
    "resnet18, crop": {"extractor": "resnet18", "resize": "crop"},
    "resnet18, all layers": {"extractor": "resnet18", "layers": "all"},
    "dinov2": {"extractor": "facebook/dinov2-small"},
    "whisper": {"extractor": "openai/whisper-tiny"},
    "dinov2, all layers": {"extractor": "facebook/dinov2-small", "layers": "all"},
    "best for images": BEST["image"],
    "best for audio": BEST["audio"],
}
N_VALUES = 32


@pytest.mark.parametrize("case", CASES)
def test_the_numbers_change_only_with_the_version(here, case):
    options = dict(CASES[case])
    extractor = make_extractor(options)
    picture(size=(300, 200)).save("a.png")
    write_clip(here / "a.wav")
    file = "a.png" if ".png" in extractor.suffixes else "a.wav"
    (row,) = FeatureExtractor(options.pop("extractor"), options).transform([file])
    # Each value is the mean of a run of columns, so every column counts.
    values = [float(f"{run.mean():.6g}") for run in np.array_split(row, min(N_VALUES, len(row)))]

    stored = json.loads(STORED.read_text())
    is_new = case not in stored or stored[case]["identity"]["version"] != extractor.version
    if is_new and os.environ.get("DSML_RECORD_REFERENCE"):
        stored[case] = {"identity": extractor.identity(), "width": len(row), "values": values}
        entries = (f"{json.dumps(name)}: {json.dumps(stored[name])}" for name in stored)
        STORED.write_text("{\n" + ",\n".join(entries) + "\n}\n")
    assert extractor.identity() == stored[case]["identity"]
    assert len(row) == stored[case]["width"]
    np.testing.assert_allclose(
        values, stored[case]["values"], 1e-3, 1e-5, err_msg="Raise the extractor's `version`."
    )
