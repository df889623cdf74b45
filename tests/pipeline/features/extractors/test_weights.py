from fnmatch import fnmatch

import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from pipeline.errors import UserError
from pipeline.features.extractors.networks.weights import Weights, locate_weights

COPIES = ["model.fp32-00001-of-00002.safetensors", "model.fp32-00002-of-00002.safetensors"]
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]


@pytest.mark.parametrize("used", [["model.safetensors"], SHARDS])
def test_only_the_weights_that_are_loaded_are_fetched(here, monkeypatch, used):
    (folder := here / "0a1b2c").mkdir()

    def download(repository, revision, allow_patterns, local_files_only=False):
        for name in [] if local_files_only else [*used, *COPIES, "pytorch_model.bin"]:
            if any(fnmatch(name, pattern) for pattern in allow_patterns):
                (folder / name).write_text(name)
        return folder

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    weights = locate_weights(f"maker/model{len(used)}", None)
    assert sorted(file.name for file in folder.iterdir()) == used

    # Release 012dd74 fetched the copies too, and its models recorded the hash of them all.
    assert not weights.had_hash("other")
    earlier = Weights(weights.source, weights.revision, tuple(sorted(folder.iterdir())))
    assert weights.had_hash(earlier.sha256) and earlier.had_hash(weights.sha256)


def test_a_model_that_cannot_be_listed_is_fetched_by_name(here, monkeypatch):
    (folder := here / "3d4e5f").mkdir()
    served = ["model.safetensors", "config.json"]

    def listing(*arguments, **options):
        raise OSError("no listing")

    def download(repository, name, revision):
        if name not in served:
            raise LocalEntryNotFoundError(name)
        (folder / name).write_text("{}")
        return folder / name

    monkeypatch.setattr("huggingface_hub.snapshot_download", listing)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    # Without its processor's settings, the model would give other features in silence.
    with pytest.raises(UserError, match="Cannot get the weights of maker/unlisted"):
        locate_weights("maker/unlisted", None)
    served.append("preprocessor_config.json")
    weights = locate_weights("maker/unlisted", None)
    assert (weights.revision, weights.files) == ("3d4e5f", (folder / "model.safetensors",))
    assert {file.name for file in folder.iterdir()} == set(served)
