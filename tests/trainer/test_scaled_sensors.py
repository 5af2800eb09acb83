import numpy as np
import pytest

from askance.core.errors import AskanceError
from askance.core.model import Limit
from askance.node.actions import Now
from askance.node.intake.sensors import SensorIntake
from support import files

START = 1_800_000_000
SITE = """
interval: 1m
timezone: UTC
sensors:
  power: {topic: power, scale: 0.001, valid: [0, 5]}
  energy: {topic: energy, scale: 0.001, kind: counter}
  room: {topic: room, limit: {max: 30, for: 30m, severity: critical}}
"""
READINGS = [(1500, 1000, 20), (2500, 1100, 21), (9000, 1300, 22)]


def test_scale_gives_the_same_frames_live_and_from_a_file(tmp_path):
    config = files.config(tmp_path, SITE)
    intake, live = SensorIntake(config.stream, config.sensors, None, Now(START - 30, 0)), []
    lines = ["time,power,energy,room"]
    for minute, row in enumerate(READINGS):
        for topic, value in zip(config.sensors, row, strict=True):
            intake.receive(topic, str(value).encode(), False, 60 * minute + 29)
        now = Now(START + 60 * minute + 1, 60 * minute + 31)
        live += [frame for values, _ in intake.advance(now) for frame in values]
        lines.append(",".join(map(str, [np.datetime64(START + 60 * minute, "s"), *row])))
    recording = files.read(files.saved(tmp_path, "\n".join(lines)), config=config)
    expected = [[1.5, np.nan, 20], [2.5, 6, 21], [np.inf, 12, 22]]
    np.testing.assert_allclose(live, expected, rtol=1e-6)
    np.testing.assert_allclose(recording.values, expected, rtol=1e-6)
    assert recording.stream.limits == {"room": Limit(None, 30, 1800, "critical")}


@pytest.mark.parametrize(
    ("keys", "mistake"),
    [
        ("scale: 0", "other than 0"),
        ("scale: .nan", "finite"),
        ("limit: {for: 5m}", "needs a min"),
        ("limit: {min: 2, max: 1}", "above its max"),
        ("limit: {max: .nan}", "finite"),
        ("limit: {max: 1, severity: loud}", "not known"),
    ],
)
def test_a_scale_or_a_limit_that_cannot_work_is_refused(tmp_path, keys, mistake):
    with pytest.raises(AskanceError, match=mistake):
        files.config(tmp_path, f"sensors: {{a: {{{keys}}}}}")
