"""Feeds `loads` nonsense under a valid checksum. Run in a process of its own, which it caps."""

import contextlib
import itertools
import json
import math
import os
import random
import struct
import sys
import time
import zlib
from pathlib import Path

import offby

NUMBERS = [0, -1, 1, 2, 0.5, 10**8, 2**31, 2**62, -(2**63), 10**30, 1e300, math.nan, math.inf]
VALUES = [*NUMBERS, None, True, "", "1ms", "36500d", "p1", "Errors", [], {}, [[]], [None] * 50]


def wrap(header, data, version=2):
    body = struct.pack("<6sHIQ", b"OFFBY\0", version, len(header), len(data)) + header + data
    return body + struct.pack("<I", zlib.crc32(body))


def places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def forge(saved, rng):
    end = 20 + struct.unpack_from("<I", saved, 8)[0]
    tree, data = json.loads(saved[20:end]), bytearray(saved[end:-4])
    for _ in range(rng.choice([1, 1, 3])):
        if len(data) >= 8 and rng.random() < 0.5:
            at = 8 * rng.randrange(len(data) // 8)
            data[at : at + 8] = rng.choice(
                [struct.pack("<d", rng.choice(NUMBERS)), rng.randbytes(8)]
            )
        else:
            spots = list(places(tree))
            (node, key), (source, other) = rng.choice(spots), rng.choice(spots)
            node[key] = json.loads(json.dumps(rng.choice([*VALUES, *[source[other]] * 5])))
    return wrap(json.dumps(tree).encode(), bytes(data), saved[6])


def opened_forgeries(saved, rng, rounds):
    """Those of so many forgeries that `loads` does not refuse."""
    for _ in range(rounds):
        try:
            loaded = offby.loads(forge(saved, rng))
        except ValueError:
            continue
        yield loaded


def with_each_list_emptied(saved):
    end = 20 + struct.unpack_from("<I", saved, 8)[0]
    tree = json.loads(saved[20:end])
    for node, key in list(places(tree)):
        if isinstance(kept := node[key], list):
            node[key] = []
            yield wrap(json.dumps(tree).encode(), saved[end:-4], saved[6])
            node[key] = kept


def use(loaded):
    """Whatever opened may give odd figures or refuse, but must not crash or hang."""
    calls = [
        lambda: repr(loaded),
        lambda: loaded.to_dict(),
        lambda: loaded.update(1.0, 2.0),
        lambda: loaded.update_many([1.0] * 30, [2.0] * 30, t=range(150, 180)),
        lambda: loaded.update(1.0, 2.0, key="a", t=180),
        lambda: loaded.merge(loaded),
        lambda: loaded.total().to_dict(),
        lambda: offby.dumps(loaded),
    ]
    for call in calls:
        with contextlib.suppress(ValueError, TypeError, AttributeError, ArithmeticError):
            call()


def cap_memory():
    # AddressSanitizer reserves terabytes of address space.
    if sys.platform == "linux" and "ASAN_OPTIONS" not in os.environ:
        import resource

        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**29,) * 2)


def run(rounds, seed=0):
    states = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("fixtures/v1/*"))]
    for saved in states:
        use(offby.loads(saved))
    states += [offby.dumps(offby.loads(saved)) for saved in states]
    cap_memory()
    rng, opened = random.Random(seed), 0
    emptied = (forged for saved in states for forged in with_each_list_emptied(saved))
    for forged in itertools.chain(emptied, (forge(rng.choice(states), rng) for _ in range(rounds))):
        start = time.process_time()
        try:
            loaded = offby.loads(forged)
        except ValueError:
            continue
        opened += 1
        use(loaded)
        assert time.process_time() - start < 20, "a forged state all but hung"
    return opened
