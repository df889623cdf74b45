"""`python -m benchmarks [NAME...]` prints Markdown tables."""

import os
import platform
import sys
from importlib import import_module
from pathlib import Path

NAMES = (
    "startup",
    "waiting",
    "audio",
    "images",
    "encoders",
    "encoder_accuracy",
    "gpu",
    "boosting",
    "joint",
    "label_sets",
    "catalogue",
    "large_catalogue",
    "many_rows",
    "new_pairs",
    "ablation",
    "names",
    "best_encoder",
    "growth",
    "image_growth",
    "review_growth",
    "views",
    "decisions",
    "promises",
    "drift",
    "unfamiliar",
    "explain",
    "nearest_items",
    "shipping",
    "review",
    "labelling",
    "label_start",
    "saving",
    "parts",
    "finetune",
)


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, platform.processor())


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from {', '.join(NAMES)}.")
    print(f"{processor()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in sys.argv[1:] or NAMES:
        import_module(f"benchmarks.{name}").run()
