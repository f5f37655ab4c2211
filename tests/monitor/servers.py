"""Real servers for the tests and benchmarks, each on loopback, and a way to write to each."""

import json
import signal
import socket
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from contextlib import suppress
from pathlib import Path

PATIENCE = 60

_MOCK_KAFKA = Path(__file__).with_name("mock_kafka.py")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, *tolerated):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(*tolerated):
            if result := condition():
                return result
        time.sleep(0.02)
    raise TimeoutError(f"gave up waiting for {condition}")


def http_get(port, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE) as response:
        return response.read().decode()


class LogFile:
    """A JSON Lines file that is rotated as logrotate does it."""

    def __init__(self, folder):
        self.path = folder / "events.jsonl"
        self.path.touch()
        self.url = str(self.path)
        self._generations = 0

    def send(self, messages):
        with self.path.open("ab") as file:
            file.writelines(message + b"\n" for message in messages)

    def rotate(self):
        for number in range(self._generations, 0, -1):
            self._generation(number).rename(self._generation(number + 1))
        self.path.rename(self._generation(1))
        self.path.touch()
        self._generations += 1

    def close(self):
        pass

    def _generation(self, number):
        return self.path.with_name(f"{self.path.name}.{number}")


class Redis:
    def __init__(self, folder, password=None, *options):
        import redis

        folder.mkdir(exist_ok=True)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/events"
        self.client = redis.Redis("127.0.0.1", self.port, password=password)
        self._refused = redis.ConnectionError
        self._command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port)]
        self._command += ["--dir", str(folder), "--appendonly", "yes", "--save", ""]
        self._command += ["--requirepass", password] if password else []
        self._command += ["--repl-diskless-sync-delay", "0", *map(str, options)]
        self.restore()

    def send(self, messages, **options):
        with self.client.pipeline(transaction=False) as pipeline:
            for message in messages:
                pipeline.xadd("events", {"data": message}, **options)
            pipeline.execute()

    def follow(self, primary):
        """Become its replica, and return once all that it has is here."""
        self.client.replicaof("127.0.0.1", primary.port)
        wait_for(lambda: self.client.info("replication")["master_link_status"] == "up", Exception)

    def promote(self):
        self.client.replicaof("NO", "ONE")

    def hang(self, is_hung):
        self._process.send_signal(signal.SIGSTOP if is_hung else signal.SIGCONT)

    def fail(self):
        self._process.kill()
        self._process.wait()

    def restore(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_for(self.client.ping, self._refused)

    def close(self):
        self.client.close()
        self.fail()


class Kafka:
    """librdkafka's built-in cluster. A topic has 4 partitions, each of which keeps 5 MB."""

    PARTITIONS = 4
    BROKERS = (1, 2)

    def __init__(self, folder=None):
        self._process = subprocess.Popen(
            [sys.executable, _MOCK_KAFKA], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.brokers = self._process.stdout.readline().decode().strip()
        self.url = f"kafka://{self.brokers}/events"
        self.producer = self.new_producer()
        self._sent = 0

    def new_producer(self, settings=None):
        import confluent_kafka

        usual = {"bootstrap.servers": self.brokers, "enable.idempotence": True, "log_level": 0}
        producer = confluent_kafka.Producer(usual | (settings or {}))
        producer.list_topics("events", timeout=PATIENCE)
        return producer

    def send(self, messages, partition=None):
        """Keyed by id where there is one, and dealt in turn otherwise."""
        for message in messages:
            try:
                key = json.loads(message)["id"]
            except ValueError, LookupError, TypeError:
                key = self._sent = self._sent + 1
            chosen = key % self.PARTITIONS if partition is None else partition
            self.producer.produce("events", message, partition=chosen)
        assert self.producer.flush(PATIENCE) == 0

    def fail(self):
        for broker in self.BROKERS:
            self.call("broker_set_down", broker)

    def restore(self):
        for broker in self.BROKERS:
            self.call("broker_set_up", broker)

    def hang(self, is_hung):
        self._process.send_signal(signal.SIGSTOP if is_hung else signal.SIGCONT)

    def recreate(self, partitions=PARTITIONS):
        del self.producer
        self.call("topic_delete", "events")
        self.call("topic_create", "events", partitions, 1)
        self.producer = self.new_producer()

    def expire(self, partition, before):
        self.call("partition_delete_records", "events", partition, before)

    def refuse(self, request, error, times):
        """Answer the next requests of a kind with an error. Both are the protocol's numbers."""
        self.call("push_request_errors", request, times, *[error] * times)

    def close(self):
        del self.producer
        self._process.kill()
        self._process.communicate()

    def call(self, *command):
        """One of librdkafka's `rd_kafka_mock_` functions, by the rest of its name."""
        self._process.stdin.write(json.dumps(command).encode() + b"\n")
        self._process.stdin.flush()
        assert self._process.stdout.readline() == b"done\n"


class Prometheus:
    def __init__(self, folder, target_ports, rules):
        self.port = free_port()
        targets = [f"127.0.0.1:{port}" for port in target_ports]
        config = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "offby", "static_configs": [{"targets": targets}]}],
        }
        (folder / "prometheus.yml").write_text(json.dumps(config))
        self._process = subprocess.Popen(
            [
                "prometheus",
                f"--config.file={folder / 'prometheus.yml'}",
                f"--storage.tsdb.path={folder / 'tsdb'}",
                f"--web.listen-address=127.0.0.1:{self.port}",
            ],
            stderr=subprocess.DEVNULL,
        )

    def query(self, promql):
        """Each result's labels and value."""
        reply = http_get(self.port, "/api/v1/query?" + urllib.parse.urlencode({"query": promql}))
        return [
            (row["metric"], float(row["value"][1])) for row in json.loads(reply)["data"]["result"]
        ]

    def close(self):
        self._process.kill()
        self._process.wait()
