"""Feeds `loads` nonsense under a valid checksum. Run in a process of its own, which it caps."""

import copy
import inspect
import io
import json
import math
import os
import random
import struct
import sys
import time
import zlib
from contextlib import suppress
from functools import partial
from itertools import chain
from operator import attrgetter, methodcaller
from pathlib import Path

import offby
from tests.monitor.rig import START
from tests.specimens import EVENTS, FORECASTS, SPECIMENS, rows

FIXTURES = Path(__file__).parent / "fixtures"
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


def _parts(saved):
    end = 20 + struct.unpack_from("<I", saved, 8)[0]
    return json.loads(saved[20:end]), saved[end:-4]


def _with_blocks(saved):
    """The header's tree, with each block of data in its place."""
    tree, data = _parts(saved)
    stream = io.BytesIO(data)
    for node, key in list(places(tree)):
        if key == "$bytes":
            node[key] = bytearray(stream.read(node[key]))
    return tree


def _spots(node, shape, found):
    """Places by their shape, so that a lone field is picked as often as a long list's items."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            step = None if isinstance(node, list) and len(node) > 6 else key
            found.setdefault((*shape, step), []).append((node, key))
            _spots(node[key], (*shape, step), found)
    return found


def _changed_block(block, rng):
    at, size = 8 * rng.randrange(len(block) // 8 + 1), 8 * rng.choice([1, 2, 5, len(block)])
    if rng.random() < 0.15:
        return rng.choice([block[:at], block + block[:at], block[:at] + block[at + size :]])
    number, other = rng.choice(NUMBERS), 8 * rng.randrange(len(block) // 8 + 1)
    word = rng.choice(
        [
            *[struct.pack("<d", number)] * 3,
            struct.pack("<q", rng.choice([-1, 0, 1, 2, 99, 2**31, 2**40, 2**63 - 1, -(2**63)])),
            block[other : other + 8],
            rng.randbytes(8),
        ]
    )
    return block[:at] + word[: len(block) - at] + block[at + len(word) :]


def _changed(value, other, rng):
    if isinstance(value, bytearray):
        return _changed_block(value, rng)
    choices = [rng.choice(VALUES), other]
    if type(value) in (int, float):
        choices += [rng.choice(NUMBERS), rng.choice([value + 1, value - 1, -value, value * 2])]
    elif isinstance(value, list):
        choices += [value[1:], value[::-1], value + copy.deepcopy(value[-1:]), []]
    return copy.deepcopy(rng.choice(choices))


def forge(saved, rng):
    tree, blocks = _with_blocks(saved), []
    for _ in range(rng.choice([1, 1, 1, 3])):
        spots = list(_spots(tree, (), {}).values())
        data = [alike for alike in spots if alike[0][1] == "$bytes"]
        node, key = rng.choice(rng.choice(data if data and rng.random() < 0.4 else spots))
        source, other = rng.choice(rng.choice(spots))
        node[key] = _changed(node[key], source[other], rng)
    header = json.dumps(tree, default=lambda block: blocks.append(block) or len(block))
    return wrap(header.encode(), b"".join(blocks), saved[6])


def opened_forgeries(saved, rng, rounds):
    """Those of so many forgeries that `loads` does not refuse."""
    for _ in range(rounds):
        try:
            loaded = offby.loads(forge(saved, rng))
        except ValueError:
            continue
        yield loaded


def with_each_list_emptied(saved):
    tree, data = _parts(saved)
    for (node, key), *_ in _spots(tree, (), {}).values():
        if isinstance(kept := node[key], list):
            node[key] = []
            yield wrap(json.dumps(tree).encode(), data, saved[6])
            node[key] = kept


def _feed(monitor):
    for messages in EVENTS.values():
        monitor.feed(messages[-40:-25], source="b")


def _for_each_model(name, target):
    return list(map(repr, map(getattr(target, name), target.models)))


_SAMPLES = [1.0] * 30, [2.0] * 30
_ROWS = rows(30, 230)
_READINGS = "to_dict total snapshot history scores get status ranked worst standard_errors"
_OF_A_MODEL = "total window to_dicts cells shared segments window_segments provisional episodes"
CALLS = [
    repr,
    lambda it: it.update(1.0, 2.0),
    lambda it: it.update(1.0, [2.0, 3.0], key=1),
    lambda it: it.update(1.0, 2.0, key="a", t=180),
    lambda it: it.update_many(*_SAMPLES),
    lambda it: it.update_many(*_SAMPLES, t=range(150, 180)),
    lambda it: it.update_many(*_SAMPLES, key=range(30)),
    lambda it: it.update_many(**_ROWS),
    lambda it: it.update(FORECASTS if it.scales else _ROWS),
    lambda it: it.revert(1.0, 2.0),
    lambda it: [(it.add_label(id, 1.0), it.add_prediction(id, 2.0, t=START)) for id in range(9)],
    _feed,
    lambda it: it.merge(copy.copy(it)),
    lambda it: it.merge(it.fresh()),
    lambda it: it.catch_up(),
    *map(methodcaller, _READINGS.split()),
    *(partial(_for_each_model, name) for name in _OF_A_MODEL.split()),
    lambda it: [it.drift(model).to_dict() for model in it.models if it.drift(model)],
    lambda it: repr(it.rollup(by=[], every="1mo")),
    lambda it: it.advance(START + 10**7),
    lambda it: it.settle(START + 10**7),
    lambda it: it.reset_drift(),
    lambda it: it.status(),
    lambda it: offby.loads(offby.dumps(it)),
]


def use(loaded):
    """Whatever opened may give odd figures or a ValueError, and nothing worse."""
    kind = type(loaded)
    figures = [name for name in dir(kind) if inspect.isdatadescriptor(getattr(kind, name))]
    for call in [*CALLS, *(attrgetter(name) for name in figures if name[0] != "_")]:
        # A call that does not suit this kind fails on an empty one too.
        error = _misfit(call, loaded)
        if error and type(_misfit(call, loaded.fresh())) is not type(error):
            raise error


def _misfit(call, target):
    try:
        with suppress(ValueError):
            call(target)
    except (AttributeError, TypeError) as error:
        return error
    return None


def cap_memory():
    # AddressSanitizer reserves terabytes of address space.
    if sys.platform == "linux" and "ASAN_OPTIONS" not in os.environ:
        import resource

        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**29,) * 2)


def states():
    """Each kind in each format that it has, by name."""
    released = {path.name: path.read_bytes() for path in sorted(FIXTURES.glob("v1/*"))}
    upgraded = {f"upgraded {name}": offby.loads(saved) for name, saved in released.items()}
    current = upgraded | {name: make() for name, make in SPECIMENS.items()}
    return released | {name: offby.dumps(stateful) for name, stateful in current.items()}


def run(rounds, seed=0):
    originals = list(states().values())
    for saved in originals:
        use(offby.loads(saved))
    cap_memory()
    rng, opened = random.Random(seed), 0
    emptied = (
        one for saved in originals if len(saved) < 12_000 for one in with_each_list_emptied(saved)
    )
    for forged in chain(emptied, (forge(rng.choice(originals), rng) for _ in range(rounds))):
        start = time.process_time()
        try:
            loaded = offby.loads(forged)
        except ValueError:
            continue
        opened += 1
        use(loaded)
        assert time.process_time() - start < 20, "a forged state all but hung"
    return opened
