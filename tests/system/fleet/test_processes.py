"""The rows of the fault table that are about real processes and a real mosquitto."""

import contextlib
import hashlib
import json
import os
import random
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from askance.adapters.mqtt import Message
from support import process, toy
from support.broker import MOSQUITTO, start_broker
from support.client import connect, wait_for
from support.process import askance
from support.site import PairedSite, until

ROOT = Path(__file__).parents[3]
TOY = [sys.executable, "-m", "support.toy"]

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")


@pytest.fixture(autouse=True)
def toy_commands(monkeypatch):
    monkeypatch.setattr(process, "ASKANCE", TOY)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)


class ToySite(PairedSite):
    def __init__(self, folder, broker, model=True):
        super().__init__(folder, broker, toy.STREAM.sensors, "1m")
        self.folder, self._minute = folder, 29_000_000
        if model:
            (folder / "site.model").write_bytes(toy.model())
            self.configure(model="site.model")

    def feed(self, readings):
        times = 60.0 * np.arange(self._minute, self._minute + len(readings))
        self._minute += len(readings)
        self.publish(times, np.repeat(np.array(readings)[:, None], 2, 1))

    def raise_alerts(self, count):
        self.feed([toy.HOT, toy.CALM] * count + [toy.CALM] * 2)

    def alerts(self, database):
        with contextlib.closing(sqlite3.connect(self.folder / database)) as log:
            bodies = [json.loads(row[0]) for row in log.execute("SELECT body FROM entries")]
        return [(body["id"], body["end"]) for body in bodies if body["type"] == "alert"]

    def stored(self):
        return self.alerts("fleet/fleet.sqlite")

    def release(self, data):
        (self.folder / "new.model").write_bytes(data)
        self.fleet("release", self.folder / "new.model", "--device", self.name)

    @contextlib.contextmanager
    def both(self, **device_options):
        with self.service() as service, self.device(**device_options) as device:
            device.wait_for("connected to the broker")
            yield service, device


def connections(running):
    return sum(line["message"] == "connected to the broker" for line in running.log)


def test_01_08_ten_thousand_alerts_across_kills_of_broker_device_and_service(scratch, broker):
    site, chance = ToySite(scratch, broker).pair(), random.Random(0)
    shown, kills = set(), []
    with contextlib.ExitStack() as stack:
        service, device = stack.enter_context(site.both())
        while len(kills) < 12 or len(site.alerts("state/log.sqlite")) < 20_000:
            lines = len(device.log)
            victim = ("device", "service", "broker")[len(kills) % 3]

            def scoring(device=device, lines=lines):
                site.raise_alerts(300)
                return len(device.log) > lines + chance.randint(1000, 2000)

            until(scoring)
            kills.append(victim)
            if victim == "device":
                device.process.kill()
                device.stop()
                events = [line.get("event", {}) for line in device.log]
                shown |= {(event["id"], event["end"]) for event in events if "id" in event}
                device = stack.enter_context(site.device())
            elif victim == "service":
                service.process.kill()
                service.stop()
                service = stack.enter_context(site.service())
            else:
                broker.kill()
                broker.start()
        until(lambda: len(site.stored()) >= len(site.alerts("state/log.sqlite")))
        device.stop()
        with site.device():
            until(lambda: len(site.stored()) >= len(site.alerts("state/log.sqlite")))
    stored = site.stored()
    assert stored == site.alerts("state/log.sqlite")
    assert len(set(stored)) == len(stored) >= 20_000  # each alert's start and its end
    assert len(shown) > 4000 and shown <= set(stored)


def test_01_retained_state_returns_to_a_broker_that_was_killed(scratch, broker):
    site = ToySite(scratch, broker).pair()
    with site.both() as (_, device):
        broker.kill()
        site.release(toy.model(1.1))
        broker.start()
        device.wait_for("release 1 is live")
        seen = []  # they may come together with the news of the connection
        with connect(broker, ["askance/plant/+"], seen) as link:

            def kept():
                seen.extend(link.poll(0.1))
                found = [m for m in seen if isinstance(m, Message) and m.retained]
                return len(found) >= 3 and found

            retained = {m.topic.rpartition("/")[2]: m.payload for m in until(kept)}
    assert retained["online"] == b"online"
    assert json.loads(retained["wanted"]) == {"sensors": ["boiler", "supply"]}


