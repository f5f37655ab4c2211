"""From the options of `offby watch` to its monitor and its sources."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from offby.cli import options
from offby.cli.watch_options import kafka_settings, registry_settings
from offby.monitor import Monitor
from offby.monitor.payloads import Payloads
from offby.monitor.payloads.first_messages import FirstMessages
from offby.monitor.payloads.sources import decoded
from offby.monitor.sources import open_sources
from offby.monitor.sources.base import Notify, Source
from offby.monitor.sources.pattern import is_pattern, matches

_TABLES = (".csv", ".tsv", ".parquet", ".xlsx")
_TABLE_ADVICE = "offby score and offby report read tables, and report finds drift in them"


@contextmanager
def opened_sources(
    args: argparse.Namespace, monitor: Monitor, notify: Notify
) -> Iterator[list[Source]]:
    """Sources that give JSON events. If all that they gave were bad, leaving raises ValueError."""
    first = FirstMessages(monitor, notify)
    for place in args.sources:
        if args.decoder is None and "://" not in place and Path(place).suffix.lower() in _TABLES:
            notify(f"{place} is named like a table, but watch reads JSON Lines: {_TABLE_ADVICE}")
    with (
        Payloads(
            monitor,
            schema_registry=args.schema_registry,
            registry_settings=registry_settings(args),
            decoder=None if args.decoder is None else _imported(args.decoder),
        ) as payloads,
        open_sources(
            args.sources,
            monitor.fields,
            monitor.positions,
            notify,
            until_end=args.until_end,
            kafka_settings=kafka_settings(args),
            partitions=args.partitions,
        ) as sources,
    ):
        yield [decoded(source, payloads, first, notify, args.until_end) for source in sources]
    first.refuse_if_all_bad()


def _imported(name: str) -> Callable[[Any], Any]:
    """The user's function. Its module may be in the current folder, as with `python -m`."""
    module, _, function = name.partition(":")
    if not (module and function) or module.endswith(".py"):
        raise ValueError(f"--decoder takes MODULE:FUNCTION, such as shapes:events, not {name!r}")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found: Callable[[Any], Any] = pkgutil.resolve_name(name)
    except Exception as error:
        raise ValueError(f"cannot load --decoder {name}: {type(error).__name__}: {error}") from None
    if not callable(found):
        raise ValueError(f"--decoder {name} is not a function")
    return found


def new_monitor(args: argparse.Namespace) -> Monitor:
    columns = options.schema(args)
    drift = {name.removeprefix("drift_"): getattr(args, name) for name in options.DRIFT}
    limit = {} if args.max_pending is None else {"max_pending": args.max_pending}
    return Monitor(
        columns.preds,
        true=columns.true,
        weight=columns.weight,
        by=columns.by,
        time=columns.time,
        id=args.id,
        label_id=args.label_id,
        label_time=args.label_time,
        model_field=args.model_field,
        time_unit=args.time_format,
        missing=args.missing,
        metrics=args.metric,
        window=args.window or "1h",
        step=args.step,
        keep=args.keep,
        max_keys=args.max_keys,
        drift=False if args.no_drift else drift,
        timeout=args.timeout,
        corrections=args.corrections,
        **limit,
    )


def refuse_shared_files(args: argparse.Namespace) -> None:
    """Output that lands in the source would be read again without end; in the state, lost."""
    patterns = [place for place in args.sources if is_pattern(place)]
    roles = {Path(place).resolve(): "source" for place in args.sources}
    for role in ("state", "episodes", "dead_letter"):
        path = getattr(args, role)
        if path is not None and path != os.devnull:
            first = roles.setdefault(Path(path).resolve(), role)
            first = "source" if matches(patterns, Path(path)) else first
            if first != role:
                raise ValueError(f"{path} cannot be both the {first} and the {role} file")
