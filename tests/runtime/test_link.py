import re
import signal
import ssl
import subprocess
import time
from pathlib import Path

import pytest

from askance.adapters.broker import BrokerSettings
from askance.adapters.mqtt import Connected, Disconnected, Link, Message, Trouble
from askance.core.errors import AskanceError
from askance.core.units import Duration
from support.broker import MOSQUITTO, start_broker
from support.client import connect, wait_for
from support.relay import CONNECT, PUBACK, PUBLISH, HangUp, Relay, kind

needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")


def payload_is(payload):
    return lambda event: isinstance(event, Message) and event.payload == payload


def first_trouble(settings):
    with Link(settings, "test", []) as link:
        return wait_for(link, Trouble).cause


def test_messages_arrive_in_order_on_each_of_many_subscriptions(broker):
    topics, seen = [f"t/{n}" for n in range(30)], []
    with connect(broker, topics) as link:
        for topic in topics:
            link.publish(topic, topic.encode())
        wait_for(link, payload_is(b"t/29"), seen)
    assert [message.topic for message in seen] == topics


def test_a_restarted_broker_gets_the_subscriptions_again(broker):
    with connect(broker, ["a"]) as link:
        broker.kill()
        wait_for(link, Disconnected)
        assert not link.publish("a", b"lost")
        assert "connection refused" in wait_for(link, Trouble).cause
        broker.start()
        wait_for(link, Connected)
        link.publish("a", b"back")
        wait_for(link, payload_is(b"back"))
        assert (link.counts.connections, link.counts.unsent) == (2, 1)


def test_a_half_open_link_is_noticed(broker):
    with Link(BrokerSettings(broker.url, keepalive_s=Duration(1)), "test", []) as link:
        wait_for(link, Connected)
        broker.process.send_signal(signal.SIGSTOP)
        assert "stopped answering" in wait_for(link, Disconnected).cause
        broker.process.send_signal(signal.SIGCONT)
        wait_for(link, Connected)


@pytest.mark.parametrize("missing", [1, 16])
def test_a_missing_acknowledgement_ends_the_session_and_messages_flow_again(broker, missing):
    left = list(range(missing))
    with (
        Relay(broker) as relay,
        Link(BrokerSettings(relay.url, keepalive_s=Duration(2)), "test", ["a"]) as link,
    ):
        relay.passes = lambda packet: not (kind(packet) == PUBACK and left and left.pop() >= 0)
        wait_for(link, Connected)
        for _ in range(20):
            link.publish("b", b"throttled")
        assert "throttling" in wait_for(link, Disconnected).cause
        wait_for(link, Connected)
        link.publish("a", b"after")
        wait_for(link, payload_is(b"after"))
        assert link.counts.unsent == (1 if missing == 1 else 20)


def stay_online(link, seen):
    """Does what a device does on each connection, until a message after those comes back."""

    def greet(event):
        if isinstance(event, Connected):
            link.publish("online", b"online", retain=True)
            link.publish("a", b"alert")
        return payload_is(b"alert")(event)

    wait_for(link, greet, seen)


@needs_mosquitto
def test_a_broker_that_retains_nothing_is_joined_and_still_sends_the_will(tmp_path):
    seen = []
    with (
        start_broker(tmp_path, ["allow_anonymous true", "retain_available false"]) as broker,
        Relay(broker) as relay,
        connect(broker, ["online"], name="listener") as listener,
        Link(BrokerSettings(relay.url), "test", ["a"], ("online", b"offline")) as link,
    ):
        stay_online(link, seen)
        wait_for(listener, payload_is(b"online"), heard := [])
        assert len(heard) == 1
        relay.passes = hang_up_on(lambda packet: b"cut" in packet)
        link.publish("a", b"cut")
        wait_for(listener, payload_is(b"offline"))
    causes = [event.cause for event in seen if isinstance(event, Trouble)]
    assert causes and all("no retained messages" in cause for cause in causes)


def hang_up_on(condition):
    def passes(packet):
        if condition(packet):
            raise HangUp
        return True

    return passes


def test_a_broker_that_takes_a_retained_will_but_no_retained_message_is_joined(broker):
    with Relay(broker) as relay:
        relay.passes = hang_up_on(lambda packet: kind(packet) == PUBLISH and packet[0] & 1)
        with Link(BrokerSettings(relay.url), "test", ["a"], ("online", b"offline")) as link:
            stay_online(link, [])
            assert link.counts.connections == 3


@pytest.mark.parametrize("hang_ups", [1, 2, 3, 4])
def test_a_broker_that_hangs_up_while_it_starts_goes_on_retaining(broker, hang_ups):
    left = [True] * hang_ups
    with Relay(broker) as relay:
        relay.passes = hang_up_on(lambda packet: kind(packet) == CONNECT and left and left.pop())
        with Link(BrokerSettings(relay.url), "device", ["a"], ("online", b"offline")) as link:
            stay_online(link, [])
            with connect(broker, ["online"], seen := []) as late:
                late.publish("online", b"end")
                wait_for(late, payload_is(b"end"), seen)
    assert [event.payload for event in seen if getattr(event, "retained", False)] == [b"online"]


def test_leaving_sends_what_is_queued_and_no_will(broker):
    seen = []
    with connect(broker, ["a"]) as listener:
        with connect(broker, name="leaver", will=("a", b"will")) as leaver:
            for n in range(40):
                leaver.publish("a", b"%d" % n)
        listener.publish("a", b"end")
        wait_for(listener, payload_is(b"end"), seen)
    assert [m.payload for m in seen] == [*(b"%d" % n for n in range(40)), b"end"]


