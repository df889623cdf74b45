"""The peers of image extraction, as scripts: PEER FOLDER WEIGHTS DEVICE OUT."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image

BATCH = 32
Encoder = Callable[[list[Image.Image]], np.ndarray]


def timm_loop(weights: str, device: str) -> Encoder:
    import timm

    model = timm.create_model(
        "resnet18.a1_in1k", pretrained=True, num_classes=0, pretrained_cfg_overlay={"file": weights}
    )
    model = model.eval().to(device)
    config = timm.data.resolve_model_data_config(model) | {"crop_mode": "squash", "crop_pct": 1.0}
    transform = timm.data.create_transform(**config)
    return lambda images: model(torch.stack(list(map(transform, images))).to(device)).cpu().numpy()


def img2vec(weights: str, device: str) -> Encoder:
    import torchvision
    from img2vec_pytorch import Img2Vec
    from safetensors.torch import load_file

    # It would download torchvision's weights. With these, the features can be compared.
    torchvision.models.ResNet18_Weights.get_state_dict = lambda *_, **__: load_file(weights)
    return Img2Vec(cuda=device == "cuda").get_vec


if __name__ == "__main__":
    peer, folder, weights, device, out = sys.argv[1:]
    encode = {"timm": timm_loop, "img2vec": img2vec}[peer](weights, device)
    files = sorted(Path(folder).iterdir())
    batches = (files[start : start + BATCH] for start in range(0, len(files), BATCH))
    with torch.no_grad():
        np.save(
            out,
            np.vstack([encode([Image.open(f).convert("RGB") for f in batch]) for batch in batches]),
        )
