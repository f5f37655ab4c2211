"""`offby watch`: follow sources of events, and keep a monitor's state in a file."""

import argparse
from collections.abc import Callable
from contextlib import ExitStack, closing

from offby.cli.display import show
from offby.cli.watch_display import Display
from offby.cli.watch_options import add_arguments
from offby.cli.watch_setup import new_monitor, opened_sources, refuse_shared_files
from offby.monitor import Checkpoint, Monitor
from offby.monitor.handover import take_over
from offby.monitor.outputs import Outputs
from offby.monitor.runner import Runner, Stop

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace) -> int:
    refuse_shared_files(args)
    monitor = new_monitor(args)
    with ExitStack() as stack:
        checkpoint = stack.enter_context(Checkpoint(args.state))
        checkpoint.resume(monitor)
        display = Display(monitor, live=not args.json)
        sources = stack.enter_context(opened_sources(args, monitor, display.notify))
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
