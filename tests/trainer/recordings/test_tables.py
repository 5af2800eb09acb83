"""Which sensors a table holds, and how they get onto one clock."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.core.errors import AskanceError
from askance.core.framing.framer import Framer
from askance.core.framing.readings import Readings
from askance.core.framing.rules import SensorRules
from askance.core.model import Stream
from askance_trainer.recordings import chunks
from askance_trainer.recordings.order import Order
from support.files import config, epoch, read, saved

START = epoch("2024-05-01")
NAN = np.nan


def stamp(seconds):
    return pd.Timestamp(START + seconds, unit="s").isoformat()


def wide(step_s=60, first=0, **columns):
    table = pd.DataFrame(columns)
    table.insert(0, "time", [stamp(step_s * (first + row)) for row in range(len(table))])
    return table.to_csv(index=False)


def columns_of(recording):
    return dict(zip(recording.stream.sensors, recording.values.T.tolist(), strict=True))


def assert_columns(recording, expected):
    assert recording.stream.sensors == tuple(expected)
    np.testing.assert_allclose(recording.values.T, list(expected.values()), rtol=1e-6)


def test_notes_say_which_columns_were_left_out_and_why(tmp_path):
    text = wide(row=[1, 2, 3], t=[5, 7, 6], who=["a", "b", "c"], spare=NAN, fault=0, anomaly=0)
    recording = read(saved(tmp_path, text), ignore=("Fault",))
    assert recording.stream.sensors == ("t", "anomaly")
    assert set(recording.notes) == {
        "Left out fault: ignored as asked.",
        "Left out row: a row counter.",
        "Left out who: text, not numbers.",
        "Left out spare: empty.",
        "anomaly is used as a sensor. If it is a label, pass --ignore 'anomaly'",
    }


def test_a_meter_that_rises_by_one_and_a_temperature_called_t_are_sensors(tmp_path):
    text = wide(kWh=28480 + np.arange(30), T=20 + np.sin(np.arange(30)))
    assert read(saved(tmp_path, text)).stream.sensors == ("kWh", "T")


def test_an_unknown_column_to_ignore_gets_a_suggestion(tmp_path):
    with pytest.raises(AskanceError, match=r"anomly.*Did you mean 'anomaly'"):
        read(saved(tmp_path, wide(t=[1.5, 2], anomaly=0)), ignore=("anomly",))


def test_a_nearly_regular_table_keeps_its_rows_and_their_times(tmp_path):
    seconds = [0, 59, 120, 180, 300, 360, 421, 480, 864_000, 864_060]
    text = "time,t\n" + "".join(f"{stamp(s)},{s / 7}\n" for s in seconds)
    recording = read(saved(tmp_path, text))
    assert (recording.times - START).tolist() == seconds
    assert recording.stream.period_s == 60


def test_an_empty_cell_is_missing_but_a_slower_sensor_is_held(tmp_path):
    text = wide(quick=[1, 2, NAN, 4, 5, 6, 7], slow=[10, NAN, 20, NAN, 30, NAN, 40])
    expected = {"quick": [1, 2, NAN, 4, 5, 6, 7], "slow": [10, 10, 20, 20, 30, 30, 40]}
    assert_columns(read(saved(tmp_path, text)), expected)


def test_irregular_readings_give_the_frames_of_the_live_device(tmp_path):
    rng = np.random.default_rng(0)
    seconds, which = np.cumsum(rng.integers(1, 40, 300)), rng.integers(0, 2, 300)
    values = rng.normal(size=300).round(3)
    rows = (f"{stamp(s)},{'ba'[w]},{v}\n" for s, w, v in zip(seconds, which, values, strict=True))
    path = saved(tmp_path, "time,sensor,value\n" + "".join(rows))
    recording = read(path, config=config(tmp_path, "interval: 1m"))
    assert set(np.diff(recording.times)) == {60} and recording.times[0] % 60 == 0
    live = Framer([SensorRules()] * 2, 60).frames(
        Readings(which, START + seconds, values), recording.times
    )
    for index, name in enumerate("ba"):
        np.testing.assert_allclose(columns_of(recording)[name], live[:, index], atol=1e-6)


HOME_ASSISTANT = f"""entity_id,state,last_changed
sensor.boiler,60,{stamp(0)}Z
sensor.boiler,unavailable,{stamp(7000)}Z
sensor.boiler,62.5,{stamp(18000)}Z
binary_sensor.door,on,{stamp(0)}Z
binary_sensor.door,off,{stamp(17000)}Z
climate.hall,heat,{stamp(0)}Z
climate.hall,cool,{stamp(7200)}Z
"""


def test_a_home_assistant_state_holds_until_it_changes_or_is_unavailable(tmp_path):
    recording = read(saved(tmp_path, HOME_ASSISTANT), config=config(tmp_path, "interval: 1h"))
    expected = {
        "sensor.boiler": [60, 60, NAN, NAN, NAN, 62.5],
        "binary_sensor.door": [1, 1, 1, 1, 1, 0],
    }
    assert_columns(recording, expected)
    assert "Left out climate.hall: text, not numbers." in recording.notes


def test_a_device_config_picks_the_columns_and_names_them(tmp_path):
    text = """
    interval: 1h
    sensors:
      boiler: {topic: a, valid: [0, 61]}
      mode: {topic: b, column: climate.hall, kind: state, words: {heat: 1, cool: -1}}
    """
    path = saved(tmp_path, HOME_ASSISTANT)
    expected = {"boiler": [60, 60, NAN, NAN, NAN, np.inf], "mode": [1, 1, -1, -1, -1, -1]}
    assert_columns(read(path, config=config(tmp_path, text)), expected)
    with pytest.raises(AskanceError, match=r"mode has no column.*Did you mean 'climate\.hall'"):
        read(path, config=config(tmp_path, text.replace("climate.hall", "climate.hal")))


def test_a_counter_becomes_a_rate_at_full_precision(tmp_path):
    path = saved(tmp_path, wide(3600, meter=[90_000_000.25, 90_000_000.75, 90_000_002, 1], t=5))
    recording = read(path, config=config(tmp_path, "sensors: {meter: {kind: counter}}"))
    assert_columns(recording, {"meter": [NAN, 0.5, 1.25, 1.25], "t": [5] * 4})


def test_a_sensor_has_the_configs_settings_or_else_the_models_kind(tmp_path):
    path = saved(tmp_path, wide(3600, meter=[10, 12, 15], flow=[4, 6, 9], t=5))
    recording = read(
        path,
        config=config(tmp_path, "sensors: {flow: {unit: l/s}}"),
        model=Stream(
            "sensors", ("meter", "flow", "t"), 3600.0, None, {"meter": "counter", "flow": "counter"}
        ),
    )
    assert_columns(recording, {"meter": [NAN, 2, 3], "flow": [4, 6, 9], "t": [5] * 3})
    assert recording.stream.kinds == {"meter": "counter"}
    assert recording.stream.units == {"flow": "l/s"}


def influx(*tables):
    text = ""
    for tags, field, values in tables:
        text += "#group,false,false,false,false,true,true\n#default,_result,,,,,\n"
        text += ",".join(["", "result,table,_time,_value,_field,_measurement", *tags]) + "\n"
        for row, value in enumerate(values):
            text += ",".join([f",,0,{stamp(60 * row)}Z,{value},{field},air", *tags.values()]) + "\n"
        text += "\n"
    return text


def test_influxdb_tables_with_different_tags_are_all_read(tmp_path):
    text = influx(
        ({"room": "hall"}, "temp", [20.5, 21, 22]),
        ({"floor": "2", "room": "loft"}, "temp", [17, 18, 19]),
        ({}, "fan", ["true", "false", "true"]),
    )
    expected = {"temp.hall": [20.5, 21, 22], "temp.loft.2": [17, 18, 19], "fan": [1, 0, 1]}
    assert_columns(read(saved(tmp_path, text)), expected)


def test_a_tagged_sensor_is_found_in_a_later_export_that_holds_only_it(tmp_path):
    path = saved(tmp_path, influx(({"room": "hall"}, "temp", [20.5, 21, 22])))
    assert read(path).stream.sensors == ("temp",)
    model = Stream("sensors", ("temp.hall", "temp.loft"), 60.0, "UTC")
    assert_columns(read(path, model=model), {"temp.hall": [20.5, 21, 22]})


def test_rows_that_share_a_time_are_told_apart_by_whichever_column_does(tmp_path):
    rows = (
        f"{stamp(60 * n)},{unit},{n + base},50\n"
        for n in range(6)
        for unit, base in (("N", 0.5), ("S", 9))
    )
    recording = read(saved(tmp_path, "time,wing,temp,rh\n" + "".join(rows)))
    assert recording.stream.sensors == ("N.temp", "N.rh", "S.temp", "S.rh")
    assert recording.values[1].tolist() == [1.5, 50, 10, 50]


def test_files_join_in_time_and_side_by_side(tmp_path):
    files = [
        saved(tmp_path, wide(first=2, b=[7, 8, 9], A=[3, 4.5, 5]), "later.csv"),
        saved(tmp_path, wide(a=[1, 2, 3], b=[5, 6, 7]), "earlier.csv"),
        saved(tmp_path, wide(c=[0, 1, 0, 1, 0]), "other.csv"),
    ]
    expected = {"b": [5, 6, 7, 8, 9], "A": [1, 2, 3, 4.5, 5], "c": [0, 1, 0, 1, 0]}
    assert_columns(read(files), expected)


def test_a_replay_takes_the_models_names_and_interval(tmp_path):
    path = saved(tmp_path, wide(30, first=1, **{"Rh 1": [1, 3, 5, 7], "T1": 20, "new": 0}))
    recording = read(path, model=Stream("sensors", ("t1", "RH_1"), 60.0))
    assert_columns(recording, {"RH_1": [2, 6], "t1": [20, 20]})
    assert "Left out new: not in the model." in recording.notes


def test_a_stray_row_from_1970_does_not_fill_the_years_between(tmp_path):
    rows = "".join(f"{stamp(n * n)},{n}.5\n" for n in range(30))
    assert len(read(saved(tmp_path, f"time,t\n1970-01-01T00:00:05,1\n{rows}")).times) < 100


def test_more_sensors_than_a_model_takes_are_refused(tmp_path):
    with pytest.raises(AskanceError, match="1,001 sensors"):
        read(saved(tmp_path, wide(**{f"s{n}": [0.5, 2] for n in range(1001)})))


def test_reading_holds_little_more_than_one_copy_of_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 40_000)
    values = np.random.default_rng(0).integers(0, 99, (20_000, 40))
    table = pd.DataFrame(values).add_prefix("s").assign(time=START + np.arange(20_000))
    table.to_csv(tmp_path / "data.csv", index=False)
    tracemalloc.start()
    recording = read(tmp_path / "data.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(recording.values, values)
    assert peak < 2 * values.size * 8


@given(st.lists(st.tuples(st.integers(0, 8), st.none() | st.integers(0, 3)), min_size=1))
def test_repeated_times_give_the_mean_of_their_readings_in_any_order(rows):
    times, values = np.array(rows, float).T
    order, expected = Order.of([times]), pd.Series(values).groupby(times).mean()
    np.testing.assert_array_equal(order.times, expected.index)
    np.testing.assert_allclose(order.apply(values)[0], expected)


@pytest.mark.parametrize(
    ("name", "shape", "period_s", "start", "first"),
    [
        ("exports/grafana_counter.csv", (721, 1), 3600, "2026-02-13 12:00", 28480),
        ("exports/grafana_epoch_ms.csv", (641, 6), 30, "2024-09-05 18:43", 0.0034),
        ("exports/hobo_am_pm.csv", (49, 1), 5400, "2019-11-05 14:00+01:00", 21.855),
        ("exports/hobo_semicolon.txt", (1498, 2), 900, "2021-04-08 23:00+02:00", 18.771),
        ("exports/home_assistant.csv", (2521, 1), 5, "2025-09-17 16:00", 0.321),
        ("exports/influxdb_annotated.csv", (361, 3), 10320, "2024-11-01 19:18:47.683", 62.06352),
        ("exports/r_row_names.txt", (2665, 6), 60, "2015-02-02 14:19", 23.7),
        ("house/original.csv", (19735, 28), 600, "2016-01-11 17:00", 60),
        ("lbnl/MZVAV-2-2.csv", (37440, 18), 60, "2007-08-28", 77.13),
        ("lbnl/SZVAV.csv", (15839, 15), 60, "2017-09-11", 72.29),
        (
            "single/machine_temperature_system_failure.csv",
            (22683, 1),
            300,
            "2013-12-02 21:15",
            73.96732,
        ),
        ("calit2/CalIt2.data", (5040, 2), 1800, "2005-07-24", 0),
    ],
)
def test_real_exports_are_read_as_they_are(data, name, shape, period_s, start, first):
    recording = read(data / name)
    assert (recording.values.shape, recording.stream.period_s) == (shape, period_s)
    assert recording.times[0] == pytest.approx(epoch(start), abs=1e-3)
    assert recording.values[0, 0] == pytest.approx(first)


def test_every_skab_row_becomes_one_frame(data):
    paths = sorted(data.glob("skab/*/*.csv"))
    assert paths
    for path in paths:
        expected = pd.read_csv(path, sep=";").iloc[:, 1:9].to_numpy(np.float32)
        np.testing.assert_array_equal(
            read(path, ignore=("anomaly", "changepoint")).values, expected
        )
