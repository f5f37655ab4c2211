from contextlib import closing

import pytest

from tests.monitor.conftest import kafka, log_file, offby_cli, program, redis  # noqa: F401
from tests.operations.rig import Webhook


@pytest.fixture
def webhook(monkeypatch):
    pytest.importorskip("apprise")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OFFBY_NOTIFY", raising=False)
    with closing(Webhook()) as server:
        yield server
