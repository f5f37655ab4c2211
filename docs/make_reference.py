"""Writes docs/reference/ from `--help` and the docstrings: `python docs/make_reference.py`."""

import argparse
import ast
import dataclasses
import importlib
import re
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import offby
from offby.cli import COMMANDS
from offby.summaries.one_call import OneCall

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- Written by docs/make_reference.py. Change the source, and run that again. -->"
#: The public names outside `offby` itself. None stands for the module's `__all__`.
MODULES = {
    "offby.monitor": ["Checkpoint"],
    "offby.monitor.payloads": None,
    "offby.plot": None,
    "offby.prometheus": ["Collector"],
    "offby.dask": ["score"],
    "offby.spark": ["score"],
}
#: Base classes whose members are listed once, and not under each class that inherits them.
SHARED = {
    "offby.summaries.stateful.Stateful": "Members of every object that learns",
    "offby.summaries.summary.Summary": "Members of Errors and the windows",
}
#: These have public names because other modules call them, but they are not for users.
INTERNAL = {
    "Drift": ["merge_settled"],
    "Metric": ["is_given", "terms", "saved_form"],
    "Monitor": ["reset_drift_once"],
    "Payloads": ["events"],
    "Scores": ["rows", "regrouped", "add_batches", "scaled", "add", "add_rows"],
}


def pages() -> dict[Path, str]:
    texts = {"commands.md": commands(), "python.md": python()}
    return {FOLDER / name: "\n\n".join([NOTICE, *parts]) + "\n" for name, parts in texts.items()}


def commands() -> Iterator[str]:
    yield "# Commands"
    yield "Every option, as `offby COMMAND --help` gives it."
    yield table("Command", {link(f"offby {name}"): job for name, job in COMMANDS.items()})
    first_seen: dict[str, str] = {}
    for name in COMMANDS:
        parser = argparse.ArgumentParser(f"offby {name}", add_help=False)
        importlib.import_module(f"offby.cli.{name}").add_arguments(parser)
        yield f"## offby {name}"
        positional, general, *groups = parser._action_groups
        yield options(positional._group_actions + general._group_actions)
        for group in groups:
            text = options(group._group_actions)
            owner = first_seen.setdefault(text, parser.prog)
            title = f"**{group.title[0].upper()}{group.title[1:]}**"
            if owner == parser.prog:
                yield from filter(None, [title, group.description, text])
            else:
                yield f"{title}: as for {link(owner)}."
        if parser.epilog:
            yield f"```text\n{parser.epilog.strip()}\n```"


def options(actions: list[argparse.Action]) -> str:
    """Built from the parser, since the layout of `--help` depends on Python and the terminal."""
    rows = {}
    for action in actions:
        value = action.metavar or "|".join(action.choices or [action.dest.upper()])
        spelling = f"{', '.join(action.option_strings)} {value if action.nargs != 0 else ''}"
        rows[f"`{spelling.strip()}`"] = action.help % vars(action)
    return table("Option", rows)


def python() -> Iterator[str]:
    yield "# Python"
    yield "From the docstrings. `offby.river` has [a page of its own](../river.md)."
    found = {f"offby.{name}": getattr(offby, name) for name in sorted(offby.__all__)}
    one_calls = [
        name for name, value in found.items() if getattr(value, "__module__", "") == "offby"
    ]
    homes = {
        name: (value.__module__, value.__name__)
        for name, value in found.items()
        if callable(value) and name not in one_calls
    }
    for module, names in MODULES.items():
        for name in names or importlib.import_module(module).__all__:
            is_defined_here = name in definitions(module)  # read, so Spark need not be installed
            home = module if is_defined_here else imported(module, name).__module__
            homes[f"{module}.{name}"] = home, name
    summaries = {link(name): summary(definitions(m)[own]) for name, (m, own) in homes.items()}
    yield table("Name", summaries)
    for name, (module, own) in homes.items():
        yield from entry(name, module, definitions(module)[own])
    yield "## One metric in one call"
    yield usage("offby.rmse", methods(OneCall)["__call__"], OneCall.__module__)
    yield "Likewise " + ", ".join(f"`{name.removeprefix('offby.')}`" for name in one_calls) + "."
    for path, title in SHARED.items():
        yield f"## {title}"
        yield from members([imported(*path.rsplit(".", 1))])


