"""A workspace's folder, its paths and its params. `Workspace` adds the commands to this."""

from pathlib import Path

from pipeline.errors import UserError
from pipeline.params.load import PARAMS_FILE, parse_params, read_params_text
from pipeline.params.schema import Params
from pipeline.utils.files import write_text
from pipeline.workspace.layout import Layout


class WorkspaceFolder:
    def __init__(self, root: Path) -> None:
        self.root, self.paths = root, Layout(root)

    @property
    def params(self) -> Params:
        """What params.yaml says now."""
        return parse_params(read_params_text(self.root), self.root)

    @property
    def exists(self) -> bool:
        """Whether the folder is a dsml workspace.

        Many DVC projects have a params.yaml, and a saved model may be used inside one of them.
        A workspace is told by its dvc.yaml, so that a mistake in its params.yaml is still reported.
        """
        if not (self.root / PARAMS_FILE).is_file():
            return False
        stages = self.root / "dvc.yaml"
        try:
            return (stages.is_file() and b"dsml stage " in stages.read_bytes()) or bool(self.params)
        except UserError:
            return False


def write_params_text(root: Path, text: str) -> None:
    write_text((root / PARAMS_FILE).resolve(), text)
