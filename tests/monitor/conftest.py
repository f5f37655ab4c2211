import shutil
from contextlib import closing

import pytest

from offby.cli import main
from tests.monitor import servers

pytest.register_assert_rewrite("tests.monitor.rig")


@pytest.fixture
def program():
    def require(name):
        if shutil.which(name) is None:
            pytest.skip(f"{name} is not installed")

    return require


@pytest.fixture
def log_file(tmp_path):
    return servers.LogFile(tmp_path)


@pytest.fixture
def redis(tmp_path, program):
    pytest.importorskip("redis")
    program("redis-server")
    with closing(servers.Redis(tmp_path)) as server:
        yield server


@pytest.fixture
def kafka():
    pytest.importorskip("confluent_kafka")
    with closing(servers.Kafka()) as server:
        yield server


@pytest.fixture
def offby_cli(capfd):
    """Runs a command in this process, and returns its exit code, output and log."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capfd.readouterr()

    return run
