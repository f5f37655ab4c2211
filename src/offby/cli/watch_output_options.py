"""The options that say where `offby watch` tells what it finds."""

import argparse
import re
import sys
from importlib import resources
from typing import Any

from offby.inputs import times

_SHIPPED = {"alerts": "alerts.yml", "dashboard": "dashboard.json"}


class _Print(argparse.Action):
    """Like --help, it needs no other argument."""

    def __call__(self, parser: argparse.ArgumentParser, _: Any, name: Any, __: Any = None) -> None:
        sys.stdout.write((resources.files("offby.operations") / _SHIPPED[name]).read_text("utf-8"))
        sys.stdout.flush()
        parser.exit()


def add_output_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("outputs").add_argument
    add("--episodes", metavar="FILE", help="append drift episodes here, not to standard output")
    add("--dead-letter", metavar="FILE", help="append each bad message here, with its reason")
    add(
        "--notify",
        action="append",
        metavar="URL",
        help="send alarms to Slack, PagerDuty, mail or a webhook (default: $OFFBY_NOTIFY)",
    )
    add("--name", help="what messages and the page call this monitor (default: its state's name)")
    add(
        "--blind-after",
        type=seconds,
        metavar="TIME",
        help="report a silence this long (default: 1h, or the shortest window if longer)",
    )
    add("--metrics-port", type=int, metavar="PORT", help="serve metrics, health and a live page")
    add(
        "--metrics-host",
        default="127.0.0.1",
        metavar="HOST",
        help="the address to serve them on (default: %(default)s)",
    )
    add(
        "--metrics-segments",
        type=int,
        default=100,
        metavar="N",
        help="the most segments to export (default: %(default)s)",
    )
    add(
        "--show",
        action=_Print,
        choices=_SHIPPED,
        default=argparse.SUPPRESS,
        help="only print Prometheus's alert rules, or Grafana's dashboard",
    )


def seconds(text: str) -> float:
    try:
        span = float(text) if re.fullmatch(r"[\d.]+", text) else text
        return times.duration(span, "it") / 1e6
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
