"""A YAML file as a tree of nodes, which keep their line and their text as it was typed.

No message here quotes the file: until it is parsed, any part of it may be a password.
"""

import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml

from askance.core.errors import AskanceError

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_ITEMS = 5_000  # of one list or section
MAX_WRITTEN_NODES = 60_000  # keys and values
MAX_NODES = 200_000  # with aliases written out
MAX_VALUE_LENGTH = 10_000

# Text pasted from a web page or a word processor has these, and YAML takes them for letters.
_ODD_SPACE = "([\xa0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff])"
_MISPLACED_SPACE = re.compile(f"(?:^|^-|:|\n){_ODD_SPACE}|{_ODD_SPACE}(?:$|#)")
_QUOTE_IT = "put quotes around a value that starts with *, &, !, %, @, | or >"
# Words of the parser's message, and what to do about them.
_ADVICE = {
    "\\t": "indent with spaces, not tabs",
    "expected ':'": "write key: value, with a space after the colon",
    "escape": "put single quotes around a value that has a backslash",
    "'`'": "take out the ``` lines around it",
    "single document": "keep one config to a file",
    **dict.fromkeys(["alias", "anchor", "tag", "block scalar", "start any token"], _QUOTE_IT),
}


def read_tree(path: Path) -> yaml.Node:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise AskanceError(f"{path} is over 1 MiB, which is too large for a config")
        root = _Composer(data, path).get_single_node()
    except AskanceError:
        raise
    except OSError as error:
        raise AskanceError(f"cannot read the config {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        raise AskanceError(_describe(path, error)) from None
    except yaml.YAMLError:
        raise AskanceError(f"{path} is not a text file in UTF-8") from None
    except (ValueError, OverflowError):
        raise AskanceError(f"{path} has a \\U escape that is no character") from None
    if root is None or is_empty(root):
        raise AskanceError(f"{path} is empty: it holds no settings")
    _check_expanded_size(path, root)
    return root


def is_empty(node: yaml.Node) -> bool:
    return bool(node.tag == "tag:yaml.org,2002:null")


class _Composer(yaml.SafeLoader):
    """Stops at a limit as soon as it is passed, since parsing is slow."""

    def __init__(self, data: bytes, path: Path) -> None:
        super().__init__(data)
        self._path, self._depth, self._nodes = path, 0, 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        self._depth += 1
        self._nodes += 1
        if self._depth > MAX_DEPTH:
            raise self._mistake(self.line, f"it is nested too deeply; the limit is {MAX_DEPTH}")
        if self._nodes > MAX_WRITTEN_NODES:
            raise self._mistake(self.line, f"it has over {MAX_WRITTEN_NODES:,} keys and values")
        if parent and len(parent.value) >= MAX_ITEMS:
            raise self._mistake(self.line, f"a list or a section has over {MAX_ITEMS:,} items")
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        line = node.start_mark.line
        if len(node.value) > MAX_VALUE_LENGTH:
            raise self._mistake(line, f"a value has over {MAX_VALUE_LENGTH:,} characters")
        try:  # JSON escapes an emoji as a pair of surrogates, which the parser leaves apart
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise self._mistake(line, "a \\u escape is only half of a character") from None
        return node

    def scan_plain(self) -> yaml.ScalarToken:
        token = super().scan_plain()
        if found := _MISPLACED_SPACE.search(token.value):
            space = found[1] or found[2]
            name = f"{unicodedata.name(space).lower()} (U+{ord(space):04X})"
            start: Any = token.start_mark  # bytes are decoded whole, so its buffer is the file
            typed = start.buffer[start.pointer :]
            line = start.line + typed.partition(space)[0].count("\n")
            raise self._mistake(line, f"it has a {name}; type ordinary spaces in place of those")
        return token

    def _mistake(self, line: int, what: str) -> AskanceError:
        return AskanceError(f"{self._path}, line {line + 1}: {what}")


def _describe(path: Path, error: yaml.MarkedYAMLError) -> str:
    said = f"{error.context} {error.problem}"
    # A key with no colon is noticed only on the next line.
    mark = error.context_mark if "simple key" in said else error.problem_mark
    place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
    advice = (advice for words, advice in _ADVICE.items() if words in said)
    return f"{path}{place} is not valid YAML: {next(advice, 'check its indentation and quotes')}"


def _check_expanded_size(path: Path, root: yaml.Node) -> None:
    waiting, seen = [root], 0
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.CollectionNode):
            seen += len(node.value)
            for item in node.value:
                waiting += item if isinstance(item, tuple) else [item]
        if seen > MAX_NODES:
            raise AskanceError(
                f"{path} has over {MAX_NODES:,} values once its aliases are expanded"
            )
