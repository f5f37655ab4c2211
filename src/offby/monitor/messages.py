"""What a message may hold, and why one is refused."""

import math
import uuid
from typing import Any, NamedTuple

MAX_MESSAGE_BYTES = 2**20
MAX_MODELS = 32
MAX_VERSIONS = 10_000
MAX_SEGMENT_CHARACTERS = 1000
# Confluent's serialisers begin with a zero byte and a schema's id, or a one and its GUID.
CONFLUENT_HEADER_BYTES = 5
_NAME_BYTES = {b"\0": CONFLUENT_HEADER_BYTES, b"\1": 17}

REASONS = ("not_json", "wrong_type", "missing_field", "too_large", "invalid_time", "future")
MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}


def is_blank(message: object) -> bool:
    """Whether this is an empty line of a file, which is no message at all."""
    return isinstance(message, bytes) and message.isspace() and message.endswith(b"\n")


def without_header(message: bytes) -> bytes:
    """What follows Confluent's header, or all of a message that has none."""
    has_header = len(message) > CONFLUENT_HEADER_BYTES and message[0] == 0
    return message[CONFLUENT_HEADER_BYTES:] if has_header else message


def schema_name(message: bytes) -> bytes | None:
    """The bytes at its start that name a schema in a registry, if it has any."""
    size = _NAME_BYTES.get(message[:1])
    if size is None or len(message) < size:
        return None
    # Ids are positive 32-bit integers. A registry takes any other for a wrong address.
    is_id = size != CONFLUENT_HEADER_BYTES or 0 < int.from_bytes(message[1:size]) < 2**31
    return message[:size] if is_id else None


def schema_id(name: bytes) -> int | str:
    return str(uuid.UUID(bytes=name[1:])) if name[0] else int.from_bytes(name)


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
