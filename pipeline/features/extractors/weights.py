"""Finding a model's files, on the Hugging Face hub or on disk, without importing torch."""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.utils.files import file_sha256, json_sha256

SETTINGS_FILES = ("config.json", "preprocessor_config.json")
# In order of preference. Torch's own formats are read with weights_only, which runs no code.
WEIGHT_PATTERNS = ("model*.safetensors", "*.safetensors", "pytorch_model*.bin", "*.pth", "*.pt")


@dataclass(frozen=True)
class Weights:
    source: str
    revision: str | None
    files: tuple[Path, ...]

    @property
    def folder(self) -> Path:
        return self.files[0].parent

    def json(self, name: str) -> dict[str, Any]:
        """A settings file beside the weights; a bare checkpoint has none."""
        file = self.folder / name
        if Path(self.source).is_file() or not file.exists():
            return {}
        try:
            return dict(json.loads(file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise UserError(f"{file} is damaged ({error}). Fetch the model again.") from None

    @cached_property
    def sha256(self) -> str:
        return json_sha256([*map(file_sha256, self.files), *map(self.json, SETTINGS_FILES)])


def locate_weights(source: str, revision: str | None) -> Weights:
    """`source` is a checkpoint file, a model folder or a hub name."""
    path = Path(source).expanduser()
    if path.exists():
        files = (path,) if path.is_file() else _weight_files(path)
        if not files:
            raise UserError(
                f"{path} has no weights. It needs a file like {' or '.join(WEIGHT_PATTERNS[1:4])}."
            )
        return Weights(str(path.resolve()), None, tuple(file.absolute() for file in files))
    if path.is_absolute() or source.startswith(".") or source.count("/") != 1:
        raise UserError(f"There are no weights at {source}. Check the path.")
    folder = _snapshot(source, revision)
    return Weights(source, folder.name, _weight_files(folder))


def _weight_files(folder: Path) -> tuple[Path, ...]:
    return next(filter(None, (tuple(sorted(folder.glob(p))) for p in WEIGHT_PATTERNS)), ())


@lru_cache
def _snapshot(repository: str, revision: str | None) -> Path:
    """A copy on this machine is used as it is, so later runs need no network."""
    from huggingface_hub import snapshot_download

    cause = "it has no weights"
    for offline in (True, False):
        for patterns in (["model*.safetensors*"], ["pytorch_model*.bin*"]):
            try:
                folder = Path(
                    snapshot_download(
                        repository,
                        revision=revision,
                        allow_patterns=[*SETTINGS_FILES, *patterns],
                        local_files_only=offline,
                    )
                )
            except Exception as error:  # the hub's client raises its HTTP library's errors too
                cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
                continue
            if _weight_files(folder) and (not offline or _has_settings(folder)):
                return folder
    raise UserError(
        f"Cannot get the weights of {repository} from the Hugging Face hub ({cause}). Check the "
        "name and the network, or set `weights` to a folder or checkpoint on disk."
    )


def _has_settings(folder: Path) -> bool:
    """Another program may have fetched only some of a model's files."""
    config, preprocessor = (folder / name for name in SETTINGS_FILES)
    return config.exists() and (preprocessor.exists() or b"pretrained_cfg" in config.read_bytes())
