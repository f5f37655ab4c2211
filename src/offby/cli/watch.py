"""`offby watch`: follow sources of events, and keep a monitor's state in a file."""

import argparse
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from offby.cli import options
from offby.cli.display import show
from offby.cli.watch_display import Display
from offby.cli.watch_options import add_arguments, kafka_settings
from offby.monitor import Checkpoint, Monitor
from offby.monitor.handover import take_over
from offby.monitor.outputs import Outputs
from offby.monitor.runner import Runner, Stop
from offby.monitor.sources import open_sources
from offby.monitor.sources.pattern import is_pattern, matches

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace) -> int:
    _refuse_shared_files(args)
    monitor = _monitor(args)
    with ExitStack() as stack:
        checkpoint = stack.enter_context(Checkpoint(args.state))
        checkpoint.resume(monitor)
        display = Display(monitor, live=not args.json)
        opening = open_sources(
            args.sources,
            monitor.fields,
            monitor.positions,
            display.notify,
            until_end=args.until_end,
            kafka_settings=kafka_settings(args),
            partitions=args.partitions,
        )
        sources = stack.enter_context(opening)
        for previous in args.take_over:
            take_over(monitor, previous, sources)
        outputs = Outputs(
            monitor,
            display.notify,
            args.episodes,
            args.dead_letter,
            replayed=any(source.replayable for source in sources),
            prints_episodes=not display.is_live,
        )
        stack.enter_context(closing(outputs))
        monitor.reset_drift_once(args.reset_drift)
        publish = _serve_metrics(args, monitor, display, stack)
        runner = Runner(
            monitor, sources, checkpoint, outputs, display.notify, args.checkpoint_every
        )
        with Stop() as stop, display.showing(", ".join(source.name for source in sources)):
            runner.run(stop, display.refresh, publish)
        display.log_sight()
    show(monitor, args.json)
    return 0


def _monitor(args: argparse.Namespace) -> Monitor:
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


def _refuse_shared_files(args: argparse.Namespace) -> None:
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


def _serve_metrics(
    args: argparse.Namespace, monitor: Monitor, display: Display, stack: ExitStack
) -> Callable[[], None]:
    """Open the port now, so that a taken one fails early. The result puts the monitor on it."""
    if args.metrics_port is None:
        return lambda: None
    try:
        from offby.prometheus import Collector
    except ModuleNotFoundError as error:
        raise ValueError(str(error)) from error
    from prometheus_client import CollectorRegistry, start_http_server

    collector, registry = (
        Collector(monitor, max_segments=args.metrics_segments),
        CollectorRegistry(),
    )
    try:
        server, _ = start_http_server(args.metrics_port, args.metrics_host, registry)
    except (OSError, OverflowError) as error:
        address = f"{args.metrics_host}:{args.metrics_port}"
        raise ValueError(f"cannot serve metrics on {address}: {error}") from error
    stack.callback(server.server_close)
    stack.callback(server.shutdown)
    display.notify(f"metrics are at http://{args.metrics_host}:{server.server_port}/metrics")
    return lambda: registry.register(collector)
