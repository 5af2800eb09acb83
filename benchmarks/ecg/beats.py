"""Beat finding on the unpaced records.

    python -m benchmarks.ecg.beats

askance gets one second at a time. The peers get each whole record at once.
"""

import neurokit2
import numpy as np
import sleepecg

from askance.core.arrays import Array
from askance.core.kinds import make_watcher
from askance.core.settings import WatchSettings
from askance_trainer.recordings.recording import Recording
from benchmarks.ecg.records import match, precision_recall_f1, resampled, unpaced
from benchmarks.table import print_table


def by_askance(recording: Recording) -> Array:
    watcher = make_watcher(recording.stream, WatchSettings())
    size = round(1 / recording.stream.period_s)
    chunks = (slice(start, start + size) for start in range(0, len(recording.times), size))
    found = [watcher.feed(recording.values[rows], recording.times[rows]).times for rows in chunks]
    return np.concatenate([*found, watcher.finish().times])


def by_sleepecg(recording: Recording) -> Array:
    rate_hz = round(1 / recording.stream.period_s)
    return sleepecg.detect_heartbeats(recording.values[:, 0].astype(float), rate_hz) / rate_hz


def by_neurokit(recording: Recording) -> Array:
    rate_hz = round(1 / recording.stream.period_s)
    clean = neurokit2.ecg_clean(recording.values[:, 0].astype(float), sampling_rate=rate_hz)
    return neurokit2.ecg_findpeaks(clean, sampling_rate=rate_hz)["ECG_R_Peaks"] / rate_hz


FINDERS = {"askance": by_askance, "sleepecg": by_sleepecg, "NeuroKit2": by_neurokit}
INPUTS = {"first lead": (0, 360), "first lead, 130 Hz": (0, 130), "second lead": (1, 360)}


def main() -> None:
    rows = []
    for title, (lead, rate_hz) in INPUTS.items():
        counts = {name: np.zeros(3, int) for name in FINDERS}
        for record in unpaced(lead):
            for name, detector in FINDERS.items():
                found = detector(resampled(record.recording, rate_hz))
                hits = np.count_nonzero(match(found, record.beat_times) >= 0)
                counts[name] += (hits, len(found), len(record.beat_times))
        for name, (hits, claimed, true) in counts.items():
            figures = precision_recall_f1(hits, claimed, true)
            rows.append([title, name, claimed - hits, true - hits, *figures])
    print_table(["", "", "false", "missed", "precision", "recall", "F1"], rows)


if __name__ == "__main__":
    main()
