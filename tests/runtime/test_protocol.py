"""The parsers of the protocol: each gives a value or an `AskanceError`, whatever the bytes."""

import contextlib
import hashlib
import random
import tracemalloc

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.adapters.folder import Folder
from askance.adapters.models import load_model
from askance.core.errors import AskanceError
from askance.core.events import Alert, Finding, Notice
from askance.protocol import limits
from askance.protocol.bundle import decode_bundle
from askance.protocol.entries import read_event, write_event
from askance.protocol.graph import check_graph
from askance.protocol.keys import Identity, Succession, descends
from askance.protocol.messages import BlobRef, Chunk, Orders, Pull, Release, Stored
from askance.protocol.names import fingerprint, parse_fingerprint
from askance.protocol.packing import pack, unpack
from askance.protocol.session import Session, read_greeting
from askance.protocol.topics import device_of, topic
from askance.protocol.transfer import Download, chunks
from support import toy
from support.toy import field

NAME = "0" * 32 + ".model"
HEADER_BYTES = 42


def damaged(data, rounds):
    """`data` with bytes changed, cut, added or moved."""
    chance = random.Random(0)
    for _ in range(rounds):
        copy = bytearray(data)
        for _ in range(chance.randint(1, 3)):
            at, other = chance.randrange(len(data)), chance.randrange(len(data))
            new = chance.choice([b"", chance.randbytes(1), b"\xff" * 5, data[other : other + 9]])
            copy[at : at + chance.choice([0, 1, 1, 1, 8])] = new
        if copy != data:
            yield bytes(copy)


@pytest.fixture
def ends():
    device, trainer = (Session(Identity.generate(), "plant") for _ in range(2))
    trainer.meet(read_greeting(device.greeting(), "plant"))
    device.meet(read_greeting(trainer.greeting(device.key), "plant"))
    return device, trainer


def test_a_message_opens_once_and_only_at_its_receiver(ends):
    device, trainer = ends
    first, second = (
        trainer.seal(Orders(seen=n, release=Release(n, BlobRef(NAME, 1)))) for n in (1, 2)
    )
    assert device.open(second).seen == 2
    for receiver, payload in ((device, second), (device, first), (trainer, second)):
        with pytest.raises(AskanceError):
            receiver.open(payload)


def test_13_a_message_sealed_to_the_session_by_another_key_is_refused(ends):
    device, _ = ends
    forger = Session(Identity.generate(), "plant")
    forger.meet(read_greeting(device.greeting(), "plant"))
    with pytest.raises(AskanceError, match="signature is wrong"):
        device.open(forger.seal(Stored(None)))


def test_no_change_to_a_sealed_message_goes_unnoticed(ends):
    device, trainer = ends
    for payload in damaged(trainer.seal(Chunk(NAME, 0, b"weights")), 1000):
        with pytest.raises(AskanceError):
            device.open(payload)


def test_no_change_to_what_a_greeting_says_goes_unnoticed():
    payload = Session(Identity.generate().rotated(), "plant").greeting(bytes(32), "no")
    statement = read_greeting(payload, "plant").statement("plant")
    with pytest.raises(AskanceError, match="signature"):
        read_greeting(payload, "other")
    for changed in damaged(payload, 3000):
        with contextlib.suppress(AskanceError):
            assert read_greeting(changed, "plant").statement("plant") == statement


def test_a_session_key_that_cannot_be_sealed_to_is_refused():
    session = Session(Identity.generate(), "plant")
    session.key = bytes(32)
    with pytest.raises(AskanceError, match="unusable"):
        session.meet(read_greeting(session.greeting(), "plant"))


def test_the_largest_chunk_and_greeting_fit_their_limits(ends):
    identity = Identity.generate()
    for _ in range(limits.MAX_ROTATIONS + 3):
        identity = identity.rotated()
    read_greeting(Session(identity, "plant").greeting(bytes(32), "x" * limits.MAX_TEXT), "plant")
    device, trainer = ends
    device.open(trainer.seal(Chunk(NAME, 2**40, bytes(limits.CHUNK_BYTES))))


def test_a_lineage_leads_forward_only_and_cannot_be_borrowed():
    first, thief = Identity.generate(), Identity.generate()
    third = first.rotated().rotated()
    assert descends(third.key, third.lineage, first.fingerprint)
    assert not descends(first.key, first.lineage, third.fingerprint)
    for lineage in (third.lineage, (Succession(first.key, thief.sign("succession", thief.key)),)):
        with pytest.raises(AskanceError):
            descends(thief.key, lineage, first.fingerprint)


@given(st.binary(min_size=32, max_size=32))
def test_a_fingerprint_survives_being_retyped(key):
    assert parse_fingerprint(fingerprint(key).upper().replace("-", " ")) == fingerprint(key)


@given(st.text("a./+#\n\0-", max_size=5))
def test_a_topic_gives_only_a_name_that_is_safe_as_a_folder(name):
    found = device_of(topic(name, "to-trainer"), "to-trainer")
    assert found is None or (found == name and name[0] == "a" and not set(name) & set("/+#\n\0"))