def entry(name: str, module: str, node: Any) -> Iterator[str]:
    yield f"## {name}"
    if isinstance(node, ast.FunctionDef):
        yield usage(name, node, module)
        yield from prose(node)
        return
    classes = [c for c in imported(module, node.name).__mro__ if c.__module__.startswith("offby")]
    builders = [(init, c.__module__) for c in classes if (init := methods(c).get("__init__"))]
    if builders:
        yield usage(name, *builders[0])
    yield from prose(node)
    if dataclasses.is_dataclass(classes[0]):
        yield "Fields: " + ", ".join(f"`{f.name}`" for f in dataclasses.fields(classes[0])) + "."
    shared = {c: SHARED.get(f"{c.__module__}.{c.__name__}") for c in classes}
    yield from members([c for c in classes if not shared[c]])
    if titles := [
        link(title, f"{title[0].lower()}{title[1:]}") for title in shared.values() if title
    ]:
        yield f"It also has the {' and the '.join(titles)}."


def members(classes: list[type]) -> Iterator[str]:
    """A table of the public methods and properties that have docstrings."""
    rows: dict[str, tuple[str, str]] = {}
    for cls in classes:
        for name, node in methods(cls).items():
            is_public = not name.startswith("_") and name not in INTERNAL.get(
                classes[0].__name__, ()
            )
            if is_public and (text := " ".join(prose(node, examples=False))):
                is_property = any("property" in ast.unparse(d) for d in node.decorator_list)
                call = "" if is_property else signature(node, cls.__module__)
                rows.setdefault(name, (f"`{name}{call}`", text))
    if rows:
        yield table("Member", dict(rows.values()))


def imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


@cache
def definitions(module: str) -> dict[str, Any]:
    """From the source, since compiled classes and functions have no signatures."""
    path = Path(offby.__file__).parent.parent.joinpath(*module.split("."))
    source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    body = ast.parse(source.read_text("utf-8")).body
    return {node.name: node for node in body if isinstance(node, ast.ClassDef | ast.FunctionDef)}


def methods(cls: type) -> dict[str, ast.FunctionDef]:
    body = definitions(cls.__module__)[cls.__name__].body
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef)}


def usage(name: str, node: ast.FunctionDef, module: str) -> str:
    lines = textwrap.fill(name + signature(node, module), 96, subsequent_indent="    ")
    return f"```text\n{lines}\n```"


def signature(node: ast.FunctionDef, module: str) -> str:
    """Without annotations, and with each named default as its value."""
    arguments = node.args
    for part in ast.walk(arguments):
        if isinstance(part, ast.arg):
            part.annotation = None
    for defaults in (arguments.defaults, arguments.kw_defaults):
        for k, default in enumerate(defaults):
            if isinstance(default, ast.Name):
                defaults[k] = ast.Constant(imported(module, default.id))
    return f"({re.sub(r'^(self|cls)(, |$)', '', ast.unparse(arguments))})"


def prose(node: Any, examples: bool = True) -> Iterator[str]:
    for paragraph in filter(None, (ast.get_docstring(node) or "").split("\n\n")):
        if paragraph.startswith(">>>"):
            if examples:
                yield f"```pycon\n{paragraph}\n```"
        elif not paragraph.startswith(f"{node.name}("):  # a compiled class spells its signature
            yield paragraph


def summary(node: Any) -> str:
    return next(prose(node))


def link(heading: str, text: str = "") -> str:
    return f"[{text or f'`{heading}`'}](#{heading.lower().replace('.', '').replace(' ', '-')})"


def table(title: str, rows: dict[str, str]) -> str:
    lines = [(title, "Meaning"), ("---", "---"), *rows.items()]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {left} | {right} |" for left, right in cells)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
