"""One table, saved in the ways that spreadsheets, Windows and people save it."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.core.errors import AskanceError
from askance_trainer.recordings import cells, chunks
from support.files import epoch, read, saved

ROWS = 120
TIMES = pd.date_range("2024-03-12 20:00", periods=ROWS, freq="10min")
TABLE = pd.DataFrame(
    {
        "time": TIMES,
        "Temp °C": np.round(3 * np.sin(np.arange(ROWS) / 9), 2),
        "power": np.round(1200 + 400 * np.cos(np.arange(ROWS) / 5), 1),
        "pump": np.arange(ROWS) // 7 % 2,
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)


def written(table=TABLE, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n", **options})


def with_times(times):
    return written(TABLE.assign(time=times))


SPELLINGS = {
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows code page": CLEAN.encode("cp1252"),
    "Excel's Unicode text": written(sep="\t").replace("\n", "\r\n").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": written(sep=";", decimal=","),
    "quoted decimal commas": written(decimal=","),
    "thousands commas": written(TABLE.assign(power=TABLE.power.map("{:,}".format))),
    "thousands points": re.sub(r";1(\d{3},)", r";1.\1", written(sep=";", decimal=",")),
    "thousands spaces": re.sub(r";1(\d{3},)", ";1\xa0\\1", written(sep=";", decimal=",")),
    "typographic minus": CLEAN.replace(",-", ",\N{MINUS SIGN}"),
    "negatives in brackets": re.sub(r",-([\d.]+)", r",(\1)", CLEAN),
    "units in cells": written(TABLE.assign(power=TABLE.power.map("{} W".format))),
    "on and off": written(TABLE.assign(pump=TABLE.pump.map({0: "OFF", 1: "On"}))),
    "true and false": written(TABLE.assign(pump=TABLE.pump == 1)),
    "spaces after separators": CLEAN.replace(",", ", "),
    "everything quoted": written(quoting=1),
    "separator at line ends": CLEAN.replace("\n", ",\n"),
    "separator at the ends of data lines": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "title rows": "Plant room,,,\n2024-04-01,,,\nExported,2024-04-01,,\n,,,\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + written(sep=";"),
    "a row of groups": "When,Values,,\n" + CLEAN,
    "a row of units": f"{HEADER}\n,°C,W,-\n{BODY}",
    "a totals row": CLEAN + "Total,1.5,99999,60\n,,,\n\n",
    "joined files": CLEAN + CLEAN,
    "newest first": written(TABLE[::-1]),
    "shuffled, with repeats": written(
        pd.concat([TABLE, TABLE[:30]]).sample(frac=1, random_state=0)
    ),
    "the time last": written(TABLE[["Temp °C", "power", "pump", "time"]]),
    "pandas' index": written(index=True),
    "R's row names": written(index=True, index_label=False),
    "R's row names and a separator at line ends": written(
        index=True, index_label=False, lineterminator=",\n"
    ),
    "a column of remarks": written(TABLE.assign(remarks="seen; fine")),
    "day first": with_times(TIMES.strftime("%d/%m/%Y %H:%M")),
    "month first, with AM and PM": with_times(TIMES.strftime("%m/%d/%y %I:%M:%S %p")),
    "a and p": with_times(TIMES.strftime("%m/%d/%y %I:%M %p").str.lower().str.rstrip("m")),
    "date and time apart, with a. m.": written(
        TABLE.assign(
            time=TIMES.strftime("%I:%M %p").str.replace("M", ". m.").str.lower(),
            day=TIMES.strftime("%d.%m.%Y"),
        )
    ),
    "month names": with_times(TIMES.strftime("%a, %d %b %Y %H:%M")),
    "month name first": with_times(TIMES.strftime("%B %d, %Y %I:%M %p")),
    "no time at midnight": with_times(TIMES.strftime("%d.%m.%Y %H:%M").str.replace(" 00:00", "")),
    "digits only": with_times(TIMES.strftime("%Y%m%d%H%M%S")),
    "spreadsheet serials": with_times((TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")),
    "epoch seconds": with_times([round(time.timestamp()) for time in TIMES]),
    "epoch nanoseconds": with_times([time.value for time in TIMES]),
    "an offset": with_times((TIMES + pd.Timedelta("330min")).strftime("%Y-%m-%dT%H:%M:%S+0530")),
    "date and time apart": written(
        TABLE.assign(time=TIMES.strftime("%H:%M"), day=TIMES.strftime("%d.%m.%Y"))
    ),
    "a second clock": written(TABLE.assign(epoch=[time.timestamp() for time in TIMES])),
}


def assert_is_the_table(recording):
    assert recording.stream.sensors == ("Temp °C", "power", "pump")
    assert recording.stream.period_s == 600
    np.testing.assert_array_equal(
        recording.times, epoch("2024-03-12 20:00") + 600 * np.arange(ROWS)
    )
    np.testing.assert_array_equal(recording.values, TABLE.iloc[:, 1:].to_numpy(np.float32))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_like_the_clean_file(tmp_path, spelling):
    assert_is_the_table(read(saved(tmp_path, SPELLINGS[spelling])))


def test_compressed_and_parquet_files_read_like_the_clean_one(tmp_path):
    assert_is_the_table(read(saved(tmp_path, gzip.compress(CLEAN.encode()), "data.csv.gz")))
    TABLE.set_index("time").to_parquet(tmp_path / "data.parquet")
    assert_is_the_table(read(tmp_path / "data.parquet"))


@pytest.mark.parametrize("spelling", ["thousands points", "joined files", "a totals row"])
def test_the_size_of_the_pieces_read_makes_no_difference(tmp_path, monkeypatch, spelling):
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 1)
    assert_is_the_table(read(saved(tmp_path, SPELLINGS[spelling])))


@pytest.mark.parametrize("cell", ["", "NaN", "unavailable", "#DIV/0!", "about 3"])
def test_a_cell_without_a_number_is_missing_and_keeps_its_row(tmp_path, cell):
    recording = read(saved(tmp_path, CLEAN.replace(",0.0,", f",{cell},", 1)))
    assert recording.values.shape == (ROWS, 3)
    assert np.argwhere(np.isnan(recording.values)).tolist() == [[0, 0]]
    assert any(repr(cell) in note for note in recording.notes) == (cell in ("#DIV/0!", "about 3"))


def test_a_line_garbled_by_a_power_cut_is_skipped_and_counted(tmp_path):
    lines = CLEAN.splitlines(keepends=True)
    lines[50] = lines[50].rstrip()
    recording = read(saved(tmp_path, "".join(lines)))
    assert len(recording.times) == ROWS - 2
    assert "Skipped rows with too many fields: 1." in recording.notes


@pytest.mark.parametrize(("mark", "separator"), [(",", ","), (".", ";")])
def test_a_mark_that_could_mean_thousands_is_asked_about(tmp_path, mark, separator):
    table = TABLE[["time"]].assign(meter=[f"28{mark}{n + 400}" for n in range(ROWS)])
    path = saved(tmp_path, written(table, sep=separator))
    with pytest.raises(AskanceError, match=r"28.400 could .* --decimal"):
        read(path)
    assert read(path, decimal=separator.replace(",", ".").replace(";", ",")).values[0, 0] == 28400
    assert read(path, decimal=mark).values[0, 0] == np.float32(28.4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (f"{HEADER}\n", "no rows of numbers"),
        (bytes(range(256)) * 20, "not a text file"),
        (written(TABLE.iloc[:, 1:]), "holds dates or times"),
        (written(TABLE[["time"]].assign(state="idle")), "text, not numbers"),
        (written(TABLE[["time", "power"]]).replace(".", ","), "decimal commas"),
        (written(TABLE.assign(power=["900 W", "1.2 kW"] * 60)), "mixes the units"),
        (with_times(TIMES.strftime("%Y-%m-%d %H:%M local")), "are no time"),
        (with_times(TIMES.floor("h")), "dropped the seconds"),
        (CLEAN.replace("20:10:00", "20:10:00Z"), "some have none"),
        (CLEAN + '2024-03-14 00:00:00,"1', "cannot be read"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_its_name_and_the_cause(
    tmp_path, content, cause
):
    with pytest.raises(AskanceError, match=rf"data\.csv.*{cause}"):
        read(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.xlsx", "workbook"), ("a.parquet", "cannot be read"), ("a.gz", "cannot be read")],
)
def test_a_file_of_another_format_is_refused(tmp_path, name, cause):
    with pytest.raises(AskanceError, match=cause):
        read(saved(tmp_path, CLEAN, name))


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouped_number_with_cents_reads_without_being_told_the_mark(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert cells.to_numbers(pd.Series([text], dtype=str), "", {}).values[0] == cents / 100


PIECES = ["1", "2.5", "-", "on", "time", "value", "sensor", "2024-01-13", "1/2/03", " 10:00"]


@given(
    st.lists(st.sampled_from([*PIECES, ",", ";", "\t", " ", '"', "\n", "\n"]), max_size=12),
    st.lists(st.sampled_from([*PIECES, ",", ",", ";", "\n", "#"]), max_size=8),
    st.sampled_from(["sensors", "ecg", "signal", "windows"]),
)
def test_any_text_gives_a_recording_or_a_message(tmp_path_factory, top, row, kind):
    path = saved(tmp_path_factory.getbasetemp(), "".join(top) + ("\n" + "".join(row)) * 4)
    try:
        recording = read(path, kind, rate_hz=100)
    except AskanceError as error:
        assert "data.csv" in str(error)
    else:
        assert len(recording.times) == len(recording.values) > 0
