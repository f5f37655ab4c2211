"""However a message is mangled, it is read or counted as bad, and the state still opens."""

import json
import math
import os
import random

import pytest

import offby
from offby.monitor import Monitor
from offby.monitor.payloads import Payloads
from tests.forgery import places
from tests.monitor.rig import START

ROUNDS = int(os.environ.get("OFFBY_FUZZ_ROUNDS", 1500))
FLAT = {"y_true": 1.5, "y_pred": 2, "w": 1, "t": START, "at": START + 5, "id": 1, "k": "a", "v": 1}
NESTED = {"a": {"y": [0, 1.5], "p": [{"q": 2}], "t": START}, "m": {"i.d": "x", 'k"': "a"}, "w": 1}
PATHS = {"models": "a.p[0].q", "true": "a.y[1]", "time": "a.t"}
SETUPS = {
    "plain": (FLAT, {}),
    "flat": (FLAT, {"time": "t", "weight": "w", "by": ["k", "v"], "missing": [-1, "?"]}),
    "joined": (FLAT, {"time": "t", "label_time": "at", "id": "id", "corrections": "1h"}),
    "versions": (FLAT, {"time": "t", "time_unit": "s", "id": "id", "model_field": "v", "by": "k"}),
    "paths": (NESTED, {**PATHS, "id": 'm["i.d"]', "weight": "w"}),
    "escaped": (NESTED, {**PATHS, "by": 'm.k"'}),
    "far": (NESTED, {**PATHS, "by": ["a.y[300]", "a.y.z"]}),
}
ODD = [0, -1, 1e308, -1e308, 5e-324, 2**53, 2**63, -(2**63), 2**64, 10**400, math.nan, math.inf]
ODD += [None, True, [], [[]], [1], [1, 2], [None], ["1"], {}, {"q": 1}, START * 1000, START - 10**8]
ODD += ["", " ", "\0", "\ud800", "\U0001f600", "nan", "1e999", "1,5", "1.234,5", "\u0663", "\u00b2"]
ODD += ["1_0", "$5", "5%", "-", "9" * 5000, "1," * 500, "x" * 1001, "0001-01-01T00:00:00+23:59"]
ODD += ["9999-12-31T23:59:59-23:59", "2023-11-14T24:00:00", "2023-W46", "20231114", "1\ud800"]
PIECES = [b"\0", b"\xff", b"\\", b'"', b"NaN", b"\xef\xbb\xbf", b"\\ud800", b"e999", b"[" * 3000]
HEADERS = [b"\0\0\0\0\1", b"\0\xff\xff\xff\xff", b"\0", b"\1" + bytes(16), b"\xef\xbb\xbf"]


def mangled_bytes(message, rng):
    at = rng.randrange(len(message) + 1)
    piece = rng.choice([*PIECES, b"", rng.randbytes(rng.choice([1, 1, 9])), message[at:]])
    return message[:at] + piece + message[at + rng.choice([0, 1, 1, 4, 999]) :]


def mangled(event, rng):
    event = json.loads(json.dumps(event).replace('d": 1', f'd": {rng.randrange(99)}'))
    for node, key in rng.sample(list(places(event)), rng.choice([1, 1, 2, 3])):
        if isinstance(node, dict) and rng.random() < 0.25:
            del node[key]
        else:
            node[key] = rng.choice(ODD)
    message = json.dumps(event).encode()
    if rng.random() < 0.2:
        message = mangled_bytes(message, rng)
    return rng.choice(HEADERS) + message if rng.random() < 0.1 else message


def assert_sound(monitor):
    monitor.catch_up()
    assert monitor.count and monitor.status()["bad"]
    assert offby.loads(offby.dumps(monitor)).count == monitor.count
    assert not monitor.history().to_frame().empty


@pytest.mark.parametrize("name", SETUPS)
def test_json(name):
    rng, (event, settings) = random.Random(name), SETUPS[name]
    monitor = Monitor(**settings, on_bad=lambda bad: details.append(bad.detail))
    details, messages = [], [mangled(event, rng) for _ in range(ROUNDS)]
    monitor.feed(messages)
    assert_sound(monitor)
    assert len("".join(details).encode()) < 500 * len(details)


def test_kafka_keys_and_headers():
    message, rng = pytest.importorskip("confluent_kafka").Message, random.Random(0)
    records = [
        message(
            value=mangled(FLAT, rng), key=mangled(FLAT, rng), headers=[("h", rng.choice(PIECES))]
        )
        for _ in range(ROUNDS)
    ]
    monitor = Monitor(by=["kafka.key.k", "kafka.headers.h"])
    Payloads(monitor).feed(records)
    assert_sound(monitor)