def test_01_a_broker_that_retains_nothing_carries_alerts_and_releases(scratch):
    with start_broker(scratch, ["allow_anonymous true", "retain_available false"]) as broker:
        site = ToySite(scratch, broker).pair()
        with site.both() as (_, device):
            site.raise_alerts(1)
            site.release(toy.model(1.1))
            device.wait_for("release 1 is live")
            until(lambda: len(site.stored()) == 2)
    assert not [line for line in device.log if "mqtts://" in line["message"]]


def test_03_a_frozen_broker_is_noticed_and_alerts_follow_when_it_thaws(scratch, broker):
    site = ToySite(scratch, broker).pair()
    site.configure(broker={"url": broker.url, "keepalive": "1s"})
    with site.both() as (_, device):
        broker.process.send_signal(signal.SIGSTOP)
        device.wait_for("stopped answering")
        broker.process.send_signal(signal.SIGCONT)
        until(lambda: site.raise_alerts(1) or site.stored())


def test_04_a_10_mb_model_passes_a_broker_with_small_queues_and_packets(scratch):
    lines = ["allow_anonymous true", "max_queued_messages 10", "max_packet_size 64000"]
    with start_broker(scratch, lines) as broker:
        site, model = ToySite(scratch, broker).pair(), toy.model(size=10_000_000)
        with site.both() as (_, device):
            site.release(model)
            device.wait_for("release 1 is live")
    assert (scratch / "state" / f"{hashlib.sha256(model).hexdigest()[:32]}.model").exists()


def test_04_a_packet_limit_below_a_chunk_is_named_while_alerts_flow(scratch):
    with start_broker(scratch, ["allow_anonymous true", "max_packet_size 8192"]) as broker:
        site = ToySite(scratch, broker).pair()
        with site.both() as (_, device):
            site.release(toy.model(size=100_000))
            site.raise_alerts(100)
            device.wait_for("max_packet_size")
            until(lambda: len(site.stored()) == 200)
            device.wait_for("release 1 is live")


@pytest.fixture
def guarded(scratch):
    """A broker with passwords and the example ACL, and a site that logs in to it."""
    (scratch / "passwords").write_text("")
    for user in ("plant", "other", "trainer", "sensors", "dashboard"):
        subprocess.run(["mosquitto_passwd", "-b", scratch / "passwords", user, "pw"], check=True)
    lines = [f"password_file {scratch / 'passwords'}", f"acl_file {ROOT / 'configs/mosquitto.acl'}"]
    with start_broker(scratch, lines) as broker:
        login = broker.url.replace("//", "//{}:pw@").format
        broker.url = login("sensors")
        site = ToySite(scratch, broker, model=False)
        site.configure(broker={"url": login("plant")})
        site.configure_trainer(broker={"url": login("trainer")})
        yield site.pair(), login


def test_05_the_example_acl_allows_the_whole_loop(guarded):
    site, login = guarded
    with site.both() as (_, device):
        site.feed([toy.CALM] * 30)
        device.wait_for("release 1 is live")
        dashboard = type("Broker", (), {"url": login("dashboard")})
        with connect(dashboard, ["askance/#"], seen := []) as link:
            site.raise_alerts(1)
            wait_for(link, lambda e: isinstance(e, Message) and e.topic.endswith("/alerts"), seen)
        until(site.stored)
    assert not [event for event in seen if getattr(event, "topic", "").endswith("-trainer")]


@pytest.mark.parametrize(
    ("user", "cause"), [("other", "no trainer answers"), ("nobody", "refused the connection")]
)
def test_05_a_denied_topic_or_a_wrong_password_is_reported_and_the_outbox_kept(
    guarded, user, cause
):
    site, login = guarded
    (site.folder / "site.model").write_bytes(toy.model())
    site.configure(model="site.model")
    with site.device() as device:
        device.wait_for("connected to the broker")
        site.raise_alerts(3)
        until(lambda: len(site.alerts("state/log.sqlite")) == 6)
    site.configure(broker={"url": login(user)})
    with site.service():
        with site.device() as device:
            device.wait_for(cause)
        assert site.stored() == []
        site.configure(broker={"url": login("plant")})
        with site.device():
            until(lambda: len(site.stored()) == 6)


