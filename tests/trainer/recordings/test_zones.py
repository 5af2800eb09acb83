"""A zone that a file states is heeded, wherever it states it."""

import numpy as np
import pandas as pd
import pytest

from askance.core.errors import AskanceError
from askance.core.model import Stream
from askance_trainer.replay.timeline import written
from support.files import config, read, saved

# Through the night in which New York's clocks go back.
UTC = pd.date_range("2025-11-01 20:00", periods=60, freq="15min", tz="UTC")
NEW_YORK, PLUS_TWO = UTC.tz_convert("America/New_York"), UTC.tz_convert("Etc/GMT-2")
EPOCH = [time.timestamp() for time in UTC]
PLAIN = "%Y-%m-%d %H:%M"


def table(columns):
    return pd.DataFrame({**columns, "t": np.arange(60) / 8}).to_csv(index=False)


def under(heading, times):
    return table({heading: times.strftime(PLAIN)})


def cells(times, layout):
    return table({"Timestamp": times.strftime(layout)})


FILES = {
    **{h: under(h, UTC) for h in ("Date/time UTC", "DateUTC", "dateutc", "utc_time", "Time (GMT)")},
    **{
        h: under(h, PLUS_TWO) for h in ("Time (UTC+2)", "Date, GMT +02:00", "time +0200", "TimeEET")
    },
    "an IANA name in the heading": under("Time [America/New_York]", NEW_YORK),
    "a row of units": under("time", UTC).replace("t\n", "t\nUTC,°C\n", 1),
    "a title": "Time zone: America/New_York\n" + under("time", NEW_YORK),
    "a table of titles": "lat,timezone\n52,GMT\n\n" + table({"time": UTC.strftime(PLAIN), "u": ""}),
    "over the time of day": table({"Date": UTC.date, "Time UTC": UTC.strftime("%H:%M")}),
    "after the time of day": table({"Date": NEW_YORK.date, "Time": NEW_YORK.strftime("%H:%M %Z")}),
    "a column of zones": table(
        {"time": NEW_YORK.strftime(PLAIN), "tz_cd": NEW_YORK.strftime("%Z")}
    ),
    "abbreviations": cells(NEW_YORK, "%d-%b-%y %I:%M:%S %p %Z"),
    "an abbreviation that starts like AM": cells(UTC.tz_convert("Australia/Sydney"), f"{PLAIN} %Z"),
    "an offset and a name": cells(NEW_YORK, f"{PLAIN}:%S %z %Z"),
    "JavaScript's": cells(PLUS_TWO, "%a %b %d %Y %H:%M:%S GMT%z (Eastern European Time)"),
    "an IANA name in the cells": cells(NEW_YORK, f"{PLAIN} America/New_York"),
    "local beside UTC": table({"time": NEW_YORK.strftime(PLAIN), "DateUTC": UTC.strftime(PLAIN)}),
    "local beside epoch": table({"time": NEW_YORK.strftime(PLAIN), "unix": EPOCH}),
    "an unsettled date beside epoch": table(
        {"time": PLUS_TWO.strftime("%d/%m/%y %H:%M"), "ts": EPOCH}
    ),
    "local digits beside epoch": table({"time": NEW_YORK.strftime("%Y%m%d%H%M"), "ts": EPOCH}),
    "capitals": under("START TIME GMT", UTC),
    "two pairs": table(
        {
            f"{part} {zone}": times.strftime(layout)
            for zone, times in (("local", NEW_YORK), ("UTC", UTC))
            for part, layout in (("Date", "%Y-%m-%d"), ("Time", "%H:%M"))
        }
    ),
}


@pytest.mark.parametrize("site", [None, "Europe/Amsterdam"])
@pytest.mark.parametrize("name", FILES)
def test_the_files_own_zone_gives_the_instants_whatever_the_sites(tmp_path, name, site):
    settings = site and config(tmp_path, f"timezone: {site}")
    recording = read(saved(tmp_path, FILES[name]), config=settings)
    assert recording.times.tolist() == EPOCH
    assert recording.stream.sensors == ("t",)


@pytest.mark.parametrize(
    "text",
    [
        under("Time (CET/CEST)", NEW_YORK),
        under("Time of outcome", NEW_YORK),
        "Time zone: (UTC-05:00) Eastern Time\n" + under("time", NEW_YORK),
        table({"time": NEW_YORK.strftime(PLAIN), "serviced": "2025-11-01T20:00Z"}),
    ],
    ids=["local time", "a word with utc in it", "Windows' label", "another date"],
)
def test_what_only_looks_like_a_zone_leaves_the_sites(tmp_path, text):
    recording = read(saved(tmp_path, text), config=config(tmp_path, "timezone: America/New_York"))
    assert recording.times.tolist() == EPOCH


def test_of_two_clocks_the_finer_one_gives_the_times(tmp_path):
    local = pd.date_range("2025-11-01 22:00", periods=60, freq="250ms")
    whole_seconds = EPOCH[0] + np.arange(60) // 4
    recording = read(saved(tmp_path, table({"time": local, "epoch": whole_seconds})))
    np.testing.assert_array_equal(recording.times, EPOCH[0] + np.arange(60) / 4)


def test_an_abbreviation_of_several_zones_needs_the_sites(tmp_path):
    path = saved(tmp_path, cells(UTC.tz_convert("Asia/Shanghai"), f"{PLAIN} %Z"))
    with pytest.raises(AskanceError, match=r"CST is the name of several.*`timezone`"):
        read(path)
    assert read(path, config=config(tmp_path, "timezone: Asia/Shanghai")).times.tolist() == EPOCH


def test_a_loggers_local_times_come_back_as_they_were_and_utc_says_what_it_is(tmp_path):
    logger = read(saved(tmp_path, under("Time, GMT+02:00", PLUS_TWO)))
    assert written(logger, logger.times[:1])[0] == "2025-11-01T22:00:00"
    assert logger.stream.zone == "Etc/GMT-2"
    meter = read(saved(tmp_path, under("Time UTC", UTC)))
    assert written(meter, meter.times[:1])[0] == "2025-11-01T20:00:00+00:00"


def test_a_model_that_learned_wall_clock_times_goes_on_getting_them(tmp_path):
    path = saved(tmp_path, under("Time, GMT+02:00", PLUS_TWO))
    assert read(path, model=Stream("sensors", ("t",), 900.0)).times[0] == EPOCH[0] + 7200
