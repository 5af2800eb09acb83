"""Tables that could pass for other tables: blended, shifted, or with text for numbers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.core.errors import AskanceError
from askance.core.model import Stream
from askance_trainer.recordings import chunks
from support.files import config, epoch, read, saved

ROWS = 200
TIMES = pd.date_range("2026-06-14", periods=ROWS, freq="15min")


def logger(level=21, seed=0, late_s=0):
    noise = np.random.default_rng(seed).normal(0, 0.2, ROWS)
    return pd.DataFrame(
        {"time": TIMES + pd.Timedelta(seconds=late_s), "t": (level + noise).round(2)}
    )


def text(table):
    return table.to_csv(index=False, lineterminator="\n")


def with_column(folder, cells, **options):
    table = logger().assign(x=np.resize(np.array(cells, object), ROWS))
    return read(saved(folder, text(table)), **options)


@given(st.sampled_from([12, 21]), st.integers(0, 900), st.integers(0, 150), st.booleans())
def test_two_loggers_with_the_same_headings_are_refused(
    tmp_path_factory, level, late_s, first, framed
):
    folder = tmp_path_factory.getbasetemp()
    office = saved(folder, text(logger()), "office.csv")
    cellar = saved(folder, text(logger(level, 1, late_s)[first:]), "cellar.csv")
    with pytest.raises(AskanceError, match=r"office\.csv and cellar\.csv have different readings"):
        read([office, cellar], config=config(folder, "interval: 1h") if framed else None)


def test_two_loggers_joined_into_one_file_are_refused(tmp_path):
    with pytest.raises(AskanceError, match=r"two parts of data\.csv"):
        read(saved(tmp_path, text(logger()) + text(logger(12, 1, 35))))


@pytest.mark.parametrize(("heading", "ids"), [("Logger", "AB"), ("Serial No", (77, 78))])
def test_two_loggers_that_a_column_tells_apart_are_two_sensors(tmp_path, heading, ids):
    both = pd.concat(
        [logger().assign(**{heading: ids[0]}), logger(12, 1, 35).assign(**{heading: ids[1]})]
    )
    recording = read(saved(tmp_path, text(both.sort_values("time"))))
    assert recording.stream.sensors == tuple(map(str, ids))
    np.testing.assert_allclose(np.nanmean(recording.values, axis=0), [21, 12], atol=0.1)


@given(st.lists(st.integers(1, ROWS - 1), min_size=1, max_size=4, unique=True), st.integers(0, 60))
def test_exports_of_one_logger_join_however_they_were_cut(tmp_path_factory, cuts, overlap):
    table, folder = logger(), tmp_path_factory.getbasetemp()
    stretch = np.searchsorted(sorted(cuts), np.arange(ROWS), "right")
    parts = [table[(stretch % 2 == n) | (np.arange(ROWS) < overlap)] for n in (0, 1)]
    recording = read([saved(folder, text(part), f"{n}.csv") for n, part in enumerate(parts)])
    np.testing.assert_array_equal(recording.values[:, 0], table.t.astype(np.float32))


def test_an_export_with_fewer_decimals_is_the_same_logger(tmp_path):
    rounded = saved(tmp_path, text(logger().round({"t": 1})[150:]), "rounded.csv")
    assert len(read([saved(tmp_path, text(logger())), rounded]).times) == ROWS


STATION = logger().assign(u=logger(seed=1).t, hpa=logger(1000, 2).t, box=logger(35, 3).t)


def without_fields(rows, columns, separator=","):
    lines = [line.split(",") for line in text(STATION).replace(" ", "T").splitlines()]
    for row in rows:
        lines[row + 1] = [cell for at, cell in enumerate(lines[row + 1]) if at not in columns]
    return "\n".join(map(separator.join, lines))


@given(
    st.sets(st.integers(0, ROWS - 1), min_size=1, max_size=10),
    st.sets(st.integers(1, 4), min_size=1, max_size=3),
    st.sampled_from(",;\t "),
)
def test_a_short_row_is_skipped_and_counted(tmp_path_factory, rows, columns, separator):
    path = saved(tmp_path_factory.getbasetemp(), without_fields(rows, columns, separator))
    recording = read(path)
    expected = STATION.drop(list(rows)).iloc[:, 1:].to_numpy(np.float32)
    np.testing.assert_array_equal(recording.values, expected)
    assert recording.notes == (f"Skipped rows with too few fields: {len(rows)}.",)


def test_many_short_rows_are_read_only_if_it_is_their_last_fields_that_are_absent(tmp_path):
    recording = read(saved(tmp_path, without_fields(range(80), {4})))
    expected = STATION.iloc[:, 1:].to_numpy(np.float32, copy=True)
    expected[:80, 3] = np.nan
    np.testing.assert_array_equal(recording.values, expected)
    with pytest.raises(AskanceError, match="80 rows have fewer than the table's 5 fields"):
        read(saved(tmp_path, without_fields(range(80), {2})))


def test_many_shifted_rows_are_noticed_among_sensors_with_like_readings(tmp_path):
    rooms = logger().assign(u=logger(21.5, 1).t, v=logger(22, 2).t)
    lines = text(rooms).splitlines()
    lines[3::4] = [",".join(line.split(",")[i] for i in (0, 2, 3)) for line in lines[3::4]]
    with pytest.raises(AskanceError, match="50 rows have fewer"):
        read(saved(tmp_path, "\n".join(lines)))


def test_separators_and_line_ends_in_quotes_make_no_row_short_or_whole(tmp_path):
    recording = read(saved(tmp_path, text(STATION.assign(note="seen,\nand\nfine", last=1.5))))
    assert len(recording.times) == ROWS
    short = text(STATION.assign(note="a,b,c")).replace(f",{STATION.hpa[0]},", ",", 1)
    assert "Skipped rows with too few fields: 1." in read(saved(tmp_path, short)).notes


@pytest.mark.parametrize(
    "cells",
    [
        ["Clear"] * 9 + ["Overcast"],
        ["low", "medium", "high"],
        [None] * 30 + ["120,120,120,120,120"],
        ["120,120,120"],
        ["120,118,121,120,119", "121,118,121,120,117"],
        ["192.168.100.200", "192.168.100.201"],
        ["1A", "2B", "3C"],
        ["20 °C", "68 °F"],
    ],
    ids=lambda cells: cells[-1],
)
def test_a_column_of_text_is_left_out(tmp_path, cells):
    recording = with_column(tmp_path, cells)
    assert recording.stream.sensors == ("t",)
    assert recording.notes[0].startswith("Left out x: ")


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["closed"], [0, 0]),
        (["on", "off"] * 20 + ["error"], [1, 0]),
        (["Calm", "7.5", "3"], [np.nan, 7.5]),
        (["1,234,567", "1,234,570"], [1234567, 1234570]),
        (["293.5 K", "0"], [293.5, 0]),
        (["5 W", "7"], [5, 7]),
    ],
    ids=str,
)
def test_a_column_of_states_or_of_one_unit_is_a_sensor(tmp_path, cells, first):
    np.testing.assert_array_equal(with_column(tmp_path, cells).values[:2, 1], first)


@pytest.mark.parametrize(
    "cells",
    [
        ["987", "1.01 K"],
        ["987"] * 199 + ["1.01K"],
        ["987 K", "1.01 Mil"],
        ["900 W"] * 100 + ["1.2 kW"] * 100,
    ],
    ids=lambda cells: cells[-1],
)
def test_numbers_on_two_scales_are_refused_however_far_apart(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 1)
    with pytest.raises(AskanceError, match=r"'x' mixes the units .*Formatted data"):
        with_column(tmp_path, cells)
    assert with_column(tmp_path, cells, ignore=("x",)).stream.sensors == ("t",)


def test_numbers_on_two_scales_in_two_files_are_refused(tmp_path):
    early = saved(tmp_path, text(logger()[:100].assign(t=987)), "early.csv")
    with pytest.raises(AskanceError, match="mixes the units none and K"):
        read([early, saved(tmp_path, text(logger()[100:].assign(t="1.01 K")))])


@pytest.mark.parametrize(
    ("cells", "words", "first"),
    [([True, False], "{true: 0, false: 1}", [0, 1]), (["Calm", 4, 5], "{calm: 0}", [0, 4])],
    ids=["booleans", "among numbers"],
)
def test_a_sensors_own_words_apply_to_any_column(tmp_path, cells, words, first):
    settings = config(tmp_path, f"sensors: {{x: {{words: {words}}}}}")
    assert with_column(tmp_path, cells, config=settings).values[:2, 1].tolist() == first


BODY = text(STATION).split("\n", 1)[1]


@pytest.mark.parametrize(
    ("headings", "sensors"),
    [
        (",Temp,Hi,,In\ntime,Out,Temp,Bar,Temp", "Temp Out,Hi Temp,Bar,In Temp"),
        (",Temp,Dew,Air,In\ntime,Out,Pt.,Bar,Hum", "Temp Out,Dew Pt.,Air Bar,In Hum"),
        (",Hall,,Loft,\ntime,t,rh,t,rh", "Hall t,Hall rh,Loft t,Loft rh"),
        ("time,Hall,,Loft,\n,t,rh,t,rh", "Hall t,Hall rh,Loft t,Loft rh"),
        (",Hall,Hall,Loft,Loft\n,t,rh,t,rh\ntime,,,,", "Hall t,Hall rh,Loft t,Loft rh"),
        (",Temp,Hi,,In\ntime,Out,Wind,Bar,Hum", "Temp Out,Hi Wind,Bar,In Hum"),
        ("TIMESTAMP,a,b,c,d\nTS,Volts,Deg C,hPa,mm\n,Min,Avg,Avg,Tot", "a,b,c,d"),
        ("lat,lon,height,utc_offset,model,run\n52,13,38,0,x,y\n\ntime,a,b,c,d", "a,b,c,d"),
        ("Serial,1234,,,\ntime,t,t,p,box", "t,t (2),p,box"),
        ("time,a,b,c,d\n,°C,°C,hPa,°C", "a,b,c,d"),
    ],
)
def test_a_heading_of_two_rows_gives_whole_names(tmp_path, headings, sensors):
    recording = read(saved(tmp_path, f"{headings}\n{BODY}"))
    assert recording.stream.sensors == tuple(sensors.split(","))
    np.testing.assert_array_equal(recording.values, STATION.iloc[:, 1:].to_numpy(np.float32))


def weather_station(times):
    rows = (
        f"{t:%m/%d/%y}\t{time}\t{t.hour}.5\t1{t.hour}\n"
        for t, time in zip(TIMES, times, strict=True)
    )
    return "\t\tTemp\tHi\nDate\tTime\tOut\tTemp\n" + "".join(rows)


def test_a_weather_stations_times_with_a_and_p_are_read(tmp_path):
    path = saved(tmp_path, weather_station(TIMES.strftime("%I:%M %p").str.lower().str.strip("0m")))
    recording = read(path)
    np.testing.assert_array_equal(recording.times, epoch("2026-06-14") + 900 * np.arange(ROWS))
    assert recording.stream.sensors == ("Temp Out", "Hi Temp")
    older = read(path, model=Stream("sensors", ("Out", "Temp"), 900.0))
    assert dict(zip(older.stream.sensors, older.values[0], strict=True)) == {"Out": 0.5, "Temp": 10}


def test_a_time_of_day_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(AskanceError, match="cells of Time, such as '00h00', are no time of day"):
        read(saved(tmp_path, weather_station(TIMES.strftime("%Hh%M"))))
