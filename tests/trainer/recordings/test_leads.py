"""Which column of a table is the ECG."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.core.errors import AskanceError
from askance.core.model import Stream
from support.files import read, saved

STEPS = np.arange(600)
WAVE, OTHER = (np.rint(500 + 300 * np.sin(STEPS / pace)) for pace in (11, 40))
NO_SIGNALS = [
    STEPS % 16,
    STEPS % 256,
    STEPS // 5,
    255 - STEPS % 256,
    0 * STEPS + 2,
    STEPS // 70 % 2,
]


def lead(folder, columns, header=True, **options):
    text = pd.DataFrame(columns).to_csv(index=False, header=header)
    return read(saved(folder, text), "ecg", rate_hz=250, **options).values[:, 0].tolist()


def opensignals(folder, *devices):
    about, columns = {}, []
    for position, sensors in enumerate(devices):
        labels = [f"A{n + 1}" for n in range(len(sensors))]
        about[f"00:0{9 - position}"] = {
            "sensor": list(sensors),
            "column": ["nSeq", "I1", *labels],
            "sampling rate": 100,
            "position": position,
        }
        columns += [STEPS % 16, 0 * STEPS, *sensors.values()]
    rows = "".join("\t".join(f"{cell:g}" for cell in row) + "\t\n" for row in np.transpose(columns))
    top = f"# OpenSignals Text File Format\n# {json.dumps(about, sort_keys=True)}\n# EndOfHeader\n"
    return saved(folder, top + rows, "ecg.txt")


@pytest.mark.parametrize(
    "devices",
    [
        [{"ECG": WAVE}],
        [{"RAW": WAVE}],
        [{"RAW": OTHER, "ECG": WAVE}],
        [{"EDA": OTHER}, {"ECG": WAVE}],
    ],
    ids=["alone", "unlabelled", "second", "on a second device"],
)
def test_opensignals_names_its_ecg_in_its_header(tmp_path, devices):
    recording = read(opensignals(tmp_path, *devices), "ecg")
    assert (recording.values[:, 0].tolist(), recording.stream.period_s) == (WAVE.tolist(), 0.01)


def test_a_channel_of_opensignals_is_chosen_by_its_label(tmp_path):
    path = opensignals(tmp_path, {"EDA": OTHER, "EMG": WAVE})
    assert read(path, "ecg", lead="A2").values[:, 0].tolist() == WAVE.tolist()
    with pytest.raises(AskanceError, match=r"ecg\.txt: none of its channels"):
        read(path, "ecg")
    with pytest.raises(AskanceError, match="nSeq is a counter"):
        read(path, "ecg", lead="nSeq")


@given(st.permutations([*NO_SIGNALS, WAVE]), st.booleans())
def test_the_only_waveform_is_found_among_counters_and_codes(tmp_path_factory, columns, has_model):
    model = Stream("ecg", ("column 1",), 0.004) if has_model else None
    found = lead(tmp_path_factory.getbasetemp(), dict(enumerate(columns)), False, model=model)
    assert found == WAVE.tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"ecg_format": 2, "i": STEPS % 16, "value": WAVE},
        {"ECG_EMG_Status1": 128, "resp": OTHER, "ECG_LL-RA": WAVE},
        {"light": OTHER, "Lead II (mV)": WAVE},
        {"accX": OTHER, "ch1": WAVE},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_the_headings_point_to_the_lead(tmp_path, columns):
    assert lead(tmp_path, columns) == WAVE.tolist()


def test_a_lead_that_is_off_is_still_the_lead(tmp_path):
    assert lead(tmp_path, {"light": OTHER, "ECG": 0 * STEPS}) == [0] * 600
    assert lead(tmp_path, {"value": 0 * STEPS}) == [0] * 600


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"a": OTHER, "b": WAVE}, "which of a, b is the ECG. Choose with --lead"),
        ({"ecg": STEPS % 16}, "none of its channels"),
        ({"ppg": WAVE}, "none of its channels"),
        ({"format": [2] * 3, "frequency": 500, "signal": "[4,-7,12]"}, "none of its channels"),
        ({"format": [2] * 3, "signal": "[4,-7,12]"}, "none of its channels"),
    ],
)
def test_a_table_that_does_not_show_its_ecg_is_refused(tmp_path, columns, cause):
    with pytest.raises(AskanceError, match=rf"data\.csv: .*{cause}"):
        lead(tmp_path, columns)
