"""`offby watch`: follow sources of events, and keep a monitor's state on disk."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from offby.cli.display import show
from offby.cli.watch_display import Display, log
from offby.cli.watch_options import add_arguments
from offby.cli.watch_setup import new_monitor, opened_sources, refuse_shared_files
from offby.monitor import Checkpoint, Monitor
from offby.monitor.handover import take_over
from offby.monitor.health import Health
from offby.monitor.outputs import Outputs
from offby.monitor.runner import Runner, Stop
from offby.monitor.sources.base import Notify, Source
from offby.monitor.store import database

if TYPE_CHECKING:
    from wsgiref.types import WSGIApplication

    from offby.operations.notifier import Notifier

__all__ = ["add_arguments", "follow", "run"]

Opener = Callable[[argparse.Namespace, Monitor, Notify], AbstractContextManager[list[Source]]]


def run(args: argparse.Namespace) -> int:
    refuse_shared_files(args)
    args.notify = args.notify or os.environ.get("OFFBY_NOTIFY", "").split()
    return follow(args, opened_sources)


def follow(args: argparse.Namespace, open_sources: Opener, *, is_demo: bool = False) -> int:
    monitor = new_monitor(args)
    monitor.on_note = log
    database.require_rocksdict()  # before anything is written or any source is opened
    with Checkpoint(args.state) as checkpoint:
        checkpoint.resume(monitor, renamed=args.renamed)
        health = Health(monitor, args.blind_after)
        display = Display(monitor, health, live=not args.json, is_replay=is_demo)
        with ExitStack() as stack:
            notifier = stack.enter_context(_notifying(args, monitor, health, checkpoint))
            sources = stack.enter_context(open_sources(args, monitor, log))
            for previous in args.take_over:
                take_over(monitor, previous, sources)
            outputs = Outputs(
                monitor,
                log,
                args.episodes,
                args.dead_letter,
                replayed=any(source.replayable for source in sources),
                prints_episodes=not display.is_live,
            )
            stack.enter_context(closing(outputs))
            if notifier is not None:
                outputs.on_change = notifier.note_change
            monitor.reset_drift_once(args.reset_drift)
            if args.metrics_port is not None:
                metrics = None if is_demo else _metrics(args, monitor, health, notifier)
                stack.enter_context(_serving(args, monitor, health, display, metrics))
            runner = Runner(
                monitor, sources, checkpoint, outputs, health, log, args.checkpoint_every
            )

            def between() -> None:
                if notifier is not None:
                    notifier.review(runner.commit)
                display.refresh()

            with Stop() as stop, display.showing(", ".join(source.name for source in sources)):
                runner.run(stop, between)
            display.log_end()
        show(monitor.scores().rollup(by=[]) if is_demo else monitor, args.json)
        if args.until_end:
            _require_pairs(monitor)
    return 0


def _require_pairs(monitor: Monitor) -> None:
    join = monitor.join
    if join and not join.matched and join.expired and join.unmatched + join.early:
        raise ValueError(
            "no label found its prediction, so nothing was measured: check that they have the same "
            "ids, or read them into a new --state with a longer --timeout"
        )


def _name(args: argparse.Namespace) -> str:
    return str(args.name or Path(args.state).absolute().stem)


@contextmanager
def _notifying(
    args: argparse.Namespace, monitor: Monitor, health: Health, checkpoint: Checkpoint
) -> Iterator[Notifier | None]:
    if not args.notify:
        yield None
        return
    from offby.operations.destinations import destinations
    from offby.operations.notifier import Notifier

    places, outbox = destinations(args.notify), checkpoint.folder / "notifications.json"
    with Notifier(monitor, health, places, outbox, _name(args), log) as notifier:
        log(f"notifications go to {', '.join(place.name for place in places)}")
        yield notifier


def _metrics(
    args: argparse.Namespace, monitor: Monitor, health: Health, notifier: Notifier | None
) -> WSGIApplication:
    try:
        from offby.prometheus import WatchCollector
    except ModuleNotFoundError as error:
        raise ValueError(str(error)) from error
    from prometheus_client import CollectorRegistry, make_wsgi_app

    unsent, registry = None if notifier is None else notifier.unsent, CollectorRegistry()
    options = {"max_segments": args.metrics_segments, "name": _name(args)}
    registry.register(WatchCollector(monitor, health, unsent, **options))
    return make_wsgi_app(registry)


@contextmanager
def _serving(
    args: argparse.Namespace,
    monitor: Monitor,
    health: Health,
    display: Display,
    metrics: WSGIApplication | None,
) -> Iterator[None]:
    from offby.operations.drawing import Drawing
    from offby.operations.live_page import LivePage
    from offby.operations.server import serving

    with closing(Drawing(Path(args.state), health)) as drawing:
        page = LivePage(monitor, health, display, drawing, _name(args))
        with serving(args.metrics_host, args.metrics_port, health, page, metrics) as address:
            also = f" and metrics are at {address}/metrics" if metrics else ""
            log(f"the live page is at {address}/{also}")
            display.address = address
            yield
