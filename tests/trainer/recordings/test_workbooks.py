import numpy as np
import openpyxl
import pandas as pd
import pytest

from askance.core.errors import AskanceError
from support.files import read

TIMES = pd.date_range("2026-01-02 20:00", periods=60, freq="10min")
VALUES = np.column_stack([18.001 + np.arange(60) / 1000, 1000 + np.arange(60) % 7]).round(3)
HEADER = ["time", "t", "p"]
ROWS = [[time, *row] for time, row in zip(TIMES.to_pydatetime(), VALUES.tolist(), strict=True)]


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "data.xlsx")
    return folder / "data.xlsx"


BOOKS = {
    "plain": {"Data": [HEADER, *ROWS]},
    "titles and totals": {
        "Data": [["Plant"], [], *([None, *r] for r in [HEADER, *ROWS]), [None, "Total", 9]]
    },
    "date and time apart": {
        "Data": [["date", *HEADER], *([t.date(), t.time(), *r] for t, *r in ROWS)]
    },
    "text beside numbers": {"Data": [HEADER, *([time, t, f"{p:.0f},0"] for time, t, p in ROWS)]},
    "a cover and a summary": {
        "About": [["Exported by the logger"]],
        "Daily": [["date", "mean"], [ROWS[0][0], 5]],
        "Data": [HEADER, *ROWS],
    },
    "a sheet a day": {"Friday": [HEADER, *ROWS[:57]], "Saturday": [HEADER, *ROWS[57:]]},
    "a sheet a sensor": {
        "T": [row[:2] for row in [HEADER, *ROWS]],
        "P": [row[::2] for row in [HEADER, *ROWS]],
    },
}


@pytest.mark.parametrize("name", BOOKS)
def test_a_workbook_reads_like_its_table(tmp_path, name):
    recording = read(workbook(tmp_path, **BOOKS[name]))
    assert recording.stream.sensors == ("t", "p")
    assert recording.times.tolist() == [time.timestamp() for time in TIMES]
    np.testing.assert_array_equal(recording.values, VALUES.astype(np.float32))


def test_a_waveform_is_read_from_a_workbook(tmp_path):
    wave = np.sin(np.arange(500) / 9).round(3)
    rows = [["time [s]", "ECG"], *([n / 250, y] for n, y in enumerate(wave))]
    recording = read(workbook(tmp_path, Data=rows), "ecg")
    assert recording.stream.period_s == 1 / 250
    np.testing.assert_array_equal(recording.values[:, 0], wave.astype(np.float32))


def test_an_empty_workbook_and_one_with_a_cell_in_its_far_corner_are_refused(tmp_path):
    with pytest.raises(AskanceError, match="the workbook is empty"):
        read(workbook(tmp_path))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(AskanceError, match=r"far\.xlsx: it cannot be read as a workbook"):
        read(tmp_path / "far.xlsx")
