"""A person's ECG over a real broker, from no model to alerts, with the real commands."""

import json

from benchmarks.ecg.records import read_record
from support.client import connect, wait_for
from support.site import PairedSite, until

RATE_HZ, CHUNK = 360, 180


def publish(link, samples, first):
    for start in range(0, len(samples), CHUNK):
        chunk = {"ts": (first + start) / RATE_HZ, "samples": samples[start : start + CHUNK]}
        link.publish("ward/bed1/ecg", json.dumps(chunk).encode())


def alert_of(kind):
    return lambda event: f'"kind":"{kind}"'.encode() in getattr(event, "payload", b"")


def test_a_live_ecg_enrols_gets_its_model_and_raises_alerts(tmp_path, broker, data):
    samples = read_record("119").recording.values[: 480 * RATE_HZ, 0].round(3).tolist()
    enrolment = 300 * RATE_HZ
    site = PairedSite(tmp_path, broker, (), name="bed1")
    del site.settings["sensors"], site.settings["interval"]
    stream = {"topic": "ward/bed1/ecg", "rate": RATE_HZ, "field": "samples", "time_field": "ts"}
    site.configure(kind="ecg", stream=stream)
    site.pair()

    with (
        site.service() as service,
        site.device() as device,
        connect(broker, ["askance/bed1/alerts"], buffer_bytes=2**27) as link,
    ):
        service.wait_for("connected to the broker")
        device.wait_for("connected to the broker")
        publish(link, samples[:enrolment], 0)
        device.wait_for("release 1 is live")

        publish(link, samples[enrolment:], enrolment)
        alert = json.loads(wait_for(link, alert_of("abnormal_beats")).payload)
        assert alert["sensors"][0]["observed"] == 3
        device.wait_for("release 1 passed probation")
        until(lambda: alert["id"] in site.fleet("alerts", "--json"))

        publish(link, [None] * 10 * RATE_HZ, len(samples))  # a lead comes off
        wait_for(link, alert_of("cannot_assess"))
        assert device.stop() == service.stop() == 0
