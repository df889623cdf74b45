"""Path patterns: `*` and `?` within a name, `**` across folders, `{name}` to capture."""

import re
import unicodedata

from pipeline.errors import UserError

_TOKEN = re.compile(r"\{\{|\}\}|\{[^{}]*\}|\*\*/|\*\*|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]", "{{": r"\{", "}}": r"\}"}


def normal_path(text: str) -> str:
    """One spelling for a path, however it was typed and whichever system stored it."""
    parts = unicodedata.normalize("NFC", text).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def _translate(pattern: str, capture: str) -> str:
    stem, suffix = re.fullmatch(r"(.*?)(\.\w+)?", normal_path(pattern), re.DOTALL).groups("")  # type: ignore[union-attr]
    parts, names = [], set()
    for token in _TOKEN.findall(stem):
        name = token[1:-1]
        if token in _WILDCARDS:
            parts.append(_WILDCARDS[token])
        elif token[0] not in "{}":
            parts.append(re.escape(token))
        elif not name.isidentifier():
            raise UserError(
                f"The pattern {pattern!r} has a stray {token!r}. Write a placeholder as {{name}}, "
                "with letters, digits and _, and a literal brace doubled."
            )
        else:
            parts.append(f"(?P={name})" if name in names else f"(?P<{name}>{capture})")
            names.add(name)
    return "".join(parts) + f"(?i:{re.escape(suffix)})"


class PathPattern:
    """Matches whole relative paths. A placeholder takes as few characters as it can."""

    def __init__(self, text: str, *, regex: bool = False) -> None:
        self.text = text
        try:
            self._shortest = re.compile(text if regex else _translate(text, "[^/]+?"))
            self._longest = self._shortest if regex else re.compile(_translate(text, "[^/]+"))
        except re.error as error:
            raise UserError(f"{text!r} is no valid regular expression: {error}.") from error
        self.names = list(self._shortest.groupindex)

    def match(self, path: str) -> dict[str, str] | None:
        found = self._shortest.fullmatch(unicodedata.normalize("NFC", path))
        return found.groupdict("") if found else None

    def is_ambiguous(self, path: str) -> bool:
        """Whether longer placeholders would fit too, and give other values."""
        other = self._longest.fullmatch(unicodedata.normalize("NFC", path))
        return other is not None and other.groupdict("") != self.match(path)
