"""Scores kept in parts, each with the files that it holds, so that a part can be left out."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from offby.inputs.stamps import Stamp
from offby.summaries.scores import Scores
from offby.summaries.stateful import Stateful

MOST_PARTS = 16
# The parts together may have so many times the rows of the result, or else so few rows.
_MOST_COPIES, _FEW_ROWS = 3, 4096


@dataclass(eq=False)
class Part:
    """`zones` are those of the files' times. The keys of text files are still text."""

    files: list[Stamp]
    scores: Scores
    has_text_keys: bool
    zones: list[str | None]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def follows_order(self) -> bool:
        """The first file decides between zones, and the first keys who shares the overflow."""
        return len(self.zones) > 1 or len(self.scores._cells) > self.scores.max_groups

    def absorb(self, other: Part) -> None:
        # In long format, the models are those that have rows.
        filled = (part.scores for part in (self, other) if len(part.scores._cells))
        models = {model for scores in filled for model in scores.models}
        if models and models != set(self.scores.models):
            wider = self.scores._like(pred=sorted(models))
            wider._absorb(self.scores)
            self.scores = wider
        self.scores._absorb(other.scores)
        self.files = [*self.files, *other.files]
        self.has_text_keys |= other.has_text_keys
        self.zones = list(dict.fromkeys([*self.zones, *other.zones]))


class CountedFiles(Stateful):
    """What `rescore` saves. `recipe` has all but the files that the scores depend on."""

    def __init__(self, recipe: str) -> None:
        self.recipe = recipe
        self.parts: list[Part] = []
        self._whole: Part | None = None
        Stateful.__init__(self)

    def add(self, part: Part) -> bool:
        """Return whether the parts still add up to one pass over their files, in any order."""
        if self._whole is None:
            self._whole = Part([], part.scores._like(), False, [])
        elif not _may_join(self._whole, part):
            return False
        self._whole.absorb(part)
        self.parts.append(part)
        return len(self.parts) == 1 or not self._whole.follows_order

    def compact(self) -> None:
        """Join neighbours, the smallest first. The latest file may still grow, so it stays out."""
        assert self._whole is not None
        parts, room = self.parts, max(_MOST_COPIES * len(self._whole.scores._cells), _FEW_ROWS)
        while len(parts) > MOST_PARTS or sum(len(p.scores._cells) for p in parts) > room:
            latest = max(parts, key=lambda part: max(file.modified for file in part.files))
            others = [part for part in parts if part is not latest]
            first, second = min(pairwise(others), key=lambda pair: pair[0].size + pair[1].size)
            first.absorb(second)
            parts.remove(second)

    def scores(self) -> Scores:
        """The scores of all the files. They are the caller's, so nothing more may be added."""
        if self._whole is None:
            parts, self.parts = self.parts, []
            if not all(map(self.add, parts)):
                raise ValueError("saved state is corrupt: its parts do not add up")
        assert self._whole is not None
        if self._whole.has_text_keys:
            self._whole.scores._cells.retype()
        return self._whole.scores

    def _settings(self) -> dict[str, Any]:
        return {"recipe": self.recipe}

    def _content(self) -> Any:
        return [[part.files, part.scores, part.has_text_keys, part.zones] for part in self.parts]

    def _load(self, content: Any) -> None:
        for files, scores, has_text_keys, zones in content:
            stamps = [Stamp(str(name), *map(int, numbers)) for name, *numbers in files]
            if not stamps or type(scores) is not Scores:
                raise ValueError("a part of the counted files is impossible")
            zones = [zone and str(zone) for zone in zones]
            self.parts.append(Part(stamps, scores, bool(has_text_keys), zones))
        if not self.parts:
            raise ValueError("no files were counted")


def _may_join(whole: Part, part: Part) -> bool:
    """Columns that were not named come from the first file, which may be another one by now."""
    mine, theirs = whole.scores._like(pred=part.scores.models), part.scores
    is_alike = mine.schema == theirs.schema and not mine._refusal(theirs)
    return is_alike and len({*whole.zones, *part.zones}) <= 1
