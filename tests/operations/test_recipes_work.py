"""The code and the commands are read from the manual."""

import http.client
import json
import os
import random
import shlex
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import offby
from tests.monitor.rig import START, Watch, encode
from tests.monitor.servers import PATIENCE, free_port, wait_for
from tests.operations.rig import ask, blocks, port_of

PAGE = "how-to/deploy.md"
SERVICE, TOPIC = ([shlex.split(line) for line in b.splitlines()] for b in blocks(PAGE, "sh"))
NAMES_ITS_WORKER = """
@app.middleware("http")
async def name_worker(request, call_next):
    response = await call_next(request)
    response.headers["worker"] = str(os.getpid())
    return response
"""


def watch(command, url, folder):
    """The manual's command, on this test's broker and folder, and on a free port of loopback."""
    _, _, _, *options = command
    settings = dict(zip(options[::2], options[1::2], strict=True))
    state = folder / Path(settings.pop("--state")).name
    settings |= {"--metrics-port": 0, "--metrics-host": "127.0.0.1", "--checkpoint-every": "50ms"}
    return Watch(url, state, *(part for pair in settings.items() for part in pair))


def post(connection, path):
    connection.request("POST", path)
    with connection.getresponse() as response:
        return response.headers["worker"], json.load(response)


def test_halves_that_reach_different_workers_all_pair(redis, tmp_path):
    for module in ("fastapi", "gunicorn", "uvicorn_worker"):
        pytest.importorskip(module)
    [code] = blocks(PAGE, "python")
    (tmp_path / "service.py").write_text(code + NAMES_ITS_WORKER)
    port, address, workers = free_port(), f"redis://127.0.0.1:{redis.port}", {}

    def reach_all():
        """A connection that is kept stays with its worker."""
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        stack.enter_context(closing(connection))
        if workers.setdefault(post(connection, "/")[0], connection) is not connection:
            connection.close()
        return len(workers) == 3

    with ExitStack() as stack:
        options = ["--bind", f"127.0.0.1:{port}", "--keep-alive", "120", "--no-control-socket"]
        server = subprocess.Popen(
            [sys.executable, "-m", *SERVICE[0], *options],
            cwd=tmp_path,
            env=os.environ | {"REDIS_URL": address},
        )
        stack.enter_context(server)
        stack.callback(server.terminate)
        monitor = stack.enter_context(watch(SERVICE[1], f"{address}/eta", tmp_path))
        wait_for(reach_all, ConnectionError)
        connections, errors = list(workers.values()), []
        for k in range(90):
            first, answer = post(connections[k % 3], f"/orders/{k}/eta?km={k}&city=c{k % 2}")
            second, _ = post(connections[(k + 1) % 3], f"/orders/{k}/delivered?minutes={3 * k}")
            assert first != second
            errors.append(abs(answer["minutes"] - 3 * k))
        wait_for(lambda: offby.load(monitor.state).count == 90, FileNotFoundError)
        state = offby.load(monitor.state)
    assert (state.join.coverage, state.total().mae) == (1, pytest.approx(sum(errors) / 90))
    assert [segment.count for segment in state.segments().values()] == [45, 45]


def test_two_monitors_on_one_topic_add_up_to_it(kafka, tmp_path, offby_cli, monkeypatch):
    rng = random.Random(0)
    errors = [rng.gauss(0, 3) for _ in range(400)]
    for partition in range(kafka.PARTITIONS):
        own = range(partition, 400, kafka.PARTITIONS)
        kafka.send(
            [encode(order=k, y_pred=errors[k], t=START + k, city="a") for k in own], partition
        )
        kafka.send([encode(order=k, y_true=0, t=START + 400 + k) for k in own], partition)
    monkeypatch.chdir(tmp_path)
    with watch(TOPIC[0], kafka.url, tmp_path) as a, watch(TOPIC[1], kafka.url, tmp_path) as b:
        for one in (a, b):
            one.wait_for_log("watching")
        wait_for(lambda: all(offby.load(one.state).count == 200 for one in (a, b)), OSError)
        code, out, _ = offby_cli(*TOPIC[2][1:])
    total = json.loads(out.splitlines()[0])
    assert (code, total["count"], total["pending"]) == (0, 400, 0)
    assert total["mae"] == pytest.approx(sum(map(abs, errors)) / 400, rel=1e-12)


def test_the_kubernetes_examples_arguments_are_taken_and_its_probes_answered(log_file, tmp_path):
    yaml = pytest.importorskip("yaml")
    workload, _ = yaml.safe_load_all(blocks(PAGE, "yaml")[0])
    [container] = workload["spec"]["template"]["spec"]["containers"]
    paths = [probe["httpGet"]["path"] for name, probe in container.items() if "Probe" in name]
    with watch(container["command"] + container["args"], log_file.url, tmp_path) as monitor:
        assert [ask(port_of(monitor), path)[0] for path in paths] == [200] * 3
