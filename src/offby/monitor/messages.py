"""What a message may hold, and why one is refused."""

import math
from typing import Any, NamedTuple

MAX_MESSAGE_BYTES = 2**20
MAX_MODELS = 32
MAX_VERSIONS = 10_000
MAX_SEGMENT_CHARACTERS = 1000

REASONS = ("not_json", "wrong_type", "missing_field", "too_large", "invalid_time", "future")
MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}


class BadMessage(NamedTuple):
    """A refused message: one of `REASONS`, what exactly was wrong, and its bytes."""

    reason: str
    detail: str
    message: bytes


class Refusal(ValueError):
    """Raised for input that the monitor counts by `reason` and otherwise ignores."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def saved_time(value: Any) -> float:
    """Microseconds read from saved state. Minus infinity is before all."""
    if not (abs(value) < 2e16 or value == -math.inf):
        raise ValueError("a time is out of range")
    return float(value)
