import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def pytest_configure():
    """An editable install rebuilds on import, but learns of a .pxd only when it is installed."""
    import offby

    if not offby.COMPILED or not Path(offby.__file__).is_relative_to(ROOT / "src"):
        return
    for source in sorted((ROOT / "src").rglob("*.py")):
        if source.stem in ("__init__", "native"):
            continue
        name = ".".join(source.relative_to(ROOT / "src").with_suffix("").parts)
        spec = importlib.util.find_spec(name)
        if spec is None or spec.origin.endswith(".py") == source.with_suffix(".pxd").exists():
            pytest.exit(f"{name} is stale: delete build/ and install again", returncode=3)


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


@pytest.fixture(autouse=importlib.util.find_spec("rocksdict") is None)
def skip_on_need_of_rocksdict():
    """Python 3.15 has no build of it. A test ends where it, or a command of its, would need it."""
    start = subprocess.Popen.__init__

    def need():
        pytest.skip("a monitor's state needs rocksdict, which is not installed")

    def start_unless_watching(self, args, *more, **keywords):
        if re.search(r"\bwatch\b.*--(state|config)|--live", str(args)):
            need()
        start(self, args, *more, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("offby.monitor.store.database.require_rocksdict", need)
        patch.setattr(subprocess.Popen, "__init__", start_unless_watching)
        yield


@pytest.fixture
def python():
    """Runs code in a new interpreter, where a crash cannot take the test run with it."""

    def run(code, *arguments):
        command = [sys.executable, "-c", code, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=ROOT)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
