"""Listing, hashing and atomic writing."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any

import psutil

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "__pycache__"}


def is_clutter(name: str) -> bool:
    """Hidden files, office lock files, and what file managers leave behind."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def list_files(folder: Path) -> list[str]:
    """Sorted paths below `folder`, with `/`. Links are followed, except into a loop."""

    def walk(directory: str, prefix: str, ancestors: frozenset[str]) -> Iterator[str]:
        real = os.path.realpath(directory)
        if real in ancestors:
            return
        with os.scandir(directory) as entries:
            wanted = [entry for entry in entries if not is_clutter(entry.name)]
        for entry in wanted:
            if entry.is_dir():
                yield from walk(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
            elif entry.is_file() or not Path(entry.path).exists():
                yield prefix + entry.name

    return sorted(walk(str(folder), "", frozenset()))


def is_within(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def file_sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while block := file.read(2**18):
            digest.update(block)
    return digest.hexdigest()


def json_sha256(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _beside(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".part-{os.getpid()}-{token_hex(4)}-{target.name}")


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Yield a path to write; it becomes `target` only if the block succeeds."""
    partial = _beside(target)
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """As `atomic_file`, for a folder. An existing `target` is replaced whole."""
    target = target.resolve()
    _remove_abandoned(target)
    partial, previous = _beside(target), _beside(target)
    partial.mkdir()
    try:
        yield partial
        if target.exists():
            target.rename(previous)
        partial.rename(target)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _remove_abandoned(target: Path) -> None:
    """A run that was killed could not clear up its partial folder."""
    for folder in target.parent.glob(".part-*"):
        found = re.fullmatch(r"\.part-(\d+)-[0-9a-f]{8}-(.+)", folder.name)
        if found and found[2] == target.name and not psutil.pid_exists(int(found[1])):
            shutil.rmtree(folder, ignore_errors=True)


def write_text(target: Path, text: str) -> None:
    with atomic_file(target) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, indent=2, ensure_ascii=False) + "\n")
