"""What a replay prints."""

import numpy as np

from askance.core.events import Alert, Event
from askance_trainer.replay.run import Replay
from askance_trainer.replay.timeline import written

_MOST_LINES = 60


def summarise(replay: Replay) -> str:
    results = replay.results
    events: list[Event] = sorted([*replay.alerts, *replay.notices], key=_time)
    shown = events[:_MOST_LINES]
    times = written(replay.recording, np.array([_time(event) for event in shown]))
    lines = [*replay.recording.notes]
    for time, event in zip(times, shown, strict=True):
        label = event.id if isinstance(event, Alert) else event.kind
        lines.append(f"{time}  {label:<12}  {event.message}")
    if len(events) > len(shown):
        lines.append(f"... and {len(events) - len(shown):,} more; --alerts writes every alert")
    counts = {
        f"{replay.recording.stream.descriptor.row}s": len(results),
        "not assessed": np.isnan(results.scores).sum(),
        "in alarm": results.alarms.sum(),
        "alerts": len(replay.alerts),
        "still open": sum(alert.end is None for alert in replay.alerts),
        "retrainings": sum(notice.kind == "retrained" for notice in replay.notices),
    }
    return "\n".join([*lines, ", ".join(f"{name}: {count:,}" for name, count in counts.items())])


def _time(event: Event) -> float:
    return event.start if isinstance(event, Alert) else event.time
