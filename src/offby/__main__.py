"""Runs the command line as `python -m offby`."""

import sys

from offby.cli import main

sys.exit(main())
