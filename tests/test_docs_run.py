"""Every example in the README, the docs and the docstrings runs, and prints what it says."""

import ast
import doctest
import importlib
import inspect
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import offby
from offby import cli

ROOT = Path(__file__).parent.parent
PACKAGE = Path(offby.__file__).parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The examples in the reference are those of the docstrings, which run with their modules' names.
WRITTEN = [page for page in PAGES if page.parent.name != "reference"]
MODULES = [path for path in sorted(PACKAGE.rglob("*.py")) if ">>>" in path.read_text("utf-8")]
BLOCK = re.compile(r"^```(python|pycon|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_doctest(text, names, title):
    example = doctest.DocTestParser().get_doctest(text, names, title, title, 0)
    report = []
    doctest.DocTestRunner(verbose=False, optionflags=FLAGS).run(
        example, out=report.append, clear_globs=False
    )
    assert not report, "".join(report)
    names.update(example.globs)


def run_console(text):
    """A command must exit 0, or as its `# exit N` says, and print the lines that follow it."""
    for entry in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, _, shown = entry.partition("\n")
        status = re.search(r"# exit (\d+)$", command)
        runner = f"{shlex.quote(sys.executable)} -m offby"
        script = re.sub(r"(^|[|;&] )offby\b", lambda m, r=runner: m[1] + r, command)
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=300)
        output = done.stdout + done.stderr
        assert done.returncode == (int(status[1]) if status else 0), f"{command}\n{output}"
        expected = f"...{shown.strip().rstrip('.')}..."  # a fourth dot would have to end the output
        assert doctest.OutputChecker().check_output(expected, output, FLAGS), f"{command}\n{output}"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def links_of(page):
    """Each link's file and anchor."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", WRITTEN, ids=name_of)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "example"}
    for language, block in BLOCK.findall(text):
        if language == "console":
            run_console(block)
        elif language == "pycon":
            run_doctest(block, names, page.name)
        elif "__main__" in block:  # a script that starts processes must be a file
            if "pyspark" in block:
                pytest.importorskip("pyspark")
            monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
            Path("example.py").write_text(block, "utf-8")
            subprocess.run([sys.executable, "example.py"], check=True, timeout=300)
        else:
            exec(compile(block, page.name, "exec"), names)


def test_examples_that_need_a_server_have_valid_options(tmp_path, monkeypatch):
    text = "\n".join(page.read_text("utf-8") for page in WRITTEN)
    blocks = re.findall(r"^```(sh|toml)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert {language for language, _ in blocks} == {"sh", "toml"}
    for language, block in blocks:
        if language == "toml":
            for variable in re.findall(r"\$\{(\w+)}", block):
                monkeypatch.setenv(variable, "secret")
            (tmp_path / "offby.toml").write_text(block, "utf-8")
            assert cli._parsed(["watch", "--config", str(tmp_path / "offby.toml")]).sources
        for command in re.findall(r"^offby (.*)", block, re.MULTILINE):
            assert cli._parsed(shlex.split(command)).run


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert not {page.resolve() for page in others} - {target for target, _ in links_of(readme)}


def test_the_reference_is_up_to_date():
    for page, text in runpy.run_path(ROOT / "docs" / "make_reference.py")["pages"]().items():
        assert page.read_text("utf-8") == text, "run `python docs/make_reference.py`"


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_docstrings(path, tmp_path, monkeypatch):
    """Read from the source, since doctest cannot find the methods of compiled classes."""
    monkeypatch.chdir(tmp_path)
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            run_doctest(ast.get_docstring(node) or "", dict(vars(module)), path.name)


@pytest.mark.parametrize(
    "name", [name for name in offby.__all__ if inspect.isclass(getattr(offby, name))]
)
def test_help_shows_how_to_build_each_class(name):
    """A compiled class has no signature of its own, so its docstring must spell the true one."""
    cls = getattr(offby, name)
    source = PACKAGE.parent / (cls.__module__.replace(".", "/") + ".py")
    if not Path(sys.modules[cls.__module__].__file__).name.endswith(".py"):
        [node] = [
            n for n in ast.parse(source.read_text("utf-8")).body if getattr(n, "name", "") == name
        ]
        [init] = [n.args for n in node.body if getattr(n, "name", "") == "__init__"]
        for argument in init.args + init.kwonlyargs:
            argument.annotation = None
        assert f"{name}({ast.unparse(init).removeprefix('self, ')})" in cls.__doc__
    else:
        assert inspect.signature(cls).parameters