@pytest.mark.parametrize("name", ["../key.json", "record.json", NAME + "\n", "/" + NAME])
def test_a_blob_cannot_name_another_file(name):
    with pytest.raises(AskanceError):
        unpack(pack(Pull(name, (0,), 1)), Pull)


@given(st.floats(), st.floats(), st.text(max_size=600), st.integers(0, 1000))
def test_any_alert_can_be_read_back_from_the_log(peak, observed, message, findings):
    sensors = (Finding("boiler", np.float32(1), observed),) * findings
    alert = Alert(id="a", kind="level", start=0.0, peak=peak, sensors=sensors, message=message)
    body = write_event(alert, "plant", "1")
    assert read_event(body).id == "a"
    assert len(body) < limits.BATCH_BYTES


def test_damaged_log_entries_are_refused_cleanly():
    for body in damaged(write_event(Notice("model", 1.0, "é"), "plant", "1"), 2000):
        with contextlib.suppress(AskanceError):
            read_event(body)


@settings(max_examples=15)
@given(st.integers(1, 6 * limits.CHUNK_BYTES), st.randoms(use_true_random=False))
def test_a_download_ends_with_the_file_whatever_the_order_of_chunks(tmp_path_factory, size, chance):
    data, files = random.Random(size).randbytes(size), Folder(tmp_path_factory.mktemp("blob"))
    blob, in_flight = BlobRef.of(data, "model"), []
    download = Download(blob, files)
    for turn in range(100):
        if pull := download.pull(turn * 100.0):
            in_flight += chunks(pull, blob, lambda _, at, length: data[at : at + length])
        if download.done:
            break
        strays = [Chunk(NAME, 0, data[:9]), Chunk(blob.name, 1, b"?"), Chunk(blob.name, 0, b"")]
        arriving = chance.choices(in_flight + strays, k=3) if turn < 10 else in_flight
        for chunk in arriving:
            download.take(chunk, turn * 100.0)
        if turn < 10 and chance.random() < 0.2:
            download = Download(blob, files)
    assert files.names() == [blob.name]
    assert files.read(blob.name) == data


def test_a_file_that_is_not_what_its_name_says_is_given_up(tmp_path):
    download = Download(BlobRef(NAME, 4), Folder(tmp_path))
    with pytest.raises(AskanceError, match="wrong digest"):
        for _ in range(3):
            download.pull(0)
            download.take(Chunk(NAME, 0, b"junk"), 0)
    assert not list(tmp_path.iterdir())


def test_no_damage_to_a_model_file_goes_unnoticed():
    for data in damaged(toy.model(), 2000):
        with pytest.raises(AskanceError):
            decode_bundle(data)


def test_a_malformed_model_with_a_right_checksum_is_refused_cleanly():
    whole, loaded = toy.model(), 0
    for body in damaged(whole[HEADER_BYTES:], 6000):
        with contextlib.suppress(AskanceError):
            loaded += bool(load_model(whole[:10] + hashlib.sha256(body).digest() + body))
    assert 0 < loaded < 2000


@pytest.mark.parametrize(
    "body",
    [
        b"\x91" * 100_000,
        b"\xdd\xff\xff\xff\xff",
        b"\xdd\x10\x00\x00\x00" * 50,
        b"\xdf\xff\xff\xff\xff",
        b"\xc6\xff\xff\xff\xff",
        pack(msgspec.msgpack.Ext(1, pack(("<f4", [2**40, 2**40], b"")))),
        pack(msgspec.msgpack.Ext(1, pack(("<f4", [2**63], b"")))),
        pack(msgspec.msgpack.Ext(1, pack(("|O", [1], bytes(8))))),
    ],
    ids=range(8),
)
def test_a_few_bytes_cannot_claim_much_memory(body):
    tracemalloc.start()
    with pytest.raises(AskanceError):
        unpack(b"\x81\xa1a" + body, dict)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


def nested(*numbers, inside):
    return field(numbers[0], nested(*numbers[1:], inside=inside)) if numbers else inside


@pytest.mark.parametrize("external", [field(14, 1), field(13, field(1, b"location"))])
@pytest.mark.parametrize(
    "path",
    [
        (7, 5),
        (7, 15, 1),
        (7, 1, 5, 5),
        (7, 1, 5, 6, 5),
        (7, 1, 5, 11, 1, 5, 10),
        (25, 7, 5, 22, 2),
        (20, 1, 5),
    ],
    ids=str,
)
def test_an_external_tensor_is_found_wherever_it_lies(path, external):
    check_graph(toy.graph(1.0) + nested(*path, inside=field(14, 0) + field(9, external)))
    with pytest.raises(AskanceError, match="external tensors"):
        check_graph(toy.graph(1.0) + nested(*path, inside=external))


@pytest.mark.parametrize(
    "graph",
    [
        nested(7, 1, inside=field(4, b"EPContext")),
        nested(7, 5, inside=field(14 + 2**29, 1)),
        field(2, b"..ORTM"),
        field(7, b"\x2a\x7f"),
    ],
    ids=["compiled elsewhere", "tag overflow", "another format", "cut short"],
)
def test_a_graph_that_could_slip_past_the_check_is_refused(graph):
    with pytest.raises(AskanceError):
        check_graph(graph)
