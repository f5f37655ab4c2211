"""The options that say where `offby watch` tells what it finds."""

import argparse


def add_output_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("outputs").add_argument
    add("--episodes", metavar="FILE", help="append drift episodes here, not to standard output")
    add("--dead-letter", metavar="FILE", help="append each bad message here, with its reason")
    add("--metrics-port", type=int, metavar="PORT", help="serve Prometheus metrics")
    add("--metrics-host", default="127.0.0.1", metavar="HOST", help="(default: %(default)s)")
    add("--metrics-segments", type=int, default=100, metavar="N", help="the cap on segment labels")
