"""What the writer of an unknown key or value probably meant."""

import difflib
import functools
from collections.abc import Iterator, Sequence
from typing import get_args

import msgspec

# What other tools call our keys.
_KNOWN_AS = {
    "password": "password_file",
    "user": "username",
    "host": "url",
    "port": "url",
    "mqtt": "broker",
    "range": "valid",
    "min": "valid",
    "max": "valid",
    "type": "kind",
    "path": "field",
    "key": "field",
    "state_topic": "topic",
    "expire_after": "stale_after",
    "timestamp": "time_field",
    "threshold": "alerts",
}


@functools.cache
def fields_of(kind: type[msgspec.Struct]) -> tuple[msgspec.structs.FieldInfo, ...]:
    return msgspec.structs.fields(kind)


def is_known_key(name: str, root: type[msgspec.Struct]) -> bool:
    """Whether it is a key of any section, or what other tools call one."""
    return name in _KNOWN_AS or name in _keys_of(root)


@functools.cache
def _keys_of(kind: object) -> frozenset[str]:
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        fields = fields_of(kind)
        return frozenset(f.encode_name for f in fields).union(*(_keys_of(f.type) for f in fields))
    return frozenset().union(*map(_keys_of, get_args(kind)))


def suggest(text: str, choices: Sequence[str]) -> tuple[str, str]:
    """The likeliest choice, or "", and the advice to give."""
    near = difflib.get_close_matches(text.lower()[:64], choices, n=1)
    if _KNOWN_AS.get(text) in choices:
        near = [_KNOWN_AS[text]]
    if near:
        return near[0], f"did you mean {near[0]!r}?"
    return "", f"choose from {', '.join(choices)}"


def suggest_key(
    name: str, kind: type[msgspec.Struct], root: type[msgspec.Struct]
) -> tuple[str, str]:
    """The same for a key, which may also be a right one in the wrong section."""
    meant, advice = suggest(name, [field.encode_name for field in fields_of(kind)])
    homes = [] if meant else list(_homes(name, root, ""))
    return meant, f"it belongs {' or '.join(homes[:3])}" if homes else advice


def _homes(name: str, kind: object, section: str) -> Iterator[str]:
    if get_args(kind):
        below = f"{section}.NAME" if get_args(kind)[0] is str else section
        for argument in get_args(kind):
            yield from _homes(name, argument, below)
    elif isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        for field in fields_of(kind):
            if field.encode_name == name:
                yield f"under {section}" if section else "at the top level"
            yield from _homes(name, field.type, f"{section}.{field.encode_name}".lstrip("."))
