"""The command as a person or a shell meets it."""

import os
import signal
import subprocess
import sys
import threading

import pytest
from rich.cells import cell_len

import offby
from offby.cli import COMMANDS, main
from offby.inputs.files import progress
from offby.inputs.files.database import Database

CSV = "y_true,y_pred,site,t\n10,11,a,2024-01-02T10:00:00Z\n0,3,b,2024-01-03T10:00:00Z\n"


def python(code, *arguments, **options):
    command = [sys.executable, "-W", "ignore", "-c", code, *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **options)


def test_the_version_says_whether_it_is_compiled(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    version = capsys.readouterr().out
    assert offby.__version__ in version
    assert ("not compiled" in version) != offby.COMPILED


@pytest.mark.parametrize("command", ["score", "merge"])
def test_help_has_examples(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"examples:\n  offby {command} " in capsys.readouterr().out


def test_an_unknown_command_lists_the_known_ones(cli):
    assert all(command in cli("scroe").error for command in COMMANDS)


def test_people_get_percentages_and_the_zero_targets_beside_them(cli, write):
    path = write("a.csv", CSV)
    figures = dict(line.split() for line in cli("score", path).out.splitlines())
    assert (figures["rmse"], figures["mape"], figures["zero_targets"]) == ("2.23607", "10%", "1")
    assert "mape  zero_targets" in cli("score", path, "--by", "site").out


def test_users_text_stays_text_and_in_line(cli, write):
    names = ["\x1b[2J", "[bold]x[/bold]", "two\nlines", "東京", "\u202eabc", "x" * 500]
    path = write("a.csv", "y_true,y_pred,site\n" + "".join(f'1,2,"{name}"\n' for name in names))
    table = cli("score", path, "--by", "site").out.partition("\n\n")[0].split("\n")
    assert all(line.isprintable() for line in table)
    assert (len(table), len(set(map(cell_len, table)))) == (2 + len(names), 1)
    assert any(line.startswith("[bold]x[/bold] ") for line in table)
    assert {row["key"] for row in cli("score", path, "--by", "site", "--json").rows} == set(names)
    assert "\\x1b[2J" in cli("score", write("b.csv", "\x1b[2Jy,p\n")).error


def test_progress_shows_only_on_a_terminal(cli, write, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    path = write("a.csv", CSV)
    assert cli("score", path).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    outcome = cli("score", path, "--json")
    assert "2 rows" in outcome.err
    assert outcome.rows[0]["count"] == 2


def test_a_closed_pipe_is_no_error(write):
    reading, writing = os.pipe()
    os.close(reading)
    code = "import sys, offby.cli; sys.exit(offby.cli.main())"
    ended = python(code, "score", write("a.csv", CSV), stdout=writing)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (141, "")


def test_ctrl_c_stops_a_long_query_and_is_not_taken_for_a_fault_of_the_file():
    database, before = Database(), signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        database.rows("SELECT sum(hash(i)) FROM range(20_000_000_000) AS numbers(i)")
    assert database.rows("SELECT 1") == [(1,)]
    database.close()
    signal.signal(signal.SIGINT, before)


def test_a_small_job_loads_no_slow_library(write):
    slow = {"pandas", "river", "matplotlib", "pyarrow.compute", "rich.console"}
    code = f"import sys, offby.cli; offby.cli.main(); sys.exit(' '.join({slow} & set(sys.modules)))"
    options = ["--by", "site", "--time", "t", "--every", "1d"]
    ended = python(code, "score", write("a.csv", CSV), *options, stdout=subprocess.PIPE)
    assert (ended.stderr.strip(), "2024-01-03" in ended.stdout) == ("", True)


def test_numpy_loads_only_once_the_process_is_set_up():
    ended = python(
        "import sys, offby.__main__; print('numpy' in sys.modules)", stdout=subprocess.PIPE
    )
    assert ended.stdout.strip() == "False"


def test_the_demo_shows_the_champion_going_stale_and_its_commands_work(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo = cli("demo").out
    assert "In July it is 2.2 times" in demo
    assert max(map(len, demo.splitlines())) <= 80
    copy, score = (line.split()[1:] for line in demo.splitlines()[-2:])
    assert cli(*copy).code == 0
    rmse = {row["start"][5:7]: row["rmse"] for row in cli(*score, "--json").rows}
    assert rmse["07"] > 1.7 * max(rmse["02"], rmse["11"])
    assert "exists" in cli(*copy).error
    assert cli("demo", "--json").rows[0]["model"] == "pred_challenger"
