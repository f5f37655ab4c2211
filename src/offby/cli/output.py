"""Rows of results as JSON Lines."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from datetime import UTC, tzinfo
from typing import Any

from offby.inputs import times

Row = Mapping[str, Any]


def print_json(rows: Iterable[Row]) -> None:
    """One object a line, with undefined figures as null."""
    for row in rows:
        defined = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
        }
        sys.stdout.write(json.dumps(defined, default=str) + "\n")


def format_time(seconds: float, zone: tzinfo = UTC) -> str:
    """Epoch seconds in ISO 8601.

    >>> format_time(86400)
    '1970-01-02T00:00:00Z'
    """
    moment = times.to_datetime(round(seconds * 1e6)).astimezone(zone)
    return moment.isoformat().replace("+00:00", "Z")
