"""Makes a stream's watcher, and checks that a model fits the stream."""

import difflib
import pkgutil

import msgspec

from askance.core.arrays import State
from askance.core.errors import AskanceError
from askance.core.model import Model, Stream
from askance.core.sensors.layout import Layout
from askance.core.settings import WatchSettings
from askance.core.units import describe_duration
from askance.core.watcher import Watcher


def make_watcher(stream: Stream, settings: WatchSettings, model: Model | None = None) -> Watcher:
    """Imports only the kind asked for, which keeps the device small and quick to start."""
    if model is not None:
        check_fit(stream, model.card.stream)
    if stream.descriptor.is_table and not _has_learned_all(model, stream):
        changing = pkgutil.resolve_name("askance.core.sensors.changing_site:ChangingSiteWatcher")
        return changing(stream, settings, model)
    return watcher_of_kind(stream, settings, model)


def watcher_of_kind(stream: Stream, settings: WatchSettings, model: Model | None) -> Watcher:
    """For a stream whose columns are the model's."""
    watcher = pkgutil.resolve_name(stream.descriptor.watcher)(stream, settings, model)
    if settings.selection.budget is None or not stream.descriptor.is_table:
        return watcher

    from askance.core.selection.watcher import SelectingWatcher

    return SelectingWatcher(watcher, settings)


def restore_watcher(
    watcher: Watcher, settings: WatchSettings, state: State, memory: State | None
) -> None:
    """Like `restore`, but a site's state may have been saved with other sensors.

    Such a state, and its memory, list their columns under "sensors".
    """
    stream, model = watcher.stream, watcher.model
    if stream.descriptor.is_table and "sensors" in state:
        columns = [part["sensors"] for part in (state, state.get("early"), memory) if part]
        is_same = all(tuple(each) == stream.sensors for each in columns)
        has_new = memory is not None and bool(memory.get("new", {}).get("sensors"))
        if has_new or not (is_same and _has_learned_all(model, stream)):
            from askance.core.sensors.rearrangement import rearranged

            state, memory = rearranged(stream, settings, model, state, memory)
    watcher.restore(state, memory)


def with_column_order(stream: Stream, sensors: tuple[str, ...]) -> Stream:
    """The stream with its columns in this order. A table's other columns come after them."""
    if not stream.descriptor.is_table:
        same = sorted(sensors) == sorted(stream.sensors)
        return msgspec.structs.replace(stream, sensors=sensors) if same else stream
    places = {name: place for place, name in enumerate(stream.names_now(sensors))}
    ordered = sorted(stream.sensors, key=lambda name: places.get(name, len(places)))
    return msgspec.structs.replace(stream, sensors=tuple(ordered))


def is_same_site(stream: Stream, earlier: tuple[str, ...]) -> bool:
    """Sensors may come and go, but most of the shorter list must be in the other."""
    shared = set(stream.names_now(earlier)) & set(stream.sensors)
    return 2 * len(shared) > min(len(earlier), len(stream.sensors))


def check_fit(stream: Stream, trained_on: Stream) -> None:
    """Refuse a model that was made for another stream."""
    if stream.kind != trained_on.kind:
        raise AskanceError(f"the model is of kind {trained_on.kind}, not {stream.kind}")
    if stream.descriptor.is_table:
        if not is_same_site(stream, trained_on.sensors):
            mismatch = describe_mismatch(stream.sensors, stream.names_now(trained_on.sensors))
            raise AskanceError(f"{mismatch}. Give a renamed sensor its renamed_from")
    elif len(stream.sensors) != len(trained_on.sensors):
        raise AskanceError(
            f"the model takes {len(trained_on.sensors)} channels, not {len(stream.sensors)}"
        )


def framing_mismatch(stream: Stream, trained_on: Stream) -> str | None:
    """All that differs between a stream and a model that fits it, and what a device will do."""
    differences = (differing_frames(stream, trained_on), differing_sensors(stream, trained_on))
    return ". Also, ".join(filter(None, differences)) or None


def differing_frames(stream: Stream, trained_on: Stream) -> str | None:
    """Such a model still scores, but its limits are for frames that were made in another way."""
    if not stream.descriptor.is_table:
        return None
    if not same_interval(stream, trained_on):
        return (
            f"the interval is {describe_duration(stream.period_s)}, but the model learned from "
            f"frames {describe_duration(trained_on.period_s)} apart, so expect false alerts and "
            "missed faults. A device that changes its interval also starts an empty memory and "
            "ends its open alerts, except on hard limits. Make the intervals the same, or train "
            "a model with this config"
        )
    for old, name in zip(trained_on.sensors, stream.names_now(trained_on.sensors), strict=True):
        kind, configured = trained_on.kinds.get(old), stream.kinds.get(name, "gauge")
        if kind and kind != configured and name in stream.sensors:
            return f"{name} has kind {configured}, but the model learned it as kind {kind}"
    return None


def differing_sensors(stream: Stream, trained_on: Stream) -> str | None:
    if not stream.descriptor.is_table or not stream.sensors:
        return None
    known = stream.names_now(trained_on.sensors)
    parts = []
    if new := [name for name in stream.sensors if name not in known]:
        parts.append(
            f"the model has not learned {_some(new)}: until a later one has, only limits, "
            "silence and gross changes alert there"
        )
    if removed := [name for name in known if name not in stream.sensors]:
        parts.append(f"the model goes on without {_some(removed)}")
    return "; ".join(parts) or None


def same_interval(stream: Stream, trained_on: Stream) -> bool:
    return abs(stream.period_s / trained_on.period_s - 1) <= 0.01


def _has_learned_all(model: Model | None, stream: Stream) -> bool:
    return model is not None and Layout.of(stream, model) == Layout(stream.sensors, ())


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
