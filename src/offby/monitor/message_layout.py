"""The msgspec types that parse the named fields of a message, however nested, and skip the rest."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec import UNSET

from offby.inputs.field_paths import steps

Path = tuple[str | int, ...]

# A list's type has a slot for each position up to the wanted one.
_MOST_POSITIONS = 256
# What JSON writes with a backslash, which msgspec does not allow in a field's name.
_ESCAPED = re.compile(r'["\\\x00-\x1f]')


class Layout:
    """Each name has a slot at the top, for a field called exactly so, and a route for its path.

    A route is the slots to follow from the top. A message that they cannot describe is first
    `flattened`: one that has the wrong type on the way, or that holds the bytes of `flatten_if`.
    """

    def __init__(self, kinds: Mapping[str, Any]) -> None:
        self._paths = {name: steps(name) for name in kinds}
        leaves = [((name,), kind) for name, kind in kinds.items()]
        nested = [(path, kinds[name]) for name, path in self._paths.items() if path != (name,)]
        self.has_paths = bool(nested)
        self.flatten_if = b"\\" if any(map(_ESCAPED.search, kinds)) else None
        if not _fit_one_type(leaves + nested):
            nested, self.flatten_if = [], b""
        message, routes = _struct(dict(leaves + nested))
        self.parse: Callable[[bytes], Any] = msgspec.json.Decoder(message).decode
        self.slots = tuple(routes[name,][0] for name in kinds)
        self.routes = tuple(routes.get(self._paths[name], routes[name,]) for name in kinds)

    def flattened(self, document: Any) -> bytes:
        """A parsed message as JSON again, with the value of each path under its whole name."""
        if isinstance(document, dict):
            document = {
                _alias(name): document[name] if name in document else _follow(document, path)
                for name, path in self._paths.items()
            }
            document = {name: value for name, value in document.items() if value is not UNSET}
        return msgspec.json.encode(document)


def _alias(name: str) -> str:
    return _ESCAPED.sub(lambda found: "\u201d" if found[0] == '"' else "\ufffd", name)


def _follow(value: Any, path: Path) -> Any:
    for step in path:
        if isinstance(step, str) and isinstance(value, dict):
            value = value.get(step, UNSET)
        elif isinstance(step, int) and isinstance(value, list) and step < len(value):
            value = value[step]
        else:
            return UNSET
    return value


def _fit_one_type(leaves: list[tuple[Path, Any]]) -> bool:
    """Whether each place is just one of a value, an object and a short list."""
    roles: dict[Path, object] = {path: "value" for path, _ in leaves}
    return len(roles) == len(leaves) and all(
        roles.setdefault(path[:depth], type(step)) is type(step) and _can_be_slot(step)
        for path, _ in leaves
        for depth, step in enumerate(path)
    )


def _can_be_slot(step: str | int) -> bool:
    return isinstance(step, str) or step < _MOST_POSITIONS


def _struct(kinds: Mapping[Path, Any]) -> tuple[type, dict[Path, tuple[Any, ...]]]:
    """The type of an object or a list that holds these paths, and the route of each."""
    branches: dict[Any, dict[Path, Any]] = {}
    for path, kind in kinds.items():
        branches.setdefault(path[0], {})[path[1:]] = kind
    is_list = isinstance(next(iter(branches)), int)
    places = range(max(branches) + 1) if is_list else branches
    attributes: dict[Any, str] = {step: f"field{at}" for at, step in enumerate(places)}
    types: dict[Any, Any] = dict.fromkeys(attributes, msgspec.Raw)
    onward: dict[Any, dict[Path, tuple[Any, ...]]] = {}
    for step, below in branches.items():
        if () in below:
            types[step], onward[step] = below[()], {(): ()}
        else:
            inner, onward[step] = _struct(below)
            types[step] = inner | None
    struct = msgspec.defstruct(
        "Message",
        [(attribute, types[step], UNSET) for step, attribute in attributes.items()],
        rename=None
        if is_list
        else {attribute: _alias(step) for step, attribute in attributes.items()},
        array_like=is_list,
        gc=False,
    )
    return struct, {
        (step, *rest): (getattr(struct, attributes[step]), *route)
        for step, routes in onward.items()
        for rest, route in routes.items()
    }
