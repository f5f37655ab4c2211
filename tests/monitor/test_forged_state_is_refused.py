import contextlib
import json
import math
import random
import struct
import zlib

import pytest

import offby
from offby.monitor import LabelJoin, Monitor
from offby.monitor.decoder import Decoder
from offby.monitor.event import Event
from offby.monitor.horizon import Horizon
from offby.monitor.intake import Intake
from offby.monitor.ledger import Ledger
from offby.monitor.matcher import Matcher
from offby.monitor.tracker import Tracker
from offby.monitor.waiting import Waiting
from tests.monitor.rig import JOINED, START, fed, halves

NONSENSE = [None, -1, 0, 2**31, 2**64, 1e308, math.nan, math.inf, "", "x", [], {}, [[]], True]


def split(data):
    (size,) = struct.unpack_from("<I", data, 8)
    return json.loads(data[20 : 20 + size]), bytearray(data[20 + size : -4])


def seal(header, blocks):
    text = json.dumps(header).encode()
    body = struct.pack("<6sHIQ", b"OFFBY\0", 1, len(text), len(blocks)) + text + blocks
    return body + struct.pack("<I", zlib.crc32(body))


def places(node):
    children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in children:
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def test_nonsense_under_a_valid_checksum_is_refused_or_harmless():
    rng, messages = random.Random(0), halves(60)
    monitor = fed(messages[:70], **{**JOINED, "by": None}, drift=False, window="2m", step="1m")
    monitor.positions.record("log", 0, 70)
    data, refused = offby.dumps(monitor), 0
    for _ in range(1000):
        header, blocks = split(data)
        if rng.random() < 0.6:
            node, key = rng.choice(list(places(header)))
            node[key] = rng.choice(NONSENSE)
        else:
            at = rng.randrange(len(blocks) // 8) * 8
            blocks[at : at + 8] = struct.pack("<d", rng.choice([-1, 9e9, math.nan, -math.inf]))
        try:
            loaded = offby.loads(seal(header, blocks))
        except ValueError:
            refused += 1
            continue
        loaded.feed(messages)
        loaded.merge(loaded.fresh())
        assert offby.dumps(loaded)
    assert refused > 250


def test_a_table_of_one_repeated_id_is_refused():
    join = LabelJoin()
    for id in range(100):
        join.add_prediction(id, 1, t=START)
    header, blocks = split(offby.dumps(join))
    blocks[:1600] = bytes(1600)
    with pytest.raises(ValueError, match="repeats an id"):
        offby.loads(seal(header, blocks))


@pytest.mark.parametrize(
    "kind", [Monitor, LabelJoin, Decoder, Event, Horizon, Ledger, Tracker, Intake, Matcher, Waiting]
)
def test_skipping_init_raises_and_does_not_crash(kind):
    bare, raised = kind.__new__(kind), 0
    for name in dir(kind):
        for arguments in [
            (),
            (1,),
            ([b"{}"], True),
            (1.0,) * 5,
            ([1.0], 1.0, None),
            (Event(1), True),
        ]:
            with contextlib.suppress(Exception):
                raised += 1
                if not name.startswith("__"):
                    getattr(bare, name)(*arguments)
                raised -= 1
    assert raised or kind is Decoder
