"""Against a real S3 server, SeaweedFS, on loopback."""

import gzip
import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import offby
from offby.cli import main

KEY, SECRET = "tester", "a-secret-of-the-test"
PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]
OBJECTS = {
    "logs/day=1/a b.csv": b"y_true,y_pred\n10,11\n",
    "logs/day=2/a.csv.gz": gzip.compress(b"y_true,y_pred\n10,13\n"),
    "logs/_SUCCESS": b"done",
    "logs-old/a.csv": b"y_true,y_pred\n10,1000\n",
    "labels.csv": b"id,y_true\n1,10\n",
    "reference.csv": b"y_true,y_pred,t\n"
    + b"".join(b"0,%d,%d\n" % (k % 7 - 3, 99 * 10**7 + 600 * k) for k in range(5000)),
    "delta/_delta_log/0.json": b"{}",
    "delta/a.csv": b"y_true,y_pred\n10,11\n",
}


def started(folder):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in PORTS]
        ports = {name: s.getsockname()[1] for name, s in zip(PORTS, sockets, strict=True)}
    user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
    command = ["weed", "server", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-dir=."]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-master.peers=none", "-master.volumeSizeLimitMB=8", "-volume.minFreeSpace=0"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with (folder / "log").open("wb") as log:
        return subprocess.Popen(command, cwd=folder, stdout=log, stderr=log), ports["s3.port"]


def fill(url):
    store, bucket = fs.FileSystem.from_uri(url("") + "&allow_bucket_creation=true")
    store.create_dir(bucket)
    for key, content in OBJECTS.items():
        with store.open_output_stream(f"{bucket}/{key}", compression=None) as target:
            target.write(content)
    pq.write_table(pa.table({"id": [1], "y_pred": [14]}), f"{bucket}/p.parquet", filesystem=store)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS, the program weed")
    server, port = started(folder := tmp_path_factory.mktemp("s3"))

    def url(key, secret=SECRET):
        settings = f"region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{port}"
        return f"s3://{KEY}:{secret}@bucket/{key}?{settings}"

    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            deadline = time.monotonic() + 120
            while True:
                try:
                    fill(url)
                    break
                except OSError:
                    if time.monotonic() > deadline or server.poll() is not None:
                        pytest.fail((folder / "log").read_text()[-3000:])
                    time.sleep(0.3)
            yield url
    finally:
        server.kill()
        server.wait()


@pytest.mark.parametrize(
    ("key", "errors"),
    [
        ("logs", {1: 1, 2: 3}),
        ("logs/", {1: 1, 2: 3}),
        ("logs/**/*.gz", {2: 3}),
        ("logs/day=1/*", {1: 1}),
        ("logs/day=1/a b.csv", {1: 1}),
    ],
)
def test_an_object_a_folder_and_a_pattern(url, key, errors):
    assert dict(offby.score(url(key), by="day").worst()) == errors


def test_labels_too_and_no_secret_is_shown(url):
    join = {"labels": url("labels.csv"), "id": "id"}
    assert offby.score(url("p.parquet"), **join).total().mae == 4
    page = offby.report(url("p.parquet"), None, **join)
    assert "p.parquet" in page.html
    assert SECRET not in page.html


def test_a_reference_of_a_report_too(url):
    rows = {
        "y_true": [0] * 3000,
        "y_pred": [30, -31] * 1500,
        "t": range(10**9, 10**9 + 18 * 10**5, 600),
    }
    page = offby.report(rows, None, time="t", reference=url("reference.csv"))
    assert page.headline.endswith("It is drifting.")  # against its own start, it would be steady
    assert SECRET not in page.html


def test_failures_name_the_object_and_never_the_secret(url, capsys):
    for given, cause in {
        url("absent.csv"): "s3://bucket/absent.csv: no such file",
        url("labels.csv"): "s3://bucket/labels.csv has no column 'y_pred'",
        url("delta"): "Delta",
        url("labels.csv", SECRET + "x"): "ACCESS_DENIED",
        url("labels.csv") + "&nonsense=1": "no sound URL",
    }.items():
        assert main(["score", given]) == 2
        error = capsys.readouterr().err
        assert cause in error
        assert SECRET not in error
