"""A watcher and a trainer simple enough that tests of delivery and updates know every answer.

The models are real files with real ONNX graphs, and need neither torch nor onnx to make.
`python -m support.toy` is the `askance` command with these in place of the real ones.
"""

from concurrent.futures import Future

import msgspec
import numpy as np

from askance.core.errors import AskanceError
from askance.core.events import Alert, Finding, alert_id
from askance.core.model import Card, Stream
from askance.core.results import Results
from askance.core.watcher import Watcher
from askance.protocol.bundle import Bundle, SelfTest, encode_bundle
from askance.protocol.formats import read_packed
from askance.protocol.messages import UPLOAD_VERSION, Upload

STREAM = Stream("sensors", ("boiler", "supply"), 60.0, "UTC")
CALM, HOT = 0.5, 5.0  # readings; a model's score is the first sensor's times its gain
POISON = -99.0  # a reading on which every model raises an error
ENOUGH = 20  # rows for a first model
SECRET = b"a patient's beats"  # in every upload and model


def field(number, value):
    """One protobuf field."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def graph(gain, tensor_fields=b""):
    """score = values * gain"""
    raw = np.float32(gain).tobytes()
    weight = field(2, 1) + field(8, b"gain") + field(9, raw) + tensor_fields
    node = field(1, b"values") + field(1, b"gain") + field(2, b"score") + field(4, b"Mul")
    floats = field(2, field(1, field(1, 1)))
    ends = field(11, field(1, b"values") + floats) + field(12, field(1, b"score") + floats)
    body = field(1, node) + field(2, b"toy") + field(5, weight) + ends
    return field(1, 8) + field(7, body) + field(8, field(2, 17))


def model(gain=1.0, *, size=0, stream=STREAM, spec=None, **replaced):
    """A model file of at least `size` bytes. A gain above 2 alarms on calm readings."""
    ones = np.ones(2, np.float32)
    padding = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    bundle = Bundle(
        card=Card(stream=stream, architecture="sae", examples=1, parameters=1, spec=spec or {}),
        graph=graph(gain),
        self_test=SelfTest({"values": ones}, {"score": ones * np.float32(gain)}),
        weights={"padding": padding, "secret": np.frombuffer(SECRET, np.uint8)},
    )
    return encode_bundle(msgspec.structs.replace(bundle, **replaced))


class ToyWatcher(Watcher):
    """A model's `spec` can make it fail: {"fails": "swap" | "feed" | "hot" | "blank"}."""

    upload_bytes = 100

    def __init__(self, stream, settings, model):
        self.stream, self.model = stream, model
        self._alert, self._reason, self._rows = None, None, 0

    def feed(self, values, times, unread=None):
        self._rows += len(times)
        if self.model is None:
            if self._rows - len(times) < ENOUGH <= self._rows:
                self._reason = "enough for a first model"
            return Results.unassessed(times)
        fails = self.model.card.spec.get("fails")
        if (values == POISON).any():
            raise ValueError("no model can score this")
        if fails == "feed" or (fails == "hot" and (values == HOT).any()):
            raise IndexError("a broken calibration")
        scores = self.model.network.run({"values": values[:, 0].astype(np.float32)})[0]
        scores = scores * np.nan if fails == "blank" else scores
        results = Results(times, scores, scores > 1)
        for time, score in zip(times.tolist(), scores.tolist(), strict=True):
            results.events += self._step(time, score)
        return results

    def _step(self, time, score):
        if score > 1 and self._alert is None:
            name = self.stream.sensors[0]
            self._alert = Alert(
                id=alert_id("level", name, time),
                kind="level",
                start=time,
                peak=score,
                sensors=(Finding(name, score, CALM),),
                message=f"{name} is high",
            )
            return [self._alert]
        return self._end(time, "recovered") if score <= 1 else []

    def _end(self, time, outcome):
        alert, self._alert = self._alert, None
        return [msgspec.structs.replace(alert, end=time, outcome=outcome)] if alert else []

    def open_alerts(self):
        return [self._alert] if self._alert else []

    def verdict(self, alert_id, verdict, time):
        if self._alert is None or self._alert.id != alert_id:
            raise AskanceError(f"there is no alert {alert_id}")
        self._reason = "an operator said normal" if verdict == "normal" else None
        return self._end(time, verdict)

    def progress(self):
        return min(1.0, self._rows / ENOUGH)

    def retraining(self, time):
        reason, self._reason = self._reason, None
        return reason

    def examples(self):
        noise = np.random.default_rng(self._rows).bytes(self.upload_bytes)
        return {"rows": np.array(self._rows), "beats": np.frombuffer(SECRET + noise, np.uint8)}

    def swap(self, model):
        self.model = model
        if model.card.spec.get("fails") == "swap":
            raise KeyError("levels")

    def state(self):
        return {"alert": msgspec.to_builtins(self._alert), "reason": self._reason}

    def memory(self):
        return {"rows": self._rows}

    def restore(self, state, memory):
        self._alert = msgspec.convert(state["alert"], Alert | None)
        self._reason, self._rows = state["reason"], memory["rows"] if memory else 0


def train(task):
    upload = read_packed(task.upload, Upload, UPLOAD_VERSION, "the upload")
    spec = {"rows": int(upload.examples["rows"]), "warm": task.base is not None}
    return model(stream=upload.stream, spec=spec, size=len(task.upload))


class ToyWorkers:
    """Trains at once, unless `held`. `tasks` are all that it was given."""

    def __init__(self, train=train):
        self.size, self.train, self.held = 2, train, False
        self.tasks, self._waiting = [], []

    def submit(self, task):
        future = Future()
        self.tasks.append(task)
        self._waiting.append((task, future))
        if not self.held:
            self.finish()
        return future

    def finish(self):
        while self._waiting:
            task, future = self._waiting.pop(0)
            try:
                future.set_result(self.train(task))
            except Exception as error:
                future.set_exception(error)

    def close(self):
        pass


if __name__ == "__main__":
    from askance.adapters import state_folder
    from askance.cli.main import main
    from askance_trainer.fleet import process

    state_folder.make_watcher = ToyWatcher
    process.LocalWorkers = lambda *_: ToyWorkers()
    main()
