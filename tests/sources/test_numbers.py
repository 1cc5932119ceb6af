import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.kinds import Kind
from monitor.sources.reading import read


def series(cells, separator=";"):
    lines = [("series", "period", "value")]
    lines += [("X", str(1900 + at), f'"{cell}"') for at, cell in enumerate(cells)]
    return "".join(separator.join(line) + "\n" for line in lines)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1 234,5", "1\u202f000"], [1234.5, 1000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["0,595", "1,234"], [0.595, 1.234]),
        (["21,480", "21,620"], [21.48, 21.62]),
        (["−1.5", "(2.5)", "+3", ".5"], [-1.5, -2.5, 3, 0.5]),
        (["1.5E+03", "2e-1"], [1500, 0.2]),
        (["1,5E+03"], [1500]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["15.1-"], [-15.1]),
        (["１２．５"], [12.5]),
        ([".", "", "NA", "#N/A", "NaN", "-", " 7 "], [7]),
    ],
)
def test_numbers_are_read_as_written(load, cells, values):
    assert load(series(cells), Kind.SERIES).frame["value"].tolist() == values


def test_between_commas_the_decimal_mark_is_a_point(load):
    assert load(series(["21.480"], ","), Kind.SERIES).frame["value"].tolist() == [21.48]
    assert load(series(["1,500", "950"], ","), Kind.SERIES).frame["value"].tolist() == [1500, 950]


@pytest.mark.parametrize(
    ("cells", "separator", "point", "comma"),
    [
        (["1.234"], ";", 1.234, 1234),
        (["1,234"], "\t", 1234, 1.234),
        (["1.500", "950"], ",", 1.5, 1500),
    ],
)
def test_an_ambiguous_number_needs_the_option(load, refusal, cells, separator, point, comma):
    text = series(cells, separator)
    message = refusal(text, Kind.SERIES)
    assert f"row 2, column 'value': '{cells[0]}'" in message
    assert "--decimal" in message
    assert load(text, Kind.SERIES, decimal="point").frame["value"][0] == point
    assert load(text, Kind.SERIES, decimal="comma").frame["value"][0] == comma


def test_one_column_settles_the_mark_for_another(load):
    frame = load("date;A;B\n2020;1.234;0,5\n", Kind.SERIES).frame
    assert frame["value"].tolist() == [1234, 0.5]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1,5", "does not fit the decimal point"),
        ("12 kg", "remove the unit"),
        ("12%", "remove the unit"),
        ("about 12", "is not a number"),
        ("#DIV/0!", "is not a number"),
        ("inf", "is not a number"),
        ("1e999", "too large"),
        ("1 2", "is not a number"),
        ("1$2", "is not a number"),
        ("€2.5", "another currency"),
    ],
)
def test_an_unreadable_number_is_named_by_row(refusal, cell, cause):
    message = refusal(series(["$1.5", "2.25", cell]), Kind.SERIES)
    assert f"row 4, column 'value': {cell!r}" in message
    assert cause in message


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5),
    marks=st.sampled_from([(".", ","), (",", "."), (",", " "), (".", "'"), (",", ""), (".", "")]),
    separator=st.sampled_from(",;\t|"),
)
def test_formatted_numbers_come_back(tmp_path_factory, cents, marks, separator):
    style = str.maketrans(dict(zip(".,", marks, strict=True)))
    path = tmp_path_factory.getbasetemp() / "formatted.csv"
    path.write_text(series([f"{n / 100:,.2f}".translate(style) for n in cents], separator))
    assert read(path, Kind.SERIES).frame["value"].tolist() == [n / 100 for n in cents]


@pytest.mark.parametrize(
    ("later", "values"),
    [("2022,3.5", [3.5]), ("2022,NA", []), ('2022,"1,234.5"', [1234.5]), ("Source: us", [])],
)
def test_plain_numbers_may_be_followed_by_any_others(load, later, values):
    frame = load(f"date,X\n2020,1.25\n2021,1.500\n{later}\n", Kind.SERIES).frame
    assert frame["value"].tolist() == [1.25, 1.5, *values]


@pytest.mark.parametrize("cell", ["inf", "x1", "-5"])
def test_a_fault_among_plain_numbers_is_named_by_row(refusal, cell):
    text = f"period,lender,borrower,amount\n2020,A,F,1.25\n\n2020,A,G,{cell}\n"
    assert f"row 4, column 'amount': {cell!r} is" in refusal(text, Kind.LOANS)
