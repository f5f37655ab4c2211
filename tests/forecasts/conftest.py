from tests.cli.conftest import cli
from tests.report.conftest import report, save

__all__ = ["cli", "report", "save"]
