"""WFDB, EDF and WAV files with headers as recorders really write them."""

import edfio
import numpy as np
import pytest
import soundfile
import wfdb

from askance.core.errors import AskanceError
from askance.core.model import Stream
from support.files import epoch, read, saved

WAVE = np.rint(900 * np.sin(np.arange(3000) / 11)).astype("<i2")
SIGNAL = "a.dat 16 1/mV 16 0 0 0 0 II"


def assert_is_the_wave(recording, rate_hz):
    assert 1 / recording.stream.period_s == pytest.approx(rate_hz)
    np.testing.assert_allclose(recording.values[:, 0], WAVE, atol=0.05)


@pytest.mark.parametrize(
    "header",
    [
        f"a 1 250 0\n{SIGNAL}",
        f"a 1 250\n{SIGNAL}",
        f"a 1\n{SIGNAL}",
        f"a.mat 1 250 3000 05-May-2020 09:49:17\n{SIGNAL}",
        f"\ufeff#\r\n\r\nother\t1\t250/1000(0)\t3000 0:0:0 0/0/0\r\n {SIGNAL}\r\n#Age\r\n",
        f"a 1 250 3000\n{SIGNAL.replace('a.dat', 'A.DAT')}",
        "a 1 250 3000\na.dat 16x1+0 1(0)/uV",
    ],
)
def test_an_unusual_wfdb_header_gives_the_whole_record(tmp_path, header):
    saved(tmp_path, WAVE.tobytes(), "a.dat")
    assert_is_the_wave(read(saved(tmp_path, header, "a.hea"), "ecg"), 250)


def test_a_matlab_record_gives_its_samples_and_its_start(tmp_path):
    header = "E1.mat 1 250 0 05-May-2020 09:49:17\nE1.v2.mat 16+24 1/mV 16 0 0 0 0 I"
    saved(tmp_path, bytes(24) + WAVE.tobytes(), "E1.v2.mat")
    recording = read(saved(tmp_path, header, "E1.HEA"), "ecg")
    assert_is_the_wave(recording, 250)
    assert recording.start == epoch("2020-05-05 09:49:17")


@pytest.mark.parametrize("storage", ["212", "516"])
def test_a_packed_or_compressed_record_of_odd_length_is_whole(tmp_path, storage):
    samples = WAVE[:2999, None].astype(int)
    options = {"fmt": [storage], "adc_gain": [1], "baseline": [0], "write_dir": str(tmp_path)}
    wfdb.wrsamp("a", 250, ["mV"], ["II"], d_signal=samples, **options)
    np.testing.assert_array_equal(read(tmp_path / "a.hea", "ecg").values, samples)


@pytest.mark.parametrize("segments", [False, True])
def test_each_signal_of_a_multi_frequency_record_has_its_own_rate(tmp_path, segments):
    frames = np.column_stack([np.arange(750) % 50, WAVE.reshape(-1, 4)]).astype("<i2")
    saved(tmp_path, frames.tobytes(), "a.dat")
    lines = "a 2 62.5 750\na.dat 16 1 16 0 0 0 0 RESP\na.dat 16x4 1 16 0 0 0 0 II\n"
    path = saved(tmp_path, lines, "a.hea")
    if segments:
        path = saved(tmp_path, "whole/1 2 62.5 750\na 750\n", "whole.hea")
    assert_is_the_wave(read(path, "ecg"), 250)
    assert read(path, "signal").stream == Stream("signal", ("II",), 1 / 250)
    assert read(path, "signal", lead="RESP").stream.period_s == 1 / 62.5
    assert read(path, "signal", lead="RESP,II").values.shape == (750, 2)


def test_the_gap_between_two_segments_is_missing(tmp_path):
    saved(tmp_path, WAVE.tobytes(), "a.dat")
    saved(tmp_path, f"a 1 250 3000\n{SIGNAL}", "a.hea")
    saved(tmp_path, "layout 1 250 0\n~ 0 1/mV 16 0 0 0 0 II", "layout.hea")
    path = saved(tmp_path, "whole/4 1 250 6100\nlayout 0\na 3000\n~ 100\na 3000", "whole.hea")
    np.testing.assert_array_equal(read(path, "ecg").values[:, 0], [*WAVE, *[np.nan] * 100, *WAVE])


def edf_bytes(**options):
    signal = edfio.EdfSignal(WAVE / 1, 200, label="ECG", physical_range=(-1000.5, 1000.5))
    return edfio.Edf([signal], data_record_duration=0.5, **options).to_bytes()


def patched(at, field):
    content = edf_bytes()
    return content[:at] + field + content[at + len(field) :]


EDFS = {
    "decimal commas": edf_bytes()[:512].replace(b"0.5", b"0,5") + edf_bytes()[512:],
    "padded with NULs": edf_bytes()[:512].replace(b" ", b"\0") + edf_bytes()[512:],
    "no count of records": patched(236, b"-1      "),
    "too many records": patched(236, b"99999999"),
    "a wrong header size": patched(184, b"256     "),
    "no date": patched(168, b"00.00.00        "),
    "a name in Latin-1": patched(8, "Zoë".encode("latin-1")),
}


@pytest.mark.parametrize("name", EDFS)
def test_an_unusual_edf_header_gives_the_whole_record(tmp_path, name):
    path = saved(tmp_path, EDFS[name], "a.edf")
    assert_is_the_wave(read(path, "ecg"), 200)
    assert path.read_bytes() == EDFS[name]


def test_a_bdf_is_known_by_its_content(tmp_path):
    edfio.Bdf([edfio.BdfSignal(WAVE / 1, 200, label="ECG")]).write(tmp_path / "a.edf")
    assert_is_the_wave(read(tmp_path / "a.edf", "ecg"), 200)


def test_a_discontinuous_edf_keeps_its_gap(tmp_path):
    content = edf_bytes(annotations=[]).replace(b"EDF+C", b"EDF+D")
    recording = read(saved(tmp_path, content.replace(b"+14.5\x14", b"+20.5\x14"), "a.edf"), "ecg")
    assert_is_the_wave(recording, 200)
    np.testing.assert_allclose(
        recording.times, np.arange(3000) / 200 + 6 * (np.arange(3000) >= 2900)
    )


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_a_wav_gives_its_channels_at_its_rate(tmp_path, subtype):
    samples = np.column_stack([WAVE, -WAVE]) / 2**15
    soundfile.write(tmp_path / "a.wav", samples, 1000, subtype)
    recording = read(tmp_path / "a.wav", "signal")
    assert recording.stream == Stream("signal", ("channel 1", "channel 2"), 0.001)
    np.testing.assert_allclose(recording.values, samples, atol=1e-6)
    np.testing.assert_allclose(
        read(tmp_path / "a.wav", "ecg", lead="2").values, samples[:, 1:], atol=1e-6
    )


@pytest.mark.parametrize(("name", "cause"), [("a.wav", "no WAV file"), ("a.hea", "no WFDB header")])
def test_text_under_a_records_name_is_refused(tmp_path, name, cause):
    with pytest.raises(AskanceError, match=cause):
        read(saved(tmp_path, "time,ecg\n" * 99, name), "ecg")
