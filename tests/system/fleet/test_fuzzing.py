"""Messages that are properly signed and sealed, but whose contents are anything at all."""

import contextlib
import io
import random

import msgspec
import pytest

from askance.cli.main import main
from askance.protocol import session
from askance.protocol.formats import NewerFormat
from askance_trainer.fleet import commands
from support import toy
from support.world import World

ODD = [
    None,
    True,
    -1,
    0,
    2**62 - 1,
    2**64 - 1,
    float("nan"),
    1e300,
    "",
    "x" * 999,
    "../x",
    b"",
    b"{",
    [],
    {},
]


def mutated(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutated(value[key], chance)
        return value
    return chance.choice(ODD)


@pytest.mark.parametrize("seed", range(3))
def test_no_message_from_a_trusted_peer_brings_down_the_other_end(scratch, monkeypatch, seed):
    chance, pack = random.Random(seed), session.pack

    def pack_badly(value):
        if len(value) != 2 or chance.random() < 0.5:  # a greeting, or left alone
            return pack(value)
        return pack((value[0], mutated(msgspec.msgpack.decode(pack(value[1])), chance)))

    monkeypatch.setattr(session, "pack", pack_badly)
    (scratch / "trainer.yaml").write_text("broker: {url: 'mqtt://127.0.0.1:1'}")
    world = World(scratch, seed)
    node = world.add()
    for turn in range(1000):
        node.feed([chance.choice([toy.HOT, toy.CALM])])
        world.step()
        world.step()
        if turn % 50 == 0:
            with world.operator() as store:
                commands.add(store, "plant", "retrain", "", 0)
            for line in ("status", "history plant", "alerts --notices"):
                with (
                    pytest.raises(SystemExit, match="0"),
                    contextlib.redirect_stdout(io.StringIO()),
                ):
                    main(["fleet", "-c", str(scratch / "trainer.yaml"), *line.split()])
    assert node.status.rows == 1000
    assert node.status.refused_messages > 20 < world.service.refused_messages
    world.close()


def test_17_no_damage_to_the_state_folder_stops_scoring_or_new_alerts(scratch):
    world, chance = World(scratch), random.Random(0)
    node = world.add()
    world.release(node, toy.model(1.1))
    world.run(5)
    node.serve_probation()
    node.feed([toy.HOT, toy.CALM] * 20 + [toy.HOT])
    node.stop()
    whole = {path: path.read_bytes() for path in node.folder.iterdir() if path.stem != "key"}
    for _ in range(150):
        world.sql("DELETE FROM entries")
        world.traffic.clear()
        for path, data in whole.items():
            path.write_bytes(data)
        path = chance.choice([*whole, *[node.folder / "log.sqlite"] * 4])
        damaged = bytearray(whole[path])
        used = [at for at, byte in enumerate(damaged) if byte]
        for at in chance.choices(used, k=chance.choice([1, 3, 50])):
            damaged[at] = chance.randrange(256)
        path.write_bytes(damaged)
        with contextlib.suppress(NewerFormat):  # the damage hit a version number
            node.start().feed([toy.CALM])
            world.run(10)
            node.raise_alerts(1)
            last = (node.raised[-1].id, node.raised[-1].end)
            world.until(lambda last=last: last in world.stored(node), within_s=100)
        node.kill()
    world.close()
