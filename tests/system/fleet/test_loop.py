"""The whole loop, with the real commands, a real broker and real training."""

import json

from askance_trainer.demo import building
from support import office
from support.process import askance
from support.site import PairedSite, until

DAY = building.FRAMES_A_DAY


def test_a_device_with_no_model_collects_gets_one_alerts_and_is_retrained(tmp_path, broker):
    times, values = office.recording().times, office.recording().values
    site = PairedSite(tmp_path, broker, building.SENSORS, detection={"learn_for": "14d"}).pair()
    with site.service() as service, site.device() as device:
        service.wait_for("connected to the broker")
        device.wait_for("connected to the broker")
        site.publish(times[: 14 * DAY + 5], values[: 14 * DAY + 5])
        device.wait_for("release 1 is live")

        site.publish(times[14 * DAY + 5 : 17 * DAY], values[14 * DAY + 5 : 17 * DAY])
        device.wait_for("release 1 passed probation")
        until(lambda: "boiler" in site.fleet("alerts"))

        site.publish(times[17 * DAY :], values[17 * DAY :])
        device.wait_for("release 2 is live")
        until(lambda: site.status()["release"] >= 2)
        assert device.stop() == service.stop() == 0
        device.wait_for(f"stopped after {len(times)} rows")

    local = askance("alerts", site.device_config, "--json", "--last", 999).stdout
    stored = site.fleet("alerts", "--json", "--last", 999)
    ids = [{json.loads(line)["id"] for line in text.splitlines()} for text in (local, stored)]
    assert ids[0] == ids[1] != set()
