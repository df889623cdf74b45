"""Printing what the library logs and warns about. Users' text is never read as markup."""

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.errors import DataWarning
from pipeline.utils.messages import LOG, RESULTS

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


@contextmanager
def printing() -> Iterator[None]:
    printer, level = _Printer(), LOG.level
    LOG.addHandler(printer)
    LOG.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(action="always", category=DataWarning):
            warnings.showwarning = lambda message, *_, **__: LOG.warning("warning: %s", message)
            yield
    finally:
        LOG.removeHandler(printer)
        LOG.setLevel(level)


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = printable(record.getMessage())
        if table := getattr(record, "table", None):
            _print_table(text, *table)
        else:
            print(text, file=sys.stdout if record.name == RESULTS.name else sys.stderr, flush=True)


def _print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(title=title, title_justify="left", box=None, header_style="bold")
    for index, name in enumerate(header):
        table.add_column(printable(name), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else 200
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    console.print(table)
    console.print()
