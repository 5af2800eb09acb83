"""The `notify` list, `askance notify-test`, and receivers side by side."""

import json

import pytest

from askance.adapters.notify_config import read_receivers
from askance.adapters.trainer_config import load_trainer_config
from askance.core.errors import AskanceError
from askance.core.events import Alert
from askance.protocol.entries import write_event
from askance.protocol.messages import Entry, Position
from askance_trainer.fleet import entries
from askance_trainer.fleet.store.fleet_store import open_store
from askance_trainer.notify.endpoint import Endpoint
from askance_trainer.notify.notifier import notifying
from support.process import askance
from support.receivers import SECRET, start_mail_server, start_webhook
from support.site import until

BROKER = "broker: {url: 'mqtt://127.0.0.1'}\n"


@pytest.mark.parametrize(
    ("notify", "advice"),
    [
        ("S", "expected a list"),
        ("[S]", "entry 1: expected keys"),
        ("[{S: 1}]", "unknown key"),
        ("[{url: [S]}]", "url must be"),
        ("[{url: S}]", "Apprise cannot use"),
        ("[{url: 'S://S'}]", "Apprise cannot use"),
        ("[{url: 'tgram://S'}]", "Apprise cannot use"),
        ("[{url: ''}]", "Apprise cannot use"),
        ("[{url_file: S}]", "cannot read the url_file"),
        ("[{url: S, url_file: S}]", "either url or url_file"),
        ("[{url: S, severity: S}]", "info, warning or critical"),
        ("[{url: S, groups: S}]", "a list of names"),
        ("[{url: S, quiet_hours: S}]", "22:00-07:00"),
        ("[{url: S, timezone: S}]", "Europe/Berlin"),
        ("[{url: S, remind: S}]", "a duration"),
        ("[{url: S, remind: 5s}]", "at least 1m"),
        ("[{url: S, offline_after: 5s}]", "at least 90s"),
    ],
)
def test_a_mistake_gets_advice_and_is_not_quoted(tmp_path, caplog, notify, advice):
    caplog.set_level(1)
    path = tmp_path / "trainer.yaml"
    path.write_text(f"{BROKER}notify: {notify.replace('S', SECRET)}")
    with pytest.raises(AskanceError, match=advice) as raised:
        Endpoint(1, *load_trainer_config(path).receivers)
    assert SECRET not in f"{raised.value} {caplog.text}"


def test_one_command_tries_every_receiver_and_names_those_that_fail(tmp_path):
    with start_webhook() as hook, start_webhook() as refusing, start_mail_server() as mailbox:
        refusing.status = 401
        (tmp_path / "hook.url").write_text(f"{hook.url}\n")
        notify = [{"url": refusing.url}, {"url_file": "hook.url"}, {"url": mailbox.url}]
        (tmp_path / "trainer.yaml").write_text(f"{BROKER}notify: {json.dumps(notify)}")
        done = askance("notify-test", tmp_path / "trainer.yaml")
    assert hook.titles == mailbox.titles == ["askance: a test"]
    assert (done.returncode, done.stdout) == (2, "notify entry 2: sent\nnotify entry 3: sent\n")
    assert "notify entry 1: the endpoint answered with HTTP status 401" in done.stderr
    assert SECRET not in done.stderr


def test_endpoints_that_hang_delay_neither_another_nor_the_database(tmp_path):
    def raise_alert(number):
        alert = Alert(id=str(number), kind="level", start=0, peak=2, sensors=(), message="high")
        entry = Entry(Position(number, str(number)), write_event(alert, "plant", str(number)))
        with store.transaction():
            entries.append(store, "plant", [entry])

    with open_store(tmp_path) as store, start_webhook() as slow, start_webhook() as quick:
        store.devices.approve("plant", "key", None)
        slow.answering.clear()
        urls = [f"{slow.url}?rto=600"] * 31 + [quick.url]
        with notifying(read_receivers([{"url": url} for url in urls]), store):
            raise_alert(1)
            until(lambda: slow.requests == 31 and len(quick.messages) == 1)
            raise_alert(2)
            until(lambda: len(quick.messages) == 2)
            assert slow.messages == []
            slow.answering.set()
            until(lambda: len(slow.messages) == 2 * 31)
