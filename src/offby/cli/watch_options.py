"""The options of `offby watch`."""

import argparse
import re
from pathlib import Path

from offby.cli.options import (
    add_column_options,
    add_drift_options,
    add_json_option,
    add_metric_option,
)
from offby.cli.watch_output_options import add_output_options, seconds
from offby.monitor.join import DEFAULT_TIMEOUT
from offby.monitor.messages import MICROSECONDS
from offby.monitor.monitor import DEFAULT_KEEP

_EXAMPLES = """examples:
  offby watch events.jsonl --true after.minutes --pred 'data.predictions[0]' --dry-run
  offby watch --config offby.toml
  offby watch events.jsonl --state eta.state --time t --by route
  my-service | offby watch - --state eta.state --metrics-port 9400
  offby watch 'logs/*.jsonl' --state eta.state --time t --model-field version --window 1h,1d,7d
  offby watch kafka://broker:9092/predictions kafka://broker:9092/labels \\
      --state eta.state --time t --id order_id
  offby watch redis://localhost:6379/eta --state eta.state --until-end --json
"""
_FIELDS_HELP = """Any COL may be a path, such as after.minutes or data.predictions[0],
or one of kafka.key, kafka.headers.NAME and kafka.timestamp."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="a JSON Lines file, a quoted pattern, -, kafka://HOST:PORT/TOPIC or redis://HOST:PORT/STREAM",
    )
    add("--state", metavar="PATH", help="a folder for all it learns; a restart goes on from there")
    add("--config", metavar="FILE", help="options in TOML, by their long names; these override it")
    add("--dry-run", action="store_true", help="show how the first messages are read; save nothing")
    add("--renamed", action="store_true", help="keep the state, though its fields have new names")
    add("--until-end", action="store_true", help="stop once all that is there has been read")
    add(
        "--checkpoint-every",
        type=seconds,
        default=5.0,
        metavar="TIME",
        help="how often the state is saved (default: 5s)",
    )
    add_metric_option(parser)
    add_json_option(parser)
    add_column_options(parser)

    add = parser.add_argument_group("more about events").add_argument
    add("--model-field", metavar="COL", help="names the model or version that made each prediction")
    add("--time-format", choices=MICROSECONDS, help="the unit of epoch times (default: by size)")
    add("--missing", action="append", metavar="VALUE", help="stands for no value, such as -999")

    add = parser.add_argument_group("messages in other shapes", _FIELDS_HELP).add_argument
    add("--schema-registry", metavar="URL", help="for Confluent's Avro, JSON Schema and Protobuf")
    add(
        "--registry-setting",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="for the registry's client, such as ssl.ca.location=ca.pem",
    )
    add("--decoder", metavar="MODULE:FUNCTION", help="turns a message into any number of events")

    add = parser.add_argument_group("history, windows and segments").add_argument
    add(
        "--window",
        action="append",
        metavar="TIME",
        help="the recent spans to show, such as 1h,1d,7d (default: 1h)",
    )
    add("--step", metavar="TIME", help="the shortest window's step (default: about a 60th of it)")
    add(
        "--keep",
        default=DEFAULT_KEEP,
        metavar="TIME",
        help="how much history to keep (default: %(default)s)",
    )
    add(
        "--max-keys",
        type=int,
        default=100_000,
        metavar="N",
        help="the most live segments to keep apart (default: %(default)s)",
    )

    add = parser.add_argument_group("late labels").add_argument
    add("--id", metavar="COL", help="joins predictions and labels that come as separate events")
    add("--label-id", metavar="COL", help="the id's name in labels, if it is another")
    add("--label-time", metavar="COL", help="the time's name in labels, if it is another")
    add("--corrections", metavar="TIME", help="the last label within this time of the first wins")
    add(
        "--timeout",
        default=DEFAULT_TIMEOUT,
        metavar="TIME",
        help="how long a prediction waits for its label (default: %(default)s)",
    )
    add(
        "--max-pending",
        type=int,
        metavar="N",
        help="events that wait in memory; the rest wait on disk",
    )

    add = add_drift_options(parser).add_argument
    add("--reset-drift", action="store_true", help="learn a new reference; left in, it acts once")
    add("--no-drift", action="store_true", help="do not look for drift")

    add_output_options(parser)

    add = parser.add_argument_group("Kafka").add_argument
    add(
        "--partitions",
        type=_partitions,
        metavar="LIST",
        help="those to read, such as 0,2,4-7 (default: all)",
    )
    add(
        "--take-over",
        action="append",
        default=[],
        metavar="STATE",
        help="start each partition where this stopped consumer left it",
    )
    add("--kafka-config", metavar="FILE", help="the client's settings, as KEY=VALUE lines")
    add(
        "-X",
        "--kafka-setting",
        action="append",
        default=[],
        dest="kafka",
        metavar="KEY=VALUE",
        help="one setting of the client; may be repeated",
    )


def require_essentials(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    """The parser cannot insist on these, since a `--config` file may give them."""
    needed = {"SOURCE": args.sources, "--state": args.state or args.dry_run}
    if absent := [name for name, given in needed.items() if not given]:
        parser.error(f"the following arguments are required: {', '.join(absent)}")


def kafka_settings(args: argparse.Namespace) -> dict[str, str]:
    lines = [(f"-X number {number}", line) for number, line in enumerate(args.kafka, 1)]
    if args.kafka_config:
        text = Path(args.kafka_config).read_text("utf-8-sig")
        lines[:0] = [
            (f"line {number} of {args.kafka_config}", line)
            for number, line in enumerate(text.splitlines(), 1)
            if line.strip() and not line.lstrip().startswith("#")
        ]
    return _settings(lines)


def registry_settings(args: argparse.Namespace) -> dict[str, str]:
    numbered = enumerate(args.registry_setting, 1)
    return _settings([(f"--registry-setting number {number}", line) for number, line in numbered])


def _settings(lines: list[tuple[str, str]]) -> dict[str, str]:
    """No message here quotes a line, which may hold a password."""
    settings = {}
    for place, line in lines:
        name, equals, value = line.partition("=")
        if not equals or not re.fullmatch(r"[\w.]+", name.strip()):
            raise ValueError(f"{place} is not of the form KEY=VALUE")
        settings[name.strip()] = value.strip()
    return settings


def _partitions(text: str) -> set[int]:
    chosen: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", part.strip())
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else ()
        if not span:
            raise argparse.ArgumentTypeError(f"{part!r} is not a partition or a range such as 4-7")
        chosen.update(span)
    return chosen
