from html.parser import HTMLParser
from importlib import resources

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import offby
from offby.cli import main


class Page(HTMLParser):
    """A page's elements, and its text by the tag that holds it."""

    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self.pieces = html, [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip() and self.elements and self.elements[-1][0] != "style":
            self.pieces.append((self.elements[-1][0], data))

    def texts(self, tag):
        return [text for holder, text in self.pieces if holder == tag]

    @property
    def headline(self):
        return self.texts("h1")[0].replace("\n", " ")

    @property
    def text(self):
        return " ".join(text for _, text in self.pieces)


@pytest.fixture
def flights():
    return resources.files("offby") / "data" / "flights.parquet"


@pytest.fixture
def save(tmp_path):
    """Writes a dict of columns as Parquet, and anything else as saved state."""

    def save(source, name="input"):
        if isinstance(source, dict):
            pq.write_table(pa.table(source), path := tmp_path / f"{name}.parquet")
        else:
            (path := tmp_path / f"{name}.state").write_bytes(offby.dumps(source))
        return path

    return save


@pytest.fixture
def report(tmp_path, save):
    """Runs `offby report` on a path, a dict of columns or a stateful object."""

    def report(source, *options):
        path = source if hasattr(source, "read_bytes") else save(source)
        assert (
            main(["report", str(path), *map(str, options), "-o", str(tmp_path / "page.html")]) == 0
        )
        return Page((tmp_path / "page.html").read_text(encoding="utf-8"))

    return report
