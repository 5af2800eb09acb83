"""The device's alerts and notices, told in plain words as they arrive."""

from collections.abc import Callable

import click

from askance.core.events import Alert, Event, Notice

_OUTCOMES = {
    "recovered": "back to normal",
    "adopted": "this is the new normal",
    "merged": "part of a wider change",
}


class Narrator:
    def __init__(self, clock: Callable[[float], str]) -> None:
        """`clock` writes a time of the stream."""
        self._clock = clock
        self.alerts: dict[str, Alert] = {}
        self.models: list[float] = []  # when each went live

    def scene(self, text: str) -> None:
        click.secho(f"\n{click.wrap_text(text, 96)}", bold=True)

    def tell(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._tell_notice(event)
            return
        is_update, self.alerts[event.id] = event.id in self.alerts, event
        if event.end is None and is_update:
            return
        if event.end is None:
            self._line(event.start, "ALERT", "red", event.message)
        else:
            outcome = _OUTCOMES.get(event.outcome or "", event.outcome)
            self._line(event.end, "over", "green", f"{event.message}: {outcome}")

    def _tell_notice(self, notice: Notice) -> None:
        text = notice.message
        if notice.kind == "model":
            self.models.append(notice.time)
            text = "a model arrived, signed by the trainer; it passed its self-test and is now live"
        elif notice.kind == "committed":
            text = "the model behaved on live readings, so it stays"
        self._line(notice.time, "device", "cyan", text)

    def _line(self, time: float, label: str, colour: str, text: str) -> None:
        click.echo(f"  {self._clock(time)}  {click.style(label.ljust(6), fg=colour)}  {text}")
