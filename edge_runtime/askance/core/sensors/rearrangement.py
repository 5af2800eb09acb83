"""Carries a site's saved state over to other sensors, by name."""

from collections.abc import Collection, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from askance.core.alerts import AlertBook
from askance.core.arrays import Array, State
from askance.core.inputs import column_indices
from askance.core.model import Model, Stream
from askance.core.sensors.early_alerts import BLANK
from askance.core.sensors.incidents import Incident, Member
from askance.core.sensors.layout import Layout
from askance.core.sensors.silence import Outage, describe_outage
from askance.core.sensors.watcher import SensorWatcher
from askance.core.settings import WatchSettings


class Move:
    """From the columns of a saved state to today's. Those not `watched` lose their alerts."""

    def __init__(self, saved: Sequence[str], stream: Stream, watched: Collection[str]) -> None:
        names = stream.names_now(tuple(saved))
        self.stream = stream
        self.sources = column_indices(names, stream.sensors)
        places = column_indices(stream.sensors, names).tolist()
        self.places = {old: new for old, new in enumerate(places) if names[old] in watched}

    def sensors(self, saved: Sequence[int]) -> list[int]:
        return [self.places[sensor] for sensor in saved if sensor in self.places]


def take_columns(table: Array, columns: Array, blank: float | Array) -> Array:
    """The columns in that order, with `blank` where the index is -1."""
    if not table.shape[-1]:
        return np.full((*table.shape[:-1], len(columns)), blank, table.dtype)
    return np.where(columns < 0, blank, table[..., columns]).astype(table.dtype, copy=False)


def joined_by_time(
    values: Array, times: Array, more: Array, more_times: Array
) -> tuple[Array, Array]:
    """The rows of both tables. Where both have a time, `more` fills the gaps in `values`."""
    apart = ~np.isin(more_times, times) & ~np.isnan(more).all(1)
    filled = _filled(values, times, more, more_times)
    return np.concatenate([filled, more[apart]]), np.concatenate([times, more_times[apart]])


def rearranged(
    stream: Stream, settings: WatchSettings, model: Model | None, state: State, memory: State | None
) -> tuple[State, State | None]:
    """The state and the memory as a watcher of this stream and model would have saved them."""
    layout = Layout.of(stream, model)
    if state["version"] == 1:
        state = _migrated(state, stream, settings, model)
    watched = set(stream.sensors) - set(layout.new)
    move = Move(state["sensors"], layout.model_stream(stream), watched)
    moved = _site_state(state, move)
    if "early" in state:
        early = state["early"]
        moved["early"] = _early_state(early, Move(early["sensors"], stream, set(stream.sensors)))
    if memory is None:
        return moved, None
    memory = _memory(memory, stream, layout)
    # The scorer's windows would go on accusing a sensor that has left in the middle of an alert.
    incidents = msgspec.convert(state["incidents"]["open"], list[Incident])
    if any(sensor not in move.places for each in incidents for sensor in each.sensors):
        memory["scorer"] = None
    return moved, memory


def _migrated(state: State, stream: Stream, settings: WatchSettings, model: Model | None) -> State:
    same_model = model if model is not None and model.id == state["model"] else None
    watcher = SensorWatcher(replace(stream, sensors=tuple(state["sensors"])), settings, same_model)
    watcher.restore(state, None)
    return watcher.state()


def _site_state(state: State, move: Move) -> State:
    """The baselines stay as they are: only the same model uses them, and its columns never move."""
    book = AlertBook()
    book.restore(state["book"])
    incidents = {"hop": take_columns(state["incidents"]["hop"], move.sources, 0)}
    for part in ("open", "ended"):
        saved = msgspec.convert(state["incidents"][part], list[Incident])
        moved = [_incident(incident, move) for incident in saved]
        kept = [each for each in moved if (each.active if part == "open" else each.members)]
        incidents[part] = msgspec.to_builtins(kept)
        for incident in moved if part == "open" else ():
            if not incident.active:
                book.active.pop(incident.id, None)
            else:
                book.update(incident.id, **incident.summary())
    granted = [_allowance(each, move) for each in state["allowances"]["granted"]]
    silence = _silence(state["silence"], book, move)
    return state | {
        "sensors": [*move.stream.sensors],
        "book": book.state(),
        "incidents": state["incidents"] | incidents,
        "silence": silence,
        "allowances": state["allowances"] | {"granted": [g for g in granted if g["sensors"]]},
        "excused": take_columns(state["excused"], move.sources, False),
    }


