"""Telling where two labels stand in a folder's paths."""

import re
from collections import Counter
from itertools import permutations
from pathlib import Path
from posixpath import splitext

from pipeline.errors import UserError, examples
from pipeline.labels.rules import TEST_NAMES, TRAIN_NAMES
from pipeline.utils.console import say

SEPARATORS = "_- "
# A part of a path, as its value in each of the paths.
Part = list[str]


def guess_pattern(folder: Path, items: list[str], a: str | None, b: str | None) -> str:
    """Folder levels come first, outermost first; what they lack is sought in the file names."""
    names = [a or "a", b or "b"]
    depth = Counter(item.count("/") for item in items).most_common(1)[0][0]
    paths = [item.split("/") for item in items if item.count("/") == depth]
    levels: list[Part] = [list(level) for level in zip(*paths, strict=True)]
    parts = []
    chosen: list[Part] = []
    for level in levels[:-1]:
        if len(set(level)) == 1:
            parts.append(_literal(level[0]))
        elif {value.lower() for value in level} <= {*TRAIN_NAMES, *TEST_NAMES}:
            parts.append("{split}" if any(value.lower() in TEST_NAMES for value in level) else "*")
        elif len(chosen) == 2:
            parts.append("*")
        else:
            parts.append(_level_pattern(level, chosen, names))
    stems = [splitext(name)[0] for name in levels[-1]]
    ending = _split_pattern(stems, chosen, names) if len(chosen) < 2 else "*"
    if ending is None:
        raise UserError(
            f"Cannot tell where the two labels are in paths such as {examples(items)} in {folder}. "
            "Say so with --pattern, as in '{brand}/{type}/*' or '{digit}_{speaker}_*', "
            "or give a --table."
        )
    suffixes = {splitext(name)[1].lower() for name in levels[-1]}
    if not ending.endswith("*"):
        ending += suffixes.pop() if len(suffixes) == 1 else ".*"
    say(
        f"From left to right in the paths, {names[0]} is {chosen[0][0]!r} and {names[1]} is "
        f"{chosen[1][0]!r}, for example. --a and --b name them in that order; if the names are "
        "swapped or missing, change them in the block's pattern and in its a and b."
    )
    return "/".join([*parts, ending])


def _level_pattern(level: Part, chosen: list[Part], names: list[str]) -> str:
    if not chosen and (both := _split_pattern(level, chosen, names, crossed=True)):
        return both
    if chosen and _decides(level, chosen[0]):
        # In Juice/Bravo-Orange-Juice the inner folder is no second set, but its first word may be.
        for separator in SEPARATORS:
            first = [value.partition(separator)[0] for value in level]
            if (
                all(separator in value for value in level)
                and _varies(first)
                and not _decides(first, chosen[0])
            ):
                say(
                    f"The label is the first word of folders such as {level[0]!r}. If that cuts a "
                    "longer name, mend it with --rename, as in --rename Alfa=Alfa-Romeo."
                )
                chosen.append(first)
                return f"{{{_placeholder(names[1])}}}{separator}*"
    chosen.append(level)
    return f"{{{_placeholder(names[len(chosen) - 1])}}}"


def _split_pattern(
    values: Part, chosen: list[Part], names: list[str], *, crossed: bool = False
) -> str | None:
    """Find the missing labels among the words of names; add them to `chosen` if it is clear.

    With `crossed`, neither word may decide the other: Alfa-Romeo is one label, not two.
    """
    for separator in SEPARATORS:
        words = [value.split(separator) for value in values]
        n_words = min(map(len, words))
        columns = [[own[place] for own in words] for place in range(n_words)]
        places = [
            p
            for p, column in enumerate(columns)
            if _varies(column) and not any(_same(column, c) for c in chosen)
        ]
        needed = 2 - len(chosen)
        # A last word of digits is a running number, unless nothing else is left.
        if (
            len(places) > needed
            and places[-1] == n_words - 1
            and all(map(str.isdecimal, columns[-1]))
        ):
            places.pop()
        if n_words < 2 or len(places) != needed or _numbers_the_items(columns, places, chosen):
            continue
        if crossed and any(_decides(*pair) for pair in permutations(columns[p] for p in places)):
            continue
        pattern = ["*"] * (places[-1] + 1)
        for place, name in zip(places, names[len(chosen) :], strict=True):
            pattern[place] = f"{{{_placeholder(name)}}}"
        chosen += [columns[place] for place in places]
        return (
            separator.join([*pattern, "*"]) if n_words > len(pattern) else separator.join(pattern)
        )
    return None


def _numbers_the_items(columns: list[Part], places: list[int], chosen: list[Part]) -> bool:
    """Whether these labels would leave about one item per pair."""
    pairs = set(zip(*chosen, *(columns[place] for place in places), strict=True))
    return len(pairs) > 0.9 * len(columns[0])


def _varies(part: Part) -> bool:
    return 2 <= len(set(part)) <= len(part) / 2


def _decides(part: Part, other: Part) -> bool:
    return len(set(zip(part, other, strict=True))) == len(set(part))


def _same(part: Part, other: Part) -> bool:
    return _decides(part, other) and _decides(other, part)


def _literal(name: str) -> str:
    return re.sub(r"[{}]", r"\g<0>\g<0>", name)


def _placeholder(name: str) -> str:
    if not name.isidentifier():
        raise UserError(f"{name!r} cannot name a part of a path. Use letters, digits and _.")
    return name
