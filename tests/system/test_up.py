"""`askance up` as real processes."""

import json
import subprocess
import sys
from subprocess import PIPE

import psutil
import pytest

from askance_trainer.up import service_process
from support.process import askance, running
from support.receivers import SECRET, start_webhook
from support.site import until


def write_config(folder, url, **keys):
    config = {
        "device": "shop",
        "broker": {"url": url, "client_id": "shop"},
        "interval": "1s",
        "sensors": {"freezer": {"topic": "shop/freezer"}},
    }
    (folder / "site.yaml").write_text(json.dumps(config | keys))
    return folder / "site.yaml"


def last_seen(config):
    done = askance("fleet", "-c", config, "status", "--json")
    devices = json.loads(done.stdout)["devices"]
    return (devices and devices[0]["last_seen"]) or 0


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_pairs_the_two_outlives_the_service_and_leaves_no_process_behind(broker, tmp_path):
    with start_webhook() as hook:
        config = write_config(tmp_path, broker.url, notify=[{"url": hook.url}])
        with running("up", config) as up:
            until(lambda: last_seen(config), "the device's first report")
            assert "another askance process" in askance("up", config).stderr

            (service,) = psutil.Process(up.process.pid).children()
            service.kill()
            up.wait_for("starting it again")
            seen = last_seen(config)
            until(lambda: last_seen(config) > seen, "a report to the new service")

            started = psutil.Process(up.process.pid).children(recursive=True)
            up.process.kill()
            until(lambda: all(map(has_ended, started)), "the end of the service and its worker")


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"notify": [{"url": SECRET}]}, "notify entry 1: Apprise cannot use"),
        ({"trainer": {"fingerprint": "p4xln-ckasm-l6vlq-hdzyr-bi6rr"}}, "remove the key `trainer`"),
    ],
)
def test_a_mistake_ends_it_at_once(broker, tmp_path, keys, advice):
    done = askance("up", write_config(tmp_path, broker.url, **keys))
    assert done.returncode == 2
    assert advice in done.stderr
    assert SECRET not in done.stderr


@pytest.mark.parametrize("command", ["run", "up"])
def test_the_devices_process_never_imports_apprise(broker, tmp_path, command):
    script = (
        "import sys; from askance.cli.main import main\n"
        "try: main(sys.argv[1:])\n"
        "finally: print(*sys.modules)"
    )
    with start_webhook() as hook:
        config = write_config(tmp_path, broker.url, notify=[{"url": hook.url}])
        arguments = [sys.executable, "-c", script, command, config]
        with subprocess.Popen(arguments, stdout=PIPE, stderr=PIPE, text=True) as device:
            next(line for line in device.stderr if "shop started" in line)
            device.terminate()
            modules = set(device.communicate()[0].split())
    assert device.returncode == 0
    assert "askance.node.device" in modules
    assert not modules & {"apprise", "requests", "torch", "onnx", "scipy", "pandas"}


def test_a_service_that_hangs_is_replaced(broker, tmp_path, monkeypatch):
    def services():
        return [each for each in psutil.Process().children() if str(config) in each.cmdline()]

    config = write_config(tmp_path, broker.url)
    with service_process.service_running([str(config)]):
        for name in ("_HUNG_AFTER_S", "_STOP_S", "_RESTART_AFTER_S"):
            monkeypatch.setattr(service_process, name, 0.5)
        (frozen,) = services()
        frozen.suspend()
        until(lambda: services() not in ([], [frozen]), "a new service")
        assert has_ended(frozen)
