import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from askance.core.errors import AskanceError
from askance.core.events import Alert, Finding
from askance.core.model import Limit, Stream
from askance.core.results import Results
from askance.core.supervision.handling import Period
from askance.core.supervision.supervisor import Supervisor
from askance.protocol.packing import pack, unpack

NAN, COLD, WARM = np.nan, -18.0, -9.2
FREEZER = Limit(high=-15, delay_s=120, severity="critical")
DRIFT = Alert(id="d", kind="drift", start=0, peak=2, sensors=(Finding("room", 1, 2),), message="")


class Shop:
    """A supervisor around a watcher that says what the test tells it to."""

    def __init__(self, limit=FREEZER, name="freezer"):
        stream = Stream("sensors", ("room", name), 60.0, units={name: "°C"}, limits={name: limit})
        self.learned, self.unread, self.events, self.time, self._saying = {}, [], [], 0.0, []
        self.supervisor = Supervisor(stream, lambda: [*self.learned.values()])

    def feed(self, *readings):
        values = np.array([[20, reading] for reading in readings], np.float32)
        times = self.time + 60 * np.arange(1, len(readings) + 1)
        self.time = float(times[-1])
        results = self.supervisor.feed(self._score, values, times)
        self.events += results.events
        return results

    def say(self, alert):
        self._saying = [alert]
        self.feed(COLD)
        return self.alerts[-1]

    def _score(self, values, times, unread):
        results = Results.unassessed(times)
        self.unread += (np.zeros(values.shape, bool) if unread is None else unread).tolist()
        results.events, self._saying = self._saying, []
        self.learned |= {alert.id: alert for alert in results.events}
        self.learned = {key: alert for key, alert in self.learned.items() if alert.end is None}
        return results

    @property
    def alerts(self):
        return [event for event in self.events if isinstance(event, Alert)]


def test_a_limit_alerts_once_it_has_been_passed_for_long_enough():
    shop = Shop()
    assert not shop.feed(WARM, WARM, COLD, -15, -15, -15, -15).events
    results = shop.feed(-14, NAN, WARM, np.inf, NAN, NAN, NAN, COLD, COLD, COLD)
    assert results.alarms.tolist() == [False] * 2 + [True] * 7 + [False]
    assert results.scores[2] == 1
    raised, ended = shop.alerts
    assert (raised.kind, raised.severity, raised.since, raised.start) == (
        "limit",
        "critical",
        480,
        600,
    )
    assert raised.message == "freezer reached -9.2 °C, above its limit of -15 °C"
    assert raised.sensors == (Finding("freezer", WARM, None, None, -15, "°C", 600),)
    assert (ended.id, ended.outcome) == (raised.id, "recovered")


def test_a_reading_that_hovers_at_its_limit_does_not_chatter():
    shop = Shop(Limit(high=-15))
    shop.feed(*[WARM, *[COLD] * 8] * 50)
    assert len({alert.id for alert in shop.alerts}) == 3


@given(
    st.lists(st.sampled_from([NAN, np.inf, -1, 0.1, 0.5, 0.7, 3]), min_size=2, max_size=40),
    st.sampled_from([0, 60, 200]),
    st.data(),
)
def test_limit_alerts_are_true_and_the_same_however_the_rows_are_cut(readings, delay_s, data):
    limit = Limit(0.1, 0.7, delay_s)
    whole, first, second = Shop(limit), Shop(limit), Shop(limit)
    whole.feed(*readings)
    for reading in readings:
        first.feed(reading)
    assert first.events == whole.events
    for alert in whole.alerts:
        (finding,) = alert.sensors
        assert finding.observed == readings[round(finding.time / 60) - 1] in (-1, 3)
        assert ("above" in alert.message) == (finding.observed == 3)
        assert alert.start - alert.since >= delay_s
    if delay_s == 0:
        assert bool(whole.alerts) == any(reading in (-1, 3) for reading in readings)
    cut, before = data.draw(st.integers(1, len(readings) - 1)), Shop(limit)
    before.feed(*readings[:cut])
    second.supervisor.restore(unpack(pack(before.supervisor.state()), dict), {})
    second.time = before.time
    second.feed(*readings[cut:])
    assert before.events + second.events == whole.events