def test_an_owner_that_falls_behind_loses_counted_messages_not_memory(broker):
    seen = []
    with connect(broker, ["a"], buffer_bytes=5000) as slow, connect(broker, name="s") as sender:
        for _ in range(100):
            sender.publish("a", bytes(500))
        while slow.counts.received < 100:
            time.sleep(0.01)
        assert "overloaded" in wait_for(slow, Trouble, seen).cause
        assert sum(isinstance(event, Message) for event in seen) == 100 - slow.counts.shed < 10
        sender.publish("a", b"later")
        wait_for(slow, payload_is(b"later"))


def test_a_huge_message_and_an_unusable_topic_are_counted_and_the_link_lives(broker):
    with connect(broker, ["a"]) as link:
        for topic, payload in [("a/#", b""), ("a", bytes(2**20 + 1)), ("a", b"small")]:
            link.publish(topic, payload)
        wait_for(link, payload_is(b"small"))
        assert (link.counts.oversize, link.counts.unsent, link.counts.connections) == (1, 1, 1)


@needs_mosquitto
def test_resending_a_message_over_the_brokers_limit_does_not_loop_for_ever(tmp_path):
    lines, troubles = ["allow_anonymous true", "max_packet_size 4000"], []

    def resend_on_connecting(event):
        if isinstance(event, Connected):
            link.publish("a", bytes(48_000))
            link.publish("a", b"alert")
        if isinstance(event, Trouble):
            troubles.append(event.cause)
        return payload_is(b"alert")(event)

    with (
        start_broker(tmp_path, lines) as broker,
        Link(BrokerSettings(broker.url), "test", ["a"]) as link,
    ):
        wait_for(link, resend_on_connecting)
    assert "max_packet_size" in troubles[-1]


@needs_mosquitto
def test_a_wrong_password_is_named_but_not_shown_and_the_file_is_read_again(tmp_path):
    passwords, secret = tmp_path / "passwords", tmp_path / "secret"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "ann", "right"], check=True)
    secret.write_text("mistaken")
    with start_broker(tmp_path, [f"password_file {passwords}"]) as broker:
        in_url = BrokerSettings(broker.url.replace("//", "//ann:mistaken@"))
        assert "mistaken" not in first_trouble(in_url) + repr(in_url)
        with Link(BrokerSettings(broker.url, "ann", secret), "test", []) as link:
            assert "not authorized" in wait_for(link, Trouble).cause
            secret.write_bytes(b"\xef\xbb\xbfright\r\n")
            wait_for(link, Connected)


def make_certificate(folder, name):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return certificate, key


@needs_mosquitto
def test_tls_with_a_custom_authority_and_a_client_certificate(tmp_path):
    server, server_key = make_certificate(tmp_path, "server")
    client, client_key = make_certificate(tmp_path, "client")
    lines = [f"cafile {client}", f"certfile {server}", f"keyfile {server_key}"]
    lines += ["require_certificate true", "allow_anonymous true"]
    with start_broker(tmp_path, lines) as broker:
        url = broker.url.replace("mqtt", "mqtts")
        assert "certificate was not accepted" in first_trouble(BrokerSettings(url, ca_file=client))
        assert "client certificate" in first_trouble(BrokerSettings(url, ca_file=server))
        assert "mqtts://" in first_trouble(BrokerSettings(broker.url))
        right = BrokerSettings(url, ca_file=server, cert_file=client, key_file=client_key)
        with Link(right, "test", ["a"]) as link:
            wait_for(link, Connected)
            link.publish("a", bytes(100_000))
            wait_for(link, payload_is(bytes(100_000)))


@needs_mosquitto
def test_an_authority_made_by_mosquittos_recipe_is_refused_with_a_cure_that_works(
    tmp_path, monkeypatch
):
    def shell(command):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)

    def as_in_python_3_13(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    default_context = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    new = "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    shell(f"{new} -x509 -extensions v3_ca -subj /CN=ca -keyout ca.key -out ca.crt")
    shell(f"{new} -subj /CN=localhost -keyout server.key -out server.csr")
    shell("openssl x509 -req -in server.csr -CA ca.crt -CAkey ca.key -out server.crt")
    lines = [f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key"]
    with start_broker(tmp_path, [*lines, "allow_anonymous true"]) as broker:
        by_name, by_address = (
            BrokerSettings(f"mqtts://{host}:{broker.port}", ca_file=tmp_path / "ca.crt")
            for host in ("localhost", "127.0.0.1")
        )
        cause = first_trouble(by_name)
        assert "3.13" in cause and not re.search("host name|clock", cause) and len(cause) <= 400
        shell(cause[cause.index("openssl") :] + " -subj /CN=ca")
        with Link(by_name, "test", []) as link:
            wait_for(link, Connected)
        assert "host name" in first_trouble(by_address)


@pytest.mark.parametrize("key", ["password_file", "ca_file", "cert_file"])
def test_a_missing_secret_fails_at_once(key):
    with pytest.raises(AskanceError, match=f"{key}.*No such file") as raised:
        Link(BrokerSettings("mqtts://127.0.0.1:1", "ann", **{key: Path("nowhere")}), "test", [])
    assert "nowhere" not in str(raised.value), "what was typed there may be the secret itself"