def test_06_junk_on_every_topic_is_counted_and_both_ends_live(scratch, broker):
    site = ToySite(scratch, broker).pair()
    with site.both() as (service, _), connect(broker) as link:
        until(lambda: site.status()["last_seen"])
        for channel in ("to-trainer", "from-trainer", "alerts"):
            for junk in (b"", b"{", b'{"a":' * 1000, b"\x01" * 70_000, b"x" * 2_000_000):
                link.publish(f"askance/plant/{channel}", junk)
        service.wait_for("refused a message")
        until(lambda: site.status()["refused_messages"])
        site.raise_alerts(1)
        until(site.stored)


def test_07_a_second_process_on_one_state_folder_is_refused(scratch, broker):
    site = ToySite(scratch, broker).pair()
    with site.both() as (service, _):
        service.wait_for("connected to the broker")
        for second in (askance("run", site.device_config), askance("serve", site.trainer_config)):
            assert second.returncode == 2
            assert "another askance process is using" in second.stderr


def test_17_a_device_that_can_write_nothing_scores_delivers_and_says_so(scratch, broker):
    site = ToySite(scratch, broker).pair()
    no_writes = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))}
    with site.both(**no_writes) as (_, device):
        site.raise_alerts(3)
        until(lambda: len(site.stored()) == 6)
        until(lambda: "cannot store alerts" in site.fleet("status"))
        assert device.stop() == 0


@needs_strace
def test_12_22_flushes_come_before_promises_and_only_the_broker_is_called(
    scratch, broker, monkeypatch
):
    site, trace = ToySite(scratch, broker, model=False).pair(), scratch / "trace"
    calls = "connect,sendto,fsync,fdatasync,rename,renameat,renameat2,pwrite64"
    with site.service(), connect(broker, ["#"], seen := []) as bystander:
        tracer = ["strace", "-DD", "-f", "-y", "-s", "60", "-e", f"trace={calls}", "-o", str(trace)]
        monkeypatch.setattr(process, "ASKANCE", [*tracer, *TOY])
        with site.device() as device:
            device.wait_for("connected to the broker")
            site.feed([toy.CALM] * 30)
            device.wait_for("release 1 is live")
            site.raise_alerts(1)
            wait_for(bystander, lambda event: event.topic.endswith("/alerts"), seen)
            device.stop()
    text = trace.read_text()

    assert set(re.findall(r"connect\(.*?(\{.*?\})", text)) == {
        f'{{sa_family=AF_INET, sin_port=htons({broker.port}), sin_addr=inet_addr("127.0.0.1")}}'
    }
    payloads = b"".join(event.payload for event in seen if isinstance(event, Message))
    assert toy.SECRET not in payloads and b"ASKMODEL" not in payloads

    steps = [line for line in text.splitlines() if str(scratch) in line]
    renames = [
        (i, *re.findall(r'"(.*?)"', line)) for i, line in enumerate(steps) if "rename" in line
    ]
    assert {re.split("[./]", new)[-1] for _, _, new in renames} >= {"model", "memory", "record"}
    for index, old, _ in renames:
        assert "fsync(" in steps[index - 1] and f"<{old}>" in steps[index - 1]
        assert "fsync(" in steps[index + 1] and f"<{scratch / 'state'}>" in steps[index + 1]

    before_alert = text[: re.search(r"sendto.*askance/plant/alerts.*\{", text).start()]
    log_calls = re.findall(r"(\w+)\(\d+<.*log\.sqlite-wal>", before_alert)
    assert log_calls[-1] in ("fsync", "fdatasync")


def test_21_a_gpu_that_is_asked_for_and_absent_is_not_claimed(scratch, broker):
    site = ToySite(scratch, broker).pair()
    site.configure(provider="cuda")
    with site.both(env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}) as (_, device):
        device.wait_for("cuda was asked for")
        assert until(lambda: site.status()["provider"]) == "cpu"


def test_21_without_onnx_runtime_even_a_device_with_no_model_says_what_to_install(scratch, broker):
    site = ToySite(scratch, broker, model=False)
    (scratch / "onnxruntime.py").write_text("raise ModuleNotFoundError(name='onnxruntime')")
    done = askance("run", site.device_config, cwd=scratch)
    assert done.returncode == 2 and "[cpu]" in done.stderr