def _incident(incident: Incident, move: Move) -> Incident:
    members = [_member(each, move) for each in incident.members if each.sensor in move.places]
    return replace(incident, members=members, neighbours=move.sensors(incident.neighbours))


def _member(member: Member, move: Move) -> Member:
    sensor, description = move.places[member.sensor], member.description
    name, old_name = move.stream.sensors[sensor], description.finding.name
    description = replace(
        description,
        finding=replace(description.finding, name=name),
        sentence=description.sentence.replace(old_name, name, 1),
    )
    return replace(member, sensor=sensor, description=description)


def _allowance(allowance: State, move: Move) -> State:
    kept, shift = [sensor in move.places for sensor in allowance["sensors"]], allowance["shift"]
    return allowance | {
        "sensors": move.sensors(allowance["sensors"]),
        "limits": allowance["limits"][..., kept],
        "shift": None if shift is None else take_columns(shift, move.sources, 0),
    }


def _silence(state: State, book: AlertBook, move: Move) -> State:
    """Also brings the outages' alerts in `book` up to date."""
    outages = []
    for saved in msgspec.convert(state["outages"], list[Outage]):
        silent, returned = move.sensors(saved.silent), move.sensors(saved.returned)
        if silent:
            outages.append(replace(saved, silent=silent, returned=returned))
            findings, message = describe_outage(outages[-1], move.stream)
            book.update(saved.id, sensors=findings, message=message)
        else:
            book.active.pop(saved.id, None)
    unanswered = take_columns(state["unanswered"], move.sources, 0)
    unanswered[~np.isin(np.arange(len(unanswered)), [*move.places.values()])] = 0
    return state | {"outages": msgspec.to_builtins(outages), "unanswered": unanswered}


def _early_state(state: State, move: Move) -> State:
    book = AlertBook()
    book.restore(state["book"])
    silence = _silence(state["silence"], book, move)
    excursions = [
        each | {"sensor": move.places[each["sensor"]]}
        for each in state["excursions"]
        if each["sensor"] in move.places
    ]
    going_on = {each["excursion"]["alert"] for each in excursions}
    going_on |= {outage["id"] for outage in silence["outages"]}
    book.active = {key: record for key, record in book.active.items() if key in going_on}
    return {
        "book": book.state(),
        "silence": silence,
        "table": take_columns(state["table"], move.sources, BLANK[:, None]),
        "excursions": excursions,
    }


def _memory(memory: State, stream: Stream, layout: Layout) -> State:
    """Readings pass between the working memory and the new sensors' ring, either way."""

    def columns_of(ring: State, saved: Sequence[str], wanted: Sequence[str]) -> Array:
        names = stream.names_now(tuple(saved))
        return take_columns(ring["rows"], column_indices(names, wanted), np.nan)

    saved, kept = memory["sensors"], memory["rows"]["kept"]
    none_waiting = {"sensors": [], "rows": np.zeros((0, 0), np.float32), "times": np.zeros(0)}
    waiting = memory.get("new", none_waiting)
    rings = {
        name: ring | {"rows": columns_of(ring, saved, layout.columns)}
        for name, ring in memory["rows"].items()
    }
    joining = columns_of(waiting, waiting["sensors"], layout.columns)
    rings["kept"]["rows"] = _filled(rings["kept"]["rows"], kept["times"], joining, waiting["times"])
    rows, times = joined_by_time(
        columns_of(waiting, waiting["sensors"], layout.new),
        waiting["times"],
        columns_of(kept, saved, layout.new),
        kept["times"],
    )
    order = np.argsort(times, kind="stable")
    order = order[~np.isnan(rows[order]).all(1)]
    new = {"rows": rows[order], "times": times[order], "tags": np.zeros(len(order), np.int64)}
    return memory | {"rows": rings, "new": new}


def _filled(values: Array, times: Array, more: Array, more_times: Array) -> Array:
    if not len(more_times):
        return values
    order = np.argsort(more_times)
    rows = order[np.searchsorted(more_times[order], times).clip(max=len(order) - 1)]
    is_gap = np.isnan(values) & (more_times[rows] == times)[:, None]
    return np.where(is_gap, more[rows], values)
