"""The one rule for a name that leads into nested data, such as `data.predictions[0]`."""

import re

MAX_DEPTH = 16

_NAME = r"[^.\[\]]+"
_STEP = re.compile(rf'\.(?P<name>{_NAME})|\[(?P<index>[0-9]{{1,9}})\]|\["(?P<quoted>[^"]*)"\]')


def steps(name: str) -> tuple[str | int, ...]:
    """The fields and list positions that `name` passes through. The first is always a field.

    A field that has exactly this name wins over the path, so look for that first.

    >>> steps("data.predictions[0]")
    ('data', 'predictions', 0)
    >>> steps('attributes["model.version"]')
    ('attributes', 'model.version')
    >>> steps("price [EUR]")
    ('price [EUR]',)
    """
    text = name if name.startswith('["') else f".{name}"
    found: list[str | int] = []
    at = 0
    while step := _STEP.match(text, at):
        found.append(int(step["index"]) if step["index"] else step["name"] or step["quoted"])
        at = step.end()
    if at < len(text):
        return (name,)
    if len(found) > MAX_DEPTH:
        raise ValueError(f"the path {name!r:.60} is over {MAX_DEPTH} steps deep")
    return tuple(found)
