"""Which files of the calligraphy collection are used.

Files are ranked by the SHA-256 of their path, which is a random order that anyone can repeat.
"""

from collections import defaultdict
from hashlib import sha256
from pathlib import Path

PAPER_SIZE = 23_195


def _ranked_images(folder: Path) -> list[str]:
    """A path reads like "<calligrapher> [<work>] <script>/<character>/<id>.gif"."""
    paths = [path.relative_to(folder).as_posix() for path in folder.glob("*/*/*.[gG][iI][fF]")]
    return sorted(paths, key=lambda path: sha256(path.encode()).digest())


def paper_size(folder: Path) -> list[str]:
    """Keep as many characters as the paper's Calligrapher-Font has."""
    return ["LICENSE", *_ranked_images(folder)[:PAPER_SIZE]]


def first_100(folder: Path) -> list[str]:
    """Keep 100 characters by each calligrapher."""
    by_calligrapher = defaultdict(list)
    for path in _ranked_images(folder):
        by_calligrapher[path.split()[0]].append(path)
    return ["LICENSE", *(path for paths in by_calligrapher.values() for path in paths[:100])]
