"""Formulas, names, entities and units, which several packages build on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.analyses.contract import Unit
from monitor.core.entities import Entities
from monitor.core.formulas import Formula
from monitor.core.names import name_key
from monitor.errors import InputError

AMOUNTS = pd.DataFrame({"a": [1.5, -2.0], "b c": [4.0, 0.25]})
FORMULAS = st.recursive(
    st.sampled_from(["a", "`b c`", "(a * 2.5)"]),
    lambda inner: st.builds("({} {} -{})".format, inner, st.sampled_from("+-*"), inner),
    max_leaves=6,
)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(FORMULAS)
def test_a_formula_gives_what_pandas_does(text):
    assert Formula(text).evaluate(AMOUNTS) == pytest.approx(AMOUNTS.eval(text).to_numpy())


def test_a_zero_divisor_gives_no_value_and_names_come_in_order():
    formula = Formula("1 / (`b c` / (a - 1.5)) + a * 0")
    assert formula.names == ("b c", "a")
    np.testing.assert_equal(formula.evaluate(AMOUNTS), [np.nan, -14.0])


@pytest.mark.parametrize(
    "text",
    ["", "a +", "open('x')", "a.b", "a ** 9", "a[0]", "'a'", "a if a else a", "a # b", "True"],
)
def test_anything_but_arithmetic_is_refused(text):
    with pytest.raises(ValueError, match="names, numbers"):
        Formula(text)


def test_spellings_of_one_name_share_a_key_and_codes_do_not():
    assert len({name_key(each) for each in ("Acme Inc", "ACME, Inc.", "Acme  inc.")}) == 1
    distinct = ("1-23", "12-3", "123", "0123", "BBB", "BBB+", "BBB-", "<1y", ">1y", "कम", "काम")
    assert len({name_key(each) for each in distinct}) == len(distinct)


def entities(*rows):
    return Entities(pd.DataFrame(rows, columns=["id", "name", "alias", "parent", "country"]))


def test_entities_are_found_under_any_unambiguous_name_and_grouped_under_their_top_parent():
    found = entities(
        ("1", "Top Group", "", "1", "FR"),
        ("2", "First Bank", "Old Savings", "Top Group", ""),
        ("3", "First Bank", "", "2", ""),
    )
    spellings = ["OLD SAVINGS.", "First Bank", "3", "Other"]
    assert found.canonical(spellings).tolist() == ["2", "First Bank", "3", "Other"]
    assert found.group(spellings).tolist() == ["1", "First Bank", "1", "Other"]
    assert (found.name("1"), found.name("9"), found.country("1")) == ("Top Group", "9", "FR")
    with pytest.raises(InputError, match="circle"):
        entities(("1", "", "", "2", ""), ("2", "", "", "1", ""))


def test_a_share_moves_in_points_and_nothing_is_minus_zero():
    assert (Unit.PERCENT.level(0.31), Unit.PERCENT.change(-0.123)) == ("31.0%", "−12.3 points")
    assert (Unit.POINTS.level(0.029), Unit.POINTS.level(-1e-9)) == ("+2.9 points", "0.0 points")
    assert (Unit.NUMBER.level(-0.001, 2), Unit.NUMBER.change(0.05, 2)) == ("0.00", "+0.05")
