"""A real device and trainer, on the simulated office, whose config changes between starts."""

import numpy as np
import pytest
from msgspec.structs import replace

from askance.core.errors import AskanceError
from askance.core.kinds import check_fit, framing_mismatch, make_watcher
from askance.core.model import Stream
from askance.core.settings import WatchSettings
from askance_trainer.fleet import task
from support import office, sites

NAMES = sites.NAMES
BROKEN, LAST = NAMES[0], NAMES[-1]
# A model fits worse without one of its sensors, which would bring a retraining of its own.
SETTINGS = WatchSettings.from_plain({"retraining": {"creep": 9}})


class Office:
    """`BROKEN` reads far too high from row 100 to row 219. `attic` is a sensor with no history."""

    def __init__(self, world):
        self.times, values = sites.later(9)
        self.readings = dict(zip(NAMES, values.T.copy(), strict=True))
        self.readings["attic"] = 10 + 0.5 * self.readings[NAMES[3]]
        self.readings[BROKEN][100:220] += 500
        self.node, self.row = world.add(model=None), 0
        self.node.make_watcher, self.node.model = make_watcher, office.model_file()
        self.node.settings = SETTINGS
        self.restart({name: name for name in NAMES}).play(130)
        (self.alert,) = self.node.device.open_alerts()

    def restart(self, sources):
        self.node.stop()
        self.node.stream = replace(office.recording().stream, sensors=tuple(sources))
        self.node.sources = sources
        self.node.start()
        return self

    def play(self, until):
        rows, self.row = slice(self.row, until), until
        values = np.column_stack([self.readings[each][rows] for each in self.node.sources.values()])
        self.node.call("feed", values, self.times[rows])
        return self

    @property
    def story(self):
        latest = {alert.id: alert for alert in self.node.raised}
        return [(alert.sensors[0].name, alert.outcome) for alert in latest.values()]

    def remembered(self, name):
        watcher = self.node.device._runner.live.watcher
        values = watcher.examples()["values"][:, watcher.stream.sensors.index(name)]
        return np.count_nonzero(~np.isnan(values))


def test_sensors_are_added_removed_renamed_and_reordered_while_an_alert_is_open(calm_world):
    world, site = calm_world, Office(calm_world)
    node, model = site.node, site.node.status.model
    world.workers.train = lambda job: task.train(job, 0)
    site.restart({"attic": "attic", **{n: n for n in NAMES[-2:0:-1]}, "furnace": BROKEN})
    (alert,) = node.device.open_alerts()
    assert (alert.id, alert.sensors[0].name) == (site.alert.id, "furnace")
    assert node.raised[-1] == alert and alert.message.startswith("furnace ")
    assert (node.status.model, node.status.problems) == (model, ())
    assert site.remembered(NAMES[1]) == 130
    assert node.said("has not learned 'attic'") and node.said(f"without {LAST!r}")

    site.play(300).restart(node.sources).play(1100)
    assert site.story == [("furnace", "recovered")] and not node.status.retraining
    site.play(1140)
    assert node.said("enough data to learn attic")
    world.until(lambda: node.status.phase == "probation")
    site.play(1210)
    assert (node.status.phase, node.status.release) == ("watching", 1)
    assert (site.remembered("attic"), site.remembered(NAMES[1])) == (1080, 1210)
    site.readings["attic"][1230:] += 4
    site.restart(node.sources).play(1260)
    assert site.story == [("furnace", "recovered"), ("attic", None)]
    assert node.device.surprise()["attic"] > 1


def test_the_alert_of_a_removed_sensor_ends_and_does_not_return(calm_world):
    site = Office(calm_world).restart({name: name for name in NAMES[1:]}).play(300)
    assert site.story == [(BROKEN, "sensor removed")]


def test_a_mistaken_config_costs_no_memory_and_old_states_do_not_pile_up(calm_world):
    site = Office(calm_world)
    site.restart({LAST: LAST}).play(131).restart({name: name for name in NAMES})
    assert site.remembered(NAMES[1]) == 130
    for count in range(1, 5):
        site.restart({name: name for name in NAMES[:-count]})
    assert site.remembered(NAMES[1]) == 130
    assert len([*site.node.folder.glob("memory-*")]) == 3


def test_check_is_told_what_a_change_will_do():
    model = Stream("sensors", ("a", "b", "c"), 60.0, kinds={"c": "state"})
    assert framing_mismatch(replace(model, sensors=("c", "b", "a")), model) is None
    said = framing_mismatch(Stream("sensors", ("a", "b", "d"), 300.0), model)
    for part in ("interval is 5 min", "empty memory", "not learned 'd'", "without 'c'"):
        assert part in said
    others = Stream("sensors", ("a", "x", "y"), 60.0)
    with pytest.raises(AskanceError, match=r"other sensors.*renamed_from"):
        check_fit(others, model)
    check_fit(replace(others, renamed={"b": "x"}), model)
