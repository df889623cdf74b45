"""Errors that a user can act on, and helpers for wording them."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input, with a message that names the place, the cause and the remedy.

    The `dsml` command prints the message without a traceback.

    Examples
    --------
    >>> from pipeline import UserError, load_model
    >>> try:
    ...     load_model("missing.dsml")
    ... except UserError as error:
    ...     print("missing.dsml" in str(error))
    True
    """


class DataWarning(UserWarning):
    """Input that can be used, but that may not be what was meant.

    Examples
    --------
    >>> import warnings
    >>> from pipeline import DataWarning
    >>> warnings.simplefilter("default", DataWarning)  # "error" would stop at the first one
    """


class UnusableFileError(Exception):
    """One media file cannot be used. The message is its reason in skipped.csv."""


def suggestion(name: str, valid: Iterable[str]) -> str:
    """Point to the nearest valid name, or list some."""
    by_lower = {option.lower(): option for option in valid}
    if nearest := get_close_matches(name.lower(), by_lower, n=1, cutoff=0.6):
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    return f"Choose from {examples(by_lower.values(), 25)}." if by_lower else "There are none."


def examples(values: Iterable[object], limit: int = 3) -> str:
    listed = [repr(str(value)) for value in values]
    more = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more


def check_loss(place: object, lost: int, total: int, max_lost: float, details: str) -> None:
    """Fail when more of a data set is lost than its settings allow."""
    if lost >= total:
        raise UserError(f"{place}: nothing is left to use. {details}")
    if lost > max_lost * total:
        needed = min(1.0, (100 * lost // total + 1) / 100)
        raise UserError(
            f"{place}: {lost:,} of {total:,} items would be lost, and the limit is {max_lost:.0%}. "
            f"{details}\nRepair them, or allow the loss with `max_lost: {needed}` in the data "
            "set's block (`--max-lost` on the command line)."
        )
