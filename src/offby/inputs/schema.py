"""Which column plays which part, and how files are written."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schema:
    """Which column of a file, or field of an event, plays which part."""

    true: str = "y_true"
    preds: tuple[str, ...] = ("y_pred",)
    weight: str | None = None
    by: tuple[str, ...] = ()
    time: str | None = None

    @property
    def numbers(self) -> tuple[str, ...]:
        return self.true, *self.preds, *([] if self.weight is None else [self.weight])


@dataclass(frozen=True)
class FileOptions:
    """How files are written, where the user has said so. None leaves it to the reader."""

    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    missing: list[str] | None = None
    time_format: str | None = None
