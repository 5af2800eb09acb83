import json

from support.client import connect
from support.site import PairedSite, until

TOPIC = "askance/plant/home-assistant"


def test_a_leak_reaches_home_assistant_with_no_model_and_is_acknowledged_there(tmp_path, broker):
    site = PairedSite(tmp_path, broker, ["leak"], interval="200ms")
    leak = {"topic": "leak", "kind": "state", "limit": {"max": 0, "severity": "critical"}}
    site.configure(sensors={"leak": leak}, home_assistant={"discovery": True, "buttons": True})
    latest = {}

    def heard(suffix):
        for event in link.poll(0.05):
            if getattr(event, "topic", f"{TOPIC}/press") != f"{TOPIC}/press":
                latest[event.topic] = json.loads(event.payload)
        return latest.get(TOPIC + suffix)

    with connect(broker, [f"{TOPIC}/#"]) as link, site.device():
        assert until(lambda: heard("/sensors")) == {"problems": []}
        link.publish("leak", b"ON")
        event = until(lambda: heard("/event"))
        assert (event["event_type"], event["kind"], event["sensors"]) == (
            "critical",
            "limit",
            ["leak"],
        )
        until(lambda: heard("/sensors")["problems"])
        for press in (b"nonsense", b"acknowledge", b'{"action": "maintenance", "for": "2h"}'):
            link.publish(f"{TOPIC}/press", press)
        until(lambda: heard("")["maintenance_hours"] == 2)
        details = heard("")["details"]
        assert (details["acknowledged_by"], details["snoozed_until"]) == ("Home Assistant", None)
