"""From the options of `offby watch` to its monitor and its sources."""

import argparse
import os
from contextlib import AbstractContextManager
from pathlib import Path

from offby.cli import options
from offby.cli.watch_options import kafka_settings
from offby.monitor import Monitor
from offby.monitor.sources import open_sources
from offby.monitor.sources.base import Notify, Source
from offby.monitor.sources.pattern import is_pattern, matches


def opened_sources(
    args: argparse.Namespace, monitor: Monitor, notify: Notify
) -> AbstractContextManager[list[Source]]:
    return open_sources(
        args.sources,
        monitor.fields,
        monitor.positions,
        notify,
        until_end=args.until_end,
        kafka_settings=kafka_settings(args),
        partitions=args.partitions,
    )


def new_monitor(args: argparse.Namespace) -> Monitor:
    columns = options.schema(args)
    drift = {name.removeprefix("drift_"): getattr(args, name) for name in options.DRIFT}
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
        max_pending=args.max_pending,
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
