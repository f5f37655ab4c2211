import random
import struct

import pytest

import offby
from offby.monitor import LabelJoin, Monitor
from offby.monitor.admission import Admission
from offby.monitor.clock import Clock
from offby.monitor.counting import Counting
from offby.monitor.history import History
from offby.monitor.id_table import IdTable
from offby.monitor.join_tables import JoinTables
from offby.monitor.live_keys import LiveKeys
from offby.monitor.ordered_feed import OrderedFeed
from offby.monitor.settling import Settling
from offby.monitor.time_queue import TimeQueue
from tests.forgery import forge, opened_forgeries, wrap
from tests.monitor.rig import JOINED, START, fed, halves, log_of
from tests.monitor.test_arrival_decides_nothing import KINDS, stream


def test_nonsense_under_a_valid_checksum_is_refused_or_harmless():
    rng, messages = random.Random(0), halves(150)
    monitor = fed(messages[:170], **{**JOINED, "by": None}, drift=False, window="2m", step="1m")
    monitor.positions.record("log", 0, 170)
    data = offby.dumps(monitor)
    refused = rounds = 1000
    for loaded in opened_forgeries(data, rng, rounds):
        refused -= 1
        loaded.feed(messages)
        loaded.merge(loaded.fresh())
        offby.dumps(loaded)
    assert 250 < refused < 900


@pytest.mark.parametrize("kind", ["corrections", "versions", "shadows"])
def test_nor_does_nonsense_in_open_pairs_versions_or_history_do_harm(kind):
    rng = random.Random(kind)
    messages, monitor = log_of(stream(kind, rng, 40)), Monitor(**KINDS[kind], drift=False)
    monitor.feed(messages[:60:2], source="a")
    monitor.feed(messages[1:40:2], source="b")
    data, refused = offby.dumps(monitor), 0
    for _ in range(400):
        try:
            loaded = offby.loads(forge(data, rng))
            loaded.feed(messages[40:], source="b")
            loaded.merge(loaded.fresh())
            loaded.catch_up()
            loaded.history(), [loaded.window(model) for model in loaded.models], loaded.comparison
        except ValueError:
            refused += 1
    assert 50 < refused < 380


def test_a_table_of_one_repeated_id_is_refused():
    join = LabelJoin()
    for id in range(100):
        join.add_prediction(id, 1, t=START)
    data = offby.dumps(join)
    end = 20 + struct.unpack_from("<I", data, 8)[0]
    with pytest.raises(ValueError, match="repeats an id"):
        offby.loads(wrap(data[20:end], bytes(1600) + data[end + 1600 : -4]))


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (Monitor, lambda bare: bare.feed(b"{}")),
        (Monitor, lambda bare: bare.update(1, 2)),
        (Monitor, lambda bare: Monitor().merge(bare)),
        (Monitor, offby.dumps),
        (LabelJoin, lambda bare: bare.add_prediction(1, 2, t=0)),
        (LabelJoin, lambda bare: bare.add_label(1, 2)),
        (LabelJoin, lambda bare: bare.advance(0)),
        (LabelJoin, repr),
        (LabelJoin, offby.dumps),
        (Admission, lambda bare: bare.take_messages([b"{}"], "", None, None, None)),
        (Clock, lambda bare: bare.enter("")),
        (Counting, lambda bare: bare.content()),
        (Counting, lambda bare: Monitor()._counting.absorb(bare)),
        (History, lambda bare: bare.coarsen(0)),
        (IdTable, lambda bare: bare.live()),
        (JoinTables, lambda bare: bare.counts()),
        (LiveKeys, lambda bare: bare.number("a", 0, 0)),
        (OrderedFeed, lambda bare: bare.content()),
        (Settling, lambda bare: bare.content()),
        (TimeQueue, lambda bare: bare.content()),
    ],
)
def test_skipping_init_raises_and_does_not_crash(kind, call):
    with pytest.raises((AttributeError, RuntimeError, TypeError, ValueError)):
        call(kind.__new__(kind))
