"""What a message may hold, and why one is refused."""

from typing import NamedTuple

MAX_MESSAGE_BYTES = 2**20
MAX_MODELS = 32
MAX_SEGMENT_CHARACTERS = 1000

REASONS = ("not_json", "wrong_type", "missing_field", "too_large", "invalid_time", "future")
TIME_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


class Fields(NamedTuple):
    """Which field of a message plays which part."""

    models: tuple[str, ...]
    true: str
    weight: str | None
    time: str | None
    id: str | None
    by: tuple[str, ...]
    time_unit: str

    def numeric(self) -> list[str]:
        return [name for name in (self.true, *self.models, self.weight, self.time) if name]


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
