import pytest

from pipeline.workspace.create import create_workspace
from tests.support import shell


@pytest.mark.parametrize("ignored", [False, True])
def test_a_workspace_joins_the_repository_around_it_unless_that_ignores_it(here, ignored):
    shell("git", "init", "--quiet")
    (here / ".gitignore").write_text("scratch/\n" if ignored else "")
    folder = here / "scratch" / "labels"
    create_workspace(folder, empty=True)
    assert (folder / ".git").exists() == ignored
    tracked = shell("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=folder)
    assert {".dvc/config", "data/README.md"} <= set(tracked.split())
