import pytest

from offby.inputs.field_paths import MAX_DEPTH, steps


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("after.minutes", ("after", "minutes")),
        ("outputs[0].data[12]", ("outputs", 0, "data", 12)),
        ("rows[1][2]", ("rows", 1, 2)),
        ("a.0", ("a", "0")),
        ("trip time.in minutes", ("trip time", "in minutes")),
        ('tags["model.version"].major', ("tags", "model.version", "major")),
        ('["a.b"].c', ("a.b", "c")),
    ],
)
def test_a_path_is_its_fields_and_positions(name, expected):
    assert steps(name) == expected


@pytest.mark.parametrize(
    "name", ["y", "", ".", "a.", ".a", "a..b", "[0]", "a[-1]", "a[x]", "a[0]b"]
)
def test_what_is_no_path_is_a_plain_name(name):
    assert steps(name) == (name,)


def test_a_path_past_the_limit_is_refused():
    assert len(steps(".".join("a" * MAX_DEPTH))) == MAX_DEPTH
    with pytest.raises(ValueError, match=f"over {MAX_DEPTH} steps deep"):
        steps("a" + "[0]" * MAX_DEPTH)
