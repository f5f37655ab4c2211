"""What the shape of a message costs: the same events, flat and as services send them."""

import tempfile
from pathlib import Path

from benchmarks.harness import compare
from benchmarks.monitor import events, watch, write

AT_MOST_A_FIFTH_MORE = 1 / 1.2


def nested(event):
    data = {"route": event["route"], "predictions": [event["y_pred"]]}
    return {"t": event["t"], "data": data, "after": {"minutes": event["y_true"]}}


def quoted(event):
    return {**event, "y_true": str(event["y_true"]), "y_pred": [event["y_pred"]]}


def run(n=1_000_000):
    with tempfile.TemporaryDirectory() as folder:

        def watching(shape, *options):
            path = Path(folder) / f"{shape.__name__}.jsonl"
            write(path, map(shape, events(n)))
            return lambda: watch(path, *options)

        flat = {"flat fields": watching(dict)}
        paths = ["--true", "after.minutes", "--pred", "data.predictions[0]"]
        yield compare(
            "`offby watch` on nested fields: two objects and a list",
            watching(nested, *paths, "--by", "data.route"),
            flat,
            items=n,
            target=AT_MOST_A_FIFTH_MORE,
        )
        work = "`offby watch` on a number in quotes and one in a list"
        yield compare(work, watching(quoted), flat, items=n)
