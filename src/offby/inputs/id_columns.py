"""Columns of ids. Each row may have its own, so where it can be, a column is left as Arrow text."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs import arrow, keys
from offby.inputs.batch import segments

IdColumn = Any  # a `Coded`, or large strings that are equal exactly where their keys are one
_TEXT_OR_WHOLE = re.compile(r"(large_)?string(_view)?|u?int\d+")


def id_column(cells: Any, name: str, padding: str = "") -> IdColumn:
    array = arrow.behind(cells)
    if array is not None and len(array) and _TEXT_OR_WHOLE.fullmatch(str(array.type)):
        texts = arrow.one_piece(array if array.type == "large_string" else array.cast("large_utf8"))
        if _is_plain(texts, padding):
            return texts
    return segments(cells, name, padding)


def buffers(texts: Any) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of some large strings, and where each starts and the last one ends."""
    _, bounds, data = texts.buffers()
    offsets = np.frombuffer(bounds, np.int64, texts.offset + len(texts) + 1)[texts.offset :]
    return np.frombuffer(data or b"", np.uint8), offsets


def _is_plain(texts: Any, padding: str) -> bool:
    """Whether each text is its key's own spelling, and just the nulls are empty.

    A few bytes of each tell whether `keys.identity` could spell it otherwise. Only those are asked.
    """
    data, offsets = buffers(texts)
    starts, ends = offsets[:-1], offsets[1:]
    lengths = ends - starts
    is_null = arrow.nulls(texts) if texts.null_count else False
    if not len(data) or ((lengths == 0) != is_null).any():
        return False
    first, last = data.take(starts, mode="clip"), data.take(ends - 1, mode="clip")
    may_differ = (last | 32 == ord("e")) & (lengths <= len("false"))
    may_differ |= data.take(starts + len("2024-01-02T03"), mode="clip") == ord(":")
    zeros = np.flatnonzero((last == ord("0")) & (first <= ord("9")))
    may_differ[zeros[np.isin(data.take(ends[zeros] - 2, mode="clip"), list(b".0"))]] = True
    if padding:
        may_differ |= (first <= 32) | (first > 127) | (last <= 32) | (last > 127)
    view, rows = data.data, np.flatnonzero(may_differ & (lengths > 0))
    for start, end in zip(starts[rows].tolist(), ends[rows].tolist(), strict=True):
        text = str(view[start:end], "utf-8", "surrogateescape")
        if str(keys.identity(text.strip(padding))) != text:
            return False
    return True