def test_no_verdict_budget_or_maintenance_silences_a_limit():
    shop = Shop(Limit(high=-15))
    shop.supervisor.set_maintenance(Period((), 0, 1e6, "ann"), 0)
    (alert,) = shop.feed(WARM).events
    assert alert.snoozed_until is None
    (notice,) = shop.supervisor.verdict(None, alert.id, "normal", shop.time)
    assert "cannot be called normal" in notice.message
    assert shop.feed(WARM).alarms.all() and shop.supervisor.open_alerts() == [alert]
    assert shop.supervisor.wanted(np.zeros(2, bool)).tolist() == [False, True]


def test_a_breach_follows_a_renamed_sensor_and_is_dropped_with_its_limit():
    shop, renamed, eased = Shop(), Shop(name="chest"), Shop(Limit(high=0))
    shop.feed(WARM, WARM, WARM)
    renamed.supervisor.restore(shop.supervisor.state(), {"freezer": "chest"})
    (alert,) = renamed.supervisor.open_alerts()
    assert alert.id == shop.alerts[0].id and alert.message.startswith("chest reached")
    eased.supervisor.restore(shop.supervisor.state(), {})
    assert not eased.supervisor.open_alerts()


def test_an_acknowledgement_holds_until_the_alert_grows_worse():
    shop = Shop()
    shop.say(DRIFT)
    notice, update = shop.supervisor.acknowledge("d", "ann", shop.time)
    assert "ann" in notice.message and update == replace(DRIFT, acknowledged_by="ann")
    assert shop.say(replace(DRIFT, peak=3)).acknowledged_by == "ann"
    assert shop.say(replace(DRIFT, severity="critical")).acknowledged_by is None
    assert shop.say(DRIFT).acknowledged_by is None


def test_a_snooze_covers_a_repeat_but_nothing_else_and_expires_aloud():
    shop = Shop()
    shop.say(DRIFT)
    assert shop.supervisor.snooze("d", 600, "ann", shop.time)[1].snoozed_until == 660
    shop.say(replace(DRIFT, end=120))
    again = replace(DRIFT, id="again", start=180)
    assert shop.say(again).snoozed_until == 660
    assert shop.say(replace(again, id="other", kind="stuck")).snoozed_until is None
    assert shop.say(replace(again, id="worse", severity="critical")).snoozed_until is None
    assert not shop.feed(*[COLD] * 5).events
    assert shop.feed(*[COLD] * 5).events == [again]


def test_maintenance_hides_its_sensors_for_its_time_and_snoozes_their_alerts():
    shop = Shop()
    shop.say(DRIFT)
    (notice,) = shop.supervisor.set_maintenance(Period(("room",), 180, 300, "ann", "paint"), 60)
    assert "ann" in notice.message and "paint" in notice.message
    shop.feed(*[COLD] * 6)
    assert shop.unread == [[120 < time < 360, False] for time in range(60, 421, 60)]
    assert [alert.snoozed_until for alert in shop.alerts] == [None, 300, None]
    assert not shop.supervisor.periods


def test_maintenance_ends_for_some_sensors_or_for_all():
    supervisor = Shop().supervisor
    supervisor.set_maintenance(Period(("room", "freezer"), 0, 300, "ann"), 0)
    supervisor.set_maintenance(Period((), 900, 999, "ann"), 0)
    supervisor.end_maintenance(["room"], "bo", 0)
    assert [period.sensors for period in supervisor.periods] == [("freezer",), ()]
    assert len(supervisor.end_maintenance([], "bo", 0)) == 2 and not supervisor.periods


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.acknowledge("nope", "ann", 0), "no open alert"),
        (lambda s: s.acknowledge("d", "a\nb", 0), "printable"),
        (lambda s: s.snooze("d", 1e9, "ann", 0), "up to 30 days"),
        (lambda s: s.snooze("d", NAN, "ann", 0), "up to 30 days"),
        (lambda s: s.set_maintenance(Period(("rom",), 0, 9, "ann"), 0), "is it 'room'"),
        (lambda s: s.set_maintenance(Period((), 0, np.inf, "ann"), 0), "up to 366 days"),
        (lambda s: s.end_maintenance([], "ann", 0), "no maintenance"),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(call, cause):
    shop = Shop()
    shop.say(DRIFT)
    before = msgspec.to_builtins(shop.supervisor.state())
    with pytest.raises(AskanceError, match=cause):
        call(shop.supervisor)
    assert msgspec.to_builtins(shop.supervisor.state()) == before
