"""The values in a document that could be a sensor's, and what tells its sender from others."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from askance.core.payloads.influx import Line
from askance.core.payloads.paths import MAX_PARTS
from askance.core.payloads.stamps import is_stamp
from askance.core.payloads.words import to_number

_MOST_CHANNELS = 4  # a longer list of numbers is a waveform's chunk
_LONGEST_KEY = 70
_SENDER_KEYS = ("device", "device_id", "sensor", "sensor_id", "node", "mac", "name", "n")
_ID_KEY = re.compile(
    r"(?i:(.*[_ -])?(id|name|path|key|tag|addr|address|register|channel|ch))|.*[a-z](I[dD]|Name)"
)
_MOST_ITEMS_COMPARED = 2000

Match = tuple[tuple[str, str], ...]


class Leaf(NamedTuple):
    field: str  # empty for a bare value
    match: Match
    value: Any  # a list for a chunk


def leaves(
    node: Any, path: tuple[str, ...] = (), match: Match = (), id_keys: Sequence[str] = ()
) -> Iterator[Leaf]:
    """`id_keys` tell `node` from the other items of its list."""
    if len(".".join(path).split(".")) >= MAX_PARTS - 2:
        return
    if isinstance(node, dict):
        sender = _sender(node, id_keys) if not path or path[-1] == "*" else {}
        match += tuple((".".join((*path, key)), str(value)) for key, value in sender.items())
        for key, value in node.items():
            if key not in sender and _fits_a_config(key) and not {"", "*"} & set(key.split(".")):
                yield from leaves(value, (*path, key), match)
    elif not isinstance(node, list) or _is_chunk(node):
        yield Leaf(".".join(path), match, node)
    else:
        keys = _id_keys([item for item in node[:_MOST_ITEMS_COMPARED] if isinstance(item, dict)])
        for index, item in enumerate(node):
            named = isinstance(item, dict) and _sender(item, keys)
            yield from leaves(item, (*path, "*" if named else str(index)), match, keys)


def _id_keys(items: list[dict[str, Any]]) -> list[str]:
    """The further keys that tell a list's items apart, whose order may change with each message.

    Those named like an id are tried first, and then any that holds a name.
    """
    candidates = list(islice(dict.fromkeys(key for item in items for key in item), 32))
    ids = list(filter(_ID_KEY.fullmatch, candidates))
    labels = [key for key in candidates if _are_labels([item.get(key) for item in items])]
    chosen: list[str] = []
    labels.sort(key=lambda key: -len({item[key] for item in items}))
    for key in dict.fromkeys([*ids, *labels]):
        if _count_senders(items, [*chosen, key]) > _count_senders(items, chosen):
            chosen.append(key)
    return chosen


def _count_senders(items: list[dict[str, Any]], id_keys: Sequence[str]) -> int:
    return len({tuple(_sender(item, id_keys).items()) for item in items} - {()})


def _are_labels(values: list[object]) -> bool:
    """Names that differ from item to item, unlike a unit or a quality that all of them share."""
    are_names = all(isinstance(v, str) and to_number(v) is None and not is_stamp(v) for v in values)
    return are_names and len(set(values)) > 1


def _fits_a_config(text: str) -> bool:
    return text.isprintable() and len(text) <= _LONGEST_KEY


def _is_chunk(items: list[Any]) -> bool:
    return len(items) > _MOST_CHANNELS and all(isinstance(item, int | float) for item in items)


def _sender(document: dict[str, Any], id_keys: Sequence[str]) -> dict[str, object]:
    if isinstance(document, Line):
        keys = ["measurement", *document.tags]
    elif "model" in document and ("channel" in document or "id" in document):
        # rtl_433: the id changes with the battery, and the channel does not.
        keys = ["model", "channel" if "channel" in document else "id"]
    else:
        keys = list(_SENDER_KEYS)
    found = {key: document.get(key) for key in (*keys, *id_keys)}
    if isinstance(document.get("tags"), dict):  # Telegraf's JSON
        found |= {f"tags.{key}": value for key, value in document["tags"].items()}
    return {
        key: value
        for key, value in found.items()
        if isinstance(value, str | int) and _fits_a_config(f"{key}{value}") and key.count(".") < 2
    }
