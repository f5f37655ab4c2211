import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _strict((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _strict((yield))


def _strict(report):
    """CI installs every server and library, so there a skip hides a fault."""
    if report.skipped and os.environ.get("OFFBY_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which OFFBY_NO_SKIPS forbids: {report.longrepr}"
    return report
