import numpy as np
import pytest
import torch

from askance.core.errors import AskanceError
from askance.core.settings import WatchSettings
from askance.protocol.bundle import decode_bundle
from askance_trainer.demo import building
from askance_trainer.models.build import build
from askance_trainer.models.shapes import SaeShape
from askance_trainer.recipes.sensors.graph import Graph
from askance_trainer.recipes.sensors.network import Bands
from askance_trainer.training import retrain
from support import office
from support.sites import DAY, NAMES, Device, later, train

LOBBY = NAMES.index("lobby")


def history():
    return building.simulate(14)


def catches_an_offset(model_file, size=2.0):
    device, (times, values) = Device(model_file), later(2)
    values[DAY:, LOBBY] += size
    device.feed(times, values)
    return [name for _, name, _ in device.story] == ["lobby"]


def test_the_vrae_names_a_fault_too():
    assert catches_an_offset(train(*history(), model="vrae", epochs=3).data)


def test_faults_gaps_and_error_codes_in_training_do_not_blind_the_model():
    times, values = history()
    values[3 * DAY : 5 * DAY, LOBBY] += 4
    values[8 * DAY : 8 * DAY + 60, LOBBY] = -999
    values[9 * DAY : 12 * DAY, 0] = np.nan
    values[np.random.default_rng(0).random(values.shape) < 0.05] = np.nan
    trained = train(times, values)
    assert catches_an_offset(trained.data)
    assert [note.split()[0] for note in trained.notes] == ["lobby"]


@pytest.mark.parametrize("days", [[5, 6], [1, 3, 8]], ids=["its one weekend", "again and again"])
def test_a_sensor_with_days_off_is_not_called_faulty(days):
    times, values = building.simulate(16 if len(days) > 2 else 10)
    values.reshape(-1, DAY, len(NAMES))[days, :, LOBBY] -= 6
    assert train(times, values).notes == ()


def test_a_long_gap_in_one_sensor_leaves_the_others_their_limits():
    times, values = history()
    values[2 * DAY : 13 * DAY, NAMES.index("boiler")] = np.nan
    device, (times, values) = Device(train(times, values).data), later(4)
    assert np.median(device.feed(times, values).scores) < 0.7 and device.story == []


def test_a_count_is_never_expected_below_zero():
    times, values = history()
    values[:, 0] = np.random.default_rng(0).poisson(0.5, len(times))
    device, (times, values) = Device(train(times, values).data), later(1)
    values[:, 0] = np.repeat([0, 40], DAY // 2)
    device.feed(times, values)
    assert device.alerts[-1].sensors[0].low == 0


def test_a_constant_sensor_takes_a_small_change_and_an_empty_one_is_not_missed():
    times, values = history()
    values[:, 0], values[:, 1] = 20, np.nan
    trained = train(times, values)
    assert [note.split()[0] for note in trained.notes] == ["boiler", "boiler_return"]
    device, (times, values) = Device(trained.data), later(2)
    values[:, 0], values[:DAY, 1] = np.repeat([20, 20.1, 25], 96), np.nan
    results = device.feed(times, values)
    assert results.scores[:192].max() < 1 <= results.scores[192:].max() < 100
    assert [name for _, name, _ in device.story] == ["boiler"]


@pytest.mark.parametrize(("sensors", "period_s"), [(1, 3600.0), (2, 1.0), (150, 60.0)])
def test_a_few_hundred_frames_do_at_any_size_and_interval(sensors, period_s):
    rng = np.random.default_rng(0)
    times = 1.7e9 + period_s * np.arange(600)
    values = 1e4 + np.sin(np.arange(600) * np.pi / 12)[:, None] + rng.normal(0, 0.1, (600, sensors))
    values[500:, 0] += 4
    device = Device(train(times[:400], values[:400], period_s).data)
    device.feed(times, values, slice(400, None))
    assert [(a.sensors[0].name, a.start < times[505]) for a in device.alerts] == [("0", True)]


def test_the_network_learns_a_relation_that_no_line_can():
    rng = np.random.default_rng(0)
    flow, noise = rng.uniform(-1, 1, 3000), rng.normal(0, 0.02, (3000, 3))
    values, times = np.column_stack([flow, -flow, np.abs(flow)]) + noise, 60.0 * np.arange(3000)
    results = Device(train(times[:2500], values[:2500], 60.0).data).feed(
        times, values, np.s_[2500:]
    )
    assert (results.expected - values[2500:])[:, 2].std() < 0.5 * values[:, 2].std()


def test_readings_with_fewer_decimals_than_the_history_raise_nothing():
    times, values = history()
    values[:, 0] = np.random.default_rng(0).normal(2.9743, 0.0002, len(times)).round(5)
    device, (times, values) = Device(train(times, values).data), later(4)
    values[:, 0] = np.repeat([2.97, 3.2], [3 * DAY, DAY])
    device.feed(times, values)
    assert [alert.start for alert in device.alerts] == [times[3 * DAY]]


def test_too_little_data_says_how_much_it_takes():
    times, values = history()
    with pytest.raises(AskanceError, match="39 frames, and training needs 40"):
        train(times[:39], values[:39])
    assert "40 frames are few" in train(times[:40], values[:40]).notes[0]


def test_a_seed_gives_the_same_model():
    times, values = (part[:400] for part in history())
    assert (
        train(times, values).data == train(times, values).data != train(times, values, seed=1).data
    )


def test_a_first_retraining_keeps_the_weeks_that_the_model_came_from():
    device = Device()
    device.feed(*later(4, new_routine_day=0.5))
    watcher = device.watcher
    new = retrain(watcher.stream, watcher.examples(), WatchSettings(), office.model_file())
    assert new.error < new.previous_error
    assert decode_bundle(new.data).card.examples == 18 * DAY


@pytest.mark.parametrize("shape", [SaeShape(), SaeShape(hidden=(5,), reads_mask=False)])
def test_the_folded_graph_is_the_network_and_no_sensor_sees_itself(shape):
    bands, ones = Bands(build(shape, 1, 6 + 7, seed=0).eval(), 6), np.ones(6 + 7, np.float32)
    for weight in bands.parameters():
        torch.nn.init.normal_(weight, std=0.3, generator=torch.Generator().manual_seed(0))
    graph = Graph(
        bands, 0 * ones, ones, np.zeros((13, 6)), np.ones((3, 6)), np.ones((2, 6)), np.zeros(6)
    )
    frames = torch.linspace(-2, 2, 39).reshape(3, 1, 13)

    def outputs(frames):
        median, widths = graph(frames)
        return torch.cat([median, widths.log()], 1).reshape(3, 3, 6)

    torch.testing.assert_close(outputs(frames), bands(frames), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(outputs(frames + torch.eye(13)[2])[..., 2], outputs(frames)[..., 2])


def test_the_network_narrows_a_lamps_range_while_nobody_is_in():
    rng = np.random.default_rng(0)
    people = np.repeat(rng.random(300) < 0.5, 10)
    lamp = people * (rng.random(3000) < 0.5) * 60
    values = np.column_stack([people, 400 + 300 * people, lamp]) + rng.normal(0, 0.02, (3000, 3))
    times = 60.0 * np.arange(3000)
    device = Device(train(times[:2500], values[:2500], 60.0).data)
    tolerance = device.feed(times, values, np.s_[2500:]).tolerance[:, 2]
    assert device.story == []
    assert tolerance[~people[2500:]].mean() < 0.5 * tolerance[people[2500:]].mean()
