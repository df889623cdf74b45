import pytest
from hypothesis import given, strategies as st

from pipeline.errors import UserError
from pipeline.utils.patterns import PathPattern


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("{a}/{b}/*.jpg", "Audi/SUV/1.JPG", {"a": "Audi", "b": "SUV"}),
        ("{a}/{b}/*.jpg", "Audi/SUV/old/1.jpg", None),
        ("{a}/{b}/*.jpg", "Audi/SUV/1.jpg.txt", None),
        ("**/{a}_{b}.wav", "1_x.wav", {"a": "1", "b": "x"}),
        ("**/{a}_{b}.wav", "deep/er/1_x.wav", {"a": "1", "b": "x"}),
        ("{script}-{writer}/*/*.gif", "楷-柳公权/永/1.gif", {"script": "楷", "writer": "柳公权"}),
        (".\\{a}\\?.png", "x/1.png", {"a": "x"}),
        ("{a}/{a}_*", "x/y_1", None),
        ("[1] (c+) {{{a}}}", "[1] (c+) {x}", {"a": "x"}),
        ("{a}/*", "Citroe\u0308n/1", {"a": "Citroën"}),
    ],
)
def test_examples(pattern, path, expected):
    assert PathPattern(pattern).match(path) == expected


def test_a_path_that_fits_in_two_ways_is_noticed():
    pattern = PathPattern("{brand}-{type}/*")
    assert pattern.match("Alfa-Romeo-SUV/1") == {"brand": "Alfa", "type": "Romeo-SUV"}
    assert pattern.is_ambiguous("Alfa-Romeo-SUV/1")
    assert not pattern.is_ambiguous("Audi-SUV/1")


VALUES = st.text("ab01 $.*+?()[]{}楷'", min_size=1, max_size=6)


@given(
    st.lists(st.tuples(VALUES, st.sampled_from(["/", "_", "-", "__x/"])), min_size=1, max_size=4)
)
def test_values_put_into_a_pattern_come_out_again(parts):
    pattern = PathPattern(
        "".join(f"{{p{i}}}{separator}" for i, (_, separator) in enumerate(parts)) + "f*.png"
    )
    path = "".join(value + separator for value, separator in parts) + "file.png"
    assert pattern.match(path) == {f"p{i}": value for i, (value, _) in enumerate(parts)}
    assert not pattern.is_ambiguous(path)


@given(st.text("{}*?/\\.ab1 ([", max_size=10), st.booleans())
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_any_text_is_a_pattern_or_a_clear_error(text, regex):
    try:
        PathPattern(text, regex=regex)
    except UserError as error:
        assert repr(text) in str(error)
        assert regex or {"{", "}"} & set(text)


@given(st.text("ab1 .([+$^|", min_size=1, max_size=10).filter(lambda text: text != "."))
def test_text_without_wildcards_matches_itself_and_nothing_else(text):
    pattern = PathPattern(text)
    assert pattern.match(text) == {}
    assert pattern.match(text + "x") is None
    assert pattern.match("x" + text[1:]) is None
