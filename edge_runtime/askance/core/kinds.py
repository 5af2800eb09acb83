"""Makes a stream's watcher, and checks that a model fits the stream."""

import difflib
import pkgutil

import msgspec

from askance.core.errors import AskanceError
from askance.core.model import Model, Stream
from askance.core.settings import WatchSettings
from askance.core.units import describe_duration
from askance.core.watcher import Watcher


def make_watcher(stream: Stream, settings: WatchSettings, model: Model | None = None) -> Watcher:
    """Imports only the kind asked for, which keeps the device small and quick to start."""
    if model is not None:
        check_fit(stream, model.card.stream)
    watcher = pkgutil.resolve_name(stream.descriptor.watcher)(stream, settings, model)
    if settings.selection.budget is None or not stream.descriptor.is_table:
        return watcher

    from askance.core.selection.watcher import SelectingWatcher

    return SelectingWatcher(watcher, settings)


def with_column_order(stream: Stream, sensors: tuple[str, ...]) -> Stream:
    """The stream with its columns in this order, if they have the same names."""
    same = sorted(sensors) == sorted(stream.sensors)
    return msgspec.structs.replace(stream, sensors=sensors) if same else stream


def check_fit(stream: Stream, trained_on: Stream) -> None:
    """Refuse a model that was made for another stream. Callers put columns in the model's order."""
    if stream.kind != trained_on.kind:
        raise AskanceError(f"the model is of kind {trained_on.kind}, not {stream.kind}")
    if stream.descriptor.is_table and stream.sensors != trained_on.sensors:
        raise AskanceError(describe_mismatch(stream.sensors, trained_on.sensors))
    if len(stream.sensors) != len(trained_on.sensors):
        raise AskanceError(
            f"the model takes {len(trained_on.sensors)} channels, not {len(stream.sensors)}"
        )


def framing_mismatch(stream: Stream, trained_on: Stream) -> str | None:
    """Such a model still scores, but its limits are for frames that were made in another way."""
    for name, kind in trained_on.kinds.items():
        if (configured := stream.kinds.get(name, "gauge")) != kind:
            return f"{name} has kind {configured}, but the model learned it as kind {kind}"
    if not stream.descriptor.is_table or abs(stream.period_s / trained_on.period_s - 1) <= 0.01:
        return None
    return (
        f"the interval is {describe_duration(stream.period_s)}, but the model learned from "
        f"frames {describe_duration(trained_on.period_s)} apart; make them the same"
    )


def describe_mismatch(given: tuple[str, ...], expected: tuple[str, ...]) -> str:
    unknown = [name for name in given if name not in expected]
    absent = [name for name in expected if name not in given]
    parts = []
    if absent:
        parts.append(f"it needs {_some(absent)}")
    if unknown:
        near = difflib.get_close_matches(unknown[0], absent, n=1)
        hint = f" (is {unknown[0]!r} its {near[0]!r}?)" if near else ""
        parts.append(f"it does not know {_some(unknown)}{hint}")
    return "the model is for other sensors: " + ("; ".join(parts) or "their order differs")


def _some(names: list[str], most: int = 6) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
