"""Builds any `Section` from a YAML file, and reports all of the file's mistakes together.

Beyond what msgspec converts, a field may be a `Path` (relative to the file), a class with a
`parse` method, or `Annotated` with a function that raises `AskanceError` for a bad value.

The sections in `SECRET_SECTIONS` hold passwords and tokens, and a slip of the hand can put one
under any of their keys, or make it a key. No message quotes what was typed there. The checks of
those sections' own classes must keep to that too.
"""

import re
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
import yaml

from askance.adapters.config.document import is_empty, read_tree
from askance.adapters.config.suggestions import fields_of, is_known_key, suggest, suggest_key
from askance.core.errors import AskanceError
from askance.core.units import Duration

Settings = TypeVar("Settings", bound=msgspec.Struct)
Review = Callable[[Settings], Iterable[tuple[str, str]]]

SECRET_SECTIONS = ("broker", "notify")

_BAD: Any = object()
_MOST_SHOWN = 50
_MOST_UNKNOWN_KEYS = 1000  # finding what each one meant is slow
_LONGEST_LINE = 500
_KEY_AND_VALUE = re.compile(r"[:=].*", re.DOTALL)  # `password:x` is one key to YAML


def read_settings(
    path: Path, kind: type[Settings], review: Review[Settings] | None = None
) -> Settings:
    """`review` yields (key, mistake) for what involves several keys.

    It also sees files with other mistakes, with defaults in place of the bad values.
    """
    reader = _Reader(path.absolute().parent, kind)
    settings = reader.value(read_tree(path), kind, "")
    if review and settings is not _BAD:
        for key, mistake in review(settings):
            reader.add(key, mistake)
    if reader.mistakes:
        raise AskanceError(_report(path, sorted(reader.mistakes)))
    return settings


