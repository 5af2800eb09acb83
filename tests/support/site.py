"""A paired device and trainer service on a real broker, set up as a user would."""

import json
import math
import time

import yaml

from .client import PATIENCE_S, connect
from .process import askance, running


def until(condition, what="the condition"):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} never came true"
        time.sleep(0.05)
    return value


class PairedSite:
    """`settings` go into the device's config. Its sensors stamp their own readings."""

    def __init__(self, folder, broker, sensors, interval="10m", name="plant", **settings):
        self.broker, self.sensors, self.name = broker, sensors, name
        self.device_config, self.trainer_config = folder / "device.yaml", folder / "trainer.yaml"
        source = {"topic": f"sensors/{name}", "time_field": "time"}
        self.settings = {
            "device": name,
            "broker": {"url": broker.url},
            "interval": interval,
            "timezone": "UTC",
            "sensors": {sensor: source | {"field": sensor} for sensor in sensors},
        }
        self.configure(**settings)
        self.configure_trainer()

    def configure(self, **settings):
        self.settings |= settings
        self.device_config.write_text(yaml.safe_dump(self.settings, sort_keys=False))

    def configure_trainer(self, **settings):
        self.trainer_config.write_text(
            yaml.safe_dump({"broker": {"url": self.broker.url}} | settings)
        )

    def pair(self):
        fingerprint = askance("keys", self.device_config, check=True).stdout.split()[1]
        self.configure(**yaml.safe_load(self.fleet("approve", self.name, fingerprint)))
        return self

    def device(self, **options):
        return running("run", self.device_config, **options)

    def service(self, **options):
        return running("serve", self.trainer_config, **options)

    def fleet(self, *arguments):
        done = askance("fleet", "-c", self.trainer_config, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def status(self):
        return json.loads(self.fleet("status", "--json"))["devices"][0]

    def publish(self, times, values):
        with connect(self.broker, name="sensors", buffer_bytes=2**27) as link:
            for stamp, row in zip(times.tolist(), values.tolist(), strict=True):
                pairs = zip(self.sensors, row, strict=True)
                readings = {name: value for name, value in pairs if math.isfinite(value)}
                link.publish(
                    f"sensors/{self.name}", json.dumps({"time": stamp} | readings).encode()
                )
