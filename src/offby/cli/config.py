"""`--config`: a command's options from a TOML file, by their long names."""

import argparse
import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_SETTINGS = "KEY=VALUE"  # the metavar of options that a table can stand for


def fill(
    args: argparse.Namespace, path: str, parser: argparse.ArgumentParser, arguments: Sequence[str]
) -> None:
    """Give `args` each value of the file that the command line's `arguments` did not override."""
    # One without a default, such as --help, does something at once and is no setting.
    actions = {_key(one): one for one in parser._actions if one.default is not argparse.SUPPRESS}
    del actions["config"]
    # No default replaces an attribute that is there, so all that was not typed stays None.
    unset = argparse.Namespace(**{action.dest: None for action in actions.values()})
    typed = parser.parse_args(arguments, unset)
    values = _read(path)
    keys = [key.replace("_", "-") for key in values]
    for key, value in zip(keys, values.values(), strict=True):
        if keys.count(key) > 1:
            raise ValueError(f"{path} has {key!r:.60} twice")
        if (action := actions.get(key)) is None:
            close = difflib.get_close_matches(key, actions, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"see {parser.prog} --help"
            raise ValueError(f"{path} has the unknown key {key!r:.60}: {hint}")
        given = getattr(typed, action.dest)
        if given in (None, []) or action.metavar == _SETTINGS:
            try:
                found = _parsed(parser, action, value)
            except ValueError as error:
                raise ValueError(f"{path}: {key}: {error}") from None
            setattr(args, action.dest, [*found, *given] if given else found)


def _key(action: argparse.Action) -> str:
    long = [name[2:] for name in action.option_strings if name.startswith("--")]
    return long[0] if long else action.dest


def _read(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not TOML: {error}") from None


def _parsed(parser: argparse.ArgumentParser, action: argparse.Action, value: Any) -> Any:
    """What the parser makes of the value, had it been typed. No error quotes the environment."""
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise ValueError("it takes true or false")
        return getattr(parser.parse_args([f"--{_key(action)}"] * value), action.dest)
    written = _texts(action, value)
    texts = [_VARIABLE.sub(_from_environment, text) for text in written]
    typed = (
        [f"--{_key(action)}={text}" for text in texts] if action.option_strings else ["--", *texts]
    )
    try:
        return getattr(parser.parse_args(typed), action.dest)
    except ValueError:
        if texts == written:
            raise
        raise ValueError("the value from the environment is not one that it takes") from None


def _texts(action: argparse.Action, value: Any) -> list[str]:
    if isinstance(value, dict) and action.metavar == _SETTINGS:
        return list(_settings(value, ""))
    if not isinstance(value, list):
        return [_text(value)]
    if isinstance(action, argparse._AppendAction) or action.nargs == "*":
        return [_text(item) for item in value]
    if action.metavar == "LIST":
        return [",".join(map(_text, value))]
    raise ValueError("it takes one value, not a list")


def _text(value: Any) -> str:
    if type(value) not in (str, int, float):
        raise ValueError("it takes text in quotes, or a number")
    return str(value)


def _settings(table: dict[str, Any], prefix: str) -> Iterator[str]:
    """TOML reads `sasl.username` as a table in a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{name}.")
        else:
            text = str(value).lower() if isinstance(value, bool) else _text(value)
            yield f"{prefix}{name}={text}"


def _from_environment(found: re.Match[str]) -> str:
    is_escaped, name = found.groups()
    if is_escaped:
        return found[0][1:]
    if not os.environ.get(name):
        raise ValueError(f"the environment variable {name} is not set, or is empty")
    return os.environ[name]