class _Reader:
    def __init__(self, folder: Path, root: type[msgspec.Struct]) -> None:
        self.mistakes: list[tuple[int, str, str]] = []
        self._folder = folder
        self._root = root
        self._lines: dict[str, int] = {}
        self._failed: set[str] = set()  # keys already reported, and the sections that hold them
        self._unknown_keys = 0
        self._constructor = yaml.constructor.SafeConstructor()

    def add(self, key: str, mistake: str) -> None:
        """Leaves out a mistake that only follows from another one."""
        if key not in self._failed:
            line = self._lines.get(key) or self._lines.get(key.rpartition(".")[0], 0)
            self.mistakes.append((line, key, mistake))
            self._failed.add(key)

    def value(self, node: yaml.Node, kind: Any, key: str) -> Any:
        try:
            return self._convert(node, kind, key)
        except yaml.MarkedYAMLError as error:
            self.add(key, "cannot be read" if _is_secret(key) else str(error.problem))
        except RecursionError:
            self.add(key, "is nested too deeply")
        except (ValueError, msgspec.ValidationError) as error:
            self.add(key, str(error).replace("`", "").replace("Expected", "expected"))
        return _BAD

    def _convert(self, node: yaml.Node, kind: Any, key: str) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin in (Union, types.UnionType) and len(arguments) == 2 and type(None) in arguments:
            return None if is_empty(node) else self._convert(node, arguments[0], key)
        if origin is Annotated and callable(arguments[1]):
            value = self._convert(node, arguments[0], key)
            arguments[1](value)
            return value
        if origin is dict:
            pairs = self._pairs(node, key, "names and values")
            values = {name: self.value(item, arguments[1], at) for name, item, at in pairs}
            if any(value is _BAD for value in values.values()):
                self._failed.add(key)
            return {name: value for name, value in values.items() if value is not _BAD}
        if origin is None and isinstance(kind, type) and issubclass(kind, msgspec.Struct):
            return self._section(node, kind, key)
        try:
            return self._leaf(node, kind)
        except (ValueError, msgspec.ValidationError, yaml.YAMLError):
            if _is_secret(key) and not is_empty(node):
                raise AskanceError(f"expected {_described(kind)}") from None
            raise

    def _section(self, node: yaml.Node, kind: type[msgspec.Struct], key: str) -> Any:
        fields = {field.encode_name: field for field in fields_of(kind)}
        given = {}
        for name, item, at in self._pairs(node, key, f"keys such as {next(iter(fields), '')}:"):
            if name in fields:
                given[fields[name].name] = self.value(item, fields[name].type, at)
            else:
                self._add_unknown(name, at, kind, key)
        absent = [name for name, f in fields.items() if f.required and f.name not in given]
        for name in absent:
            self.add(_join(key, name), "is required")
        if absent or any(f.required and given[f.name] is _BAD for f in fields.values()):
            self._failed.add(key)
            return _BAD
        return kind(**{name: value for name, value in given.items() if value is not _BAD})

    def _add_unknown(self, name: str, at: str, kind: type[msgspec.Struct], section: str) -> None:
        stem = _KEY_AND_VALUE.sub("", name)
        if stem != name and not _is_secret(section):  # it may have strayed from a secret one
            line, at = self._lines.get(at, 0), _join(section, f"{stem}...")
            self._lines[at] = line
        self._unknown_keys += 1
        if self._unknown_keys > _MOST_UNKNOWN_KEYS:
            self.add(at, "unknown key")
            return
        meant, advice = suggest_key(stem, kind, self._root)
        spacing = "" if stem == name else " (write key: value, with a space after the colon)"
        self.add(at, f"unknown key{spacing}; {advice}")
        self._failed.add(_join(section, meant))

    def _place(self, section: str, name: yaml.ScalarNode) -> str:
        """A key as messages name it."""
        typed = str(name.value)
        if _is_secret(section) and not is_known_key(typed, self._root):
            return _join(section, f"(the key in column {name.start_mark.column + 1})")
        return _join(section, typed)

    def _pairs(self, node: yaml.Node, key: str, holding: str) -> Iterator[tuple[str, Any, str]]:
        if is_empty(node):
            return
        if not isinstance(node, yaml.MappingNode):
            found = "a list" if isinstance(node, yaml.SequenceNode) else "a single value"
            raise AskanceError(f"expected {holding} here, not {found}")
        seen = set()
        for name, _ in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise AskanceError("a key must be plain text")
            at = self._place(key, name)
            self._lines[at] = name.start_mark.line + 1
            if name.value in seen:
                self.add(at, "is given twice")
            seen.add(name.value)
        merged = yaml.MappingNode(node.tag, list(node.value))
        self._constructor.flatten_mapping(merged)
        # Keys are taken as typed: YAML would make a sensor called `on` or `010` something else.
        latest = {str(name.value): (name, item) for name, item in merged.value}
        for text, (name, item) in latest.items():
            yield text, item, self._place(key, name)

    def _leaf(self, node: yaml.Node, kind: Any) -> Any:
        if is_empty(node) and kind is not Any:
            raise AskanceError("needs a value; put quotes around one that starts with #")
        if kind in (str, Path) and isinstance(node, yaml.ScalarNode):
            value = node.value
        else:
            value = self._constructor.construct_document(node)
        if get_origin(kind) is Literal and value not in get_args(kind):
            choices = [str(choice) for choice in get_args(kind)]
            raise AskanceError(f"{value!r} is not known; {suggest(str(value), choices)[1]}")
        return msgspec.convert(value, kind, strict=False, dec_hook=self._build)

    def _build(self, kind: Any, value: object) -> Any:
        if kind is not Path:
            return kind.parse(value)
        if not isinstance(value, str) or "\0" in value:
            raise AskanceError("expected a path")
        return self._folder / (Path.home() / value[2:] if value.startswith("~/") else value)


def _is_secret(key: str) -> bool:
    return key.partition(".")[0] in SECRET_SECTIONS


def _described(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return " or ".join(map(str, get_args(kind)))
    known = {str: "text", Path: "a path", Duration: "a duration such as 30s or 5m"}
    return known.get(kind, "another kind of value")


def _join(section: str, name: str) -> str:
    return f"{section}.{name}" if section else name


def _report(path: Path, mistakes: list[tuple[int, str, str]]) -> str:
    lines = [f"{path} has {len(mistakes)} mistake{'s' if len(mistakes) > 1 else ''}:"]
    for line, key, mistake in mistakes[:_MOST_SHOWN]:
        text = ": ".join(filter(None, [f"line {line}" if line else "", key, mistake]))
        lines.append(f"  {text[:_LONGEST_LINE]}")
    if len(mistakes) > _MOST_SHOWN:
        lines.append(f"  and {len(mistakes) - _MOST_SHOWN} more")
    return "\n".join(lines)
