import numpy as np
import pandas as pd
import pytest

from monitor.kinds import BALANCE_SHEET_AMOUNTS, COLUMNS, ITEMS, Kind
from monitor.store.observations import Observation, Tally
from monitor.store.packing import PACKINGS

FILINGS = PACKINGS[Kind.BALANCE_SHEETS]


def filings(**further):
    amounts = dict.fromkeys(BALANCE_SHEET_AMOUNTS, 1.5) | {"repos": np.nan}
    described = {"bank": ["01", "2", "3"], "period": "2020Q1", "name": "É", "source": "fdic"}
    return pd.DataFrame(described | amounts | further)


def round_trip(kind, frame):
    return PACKINGS[kind].unpack(list(PACKINGS[kind].pack(frame)))


def test_items_and_attributes_come_back_as_filed():
    frame = filings(
        uninsured_deposits=[1.0, np.nan, np.nan],
        available_for_sale_fair_value=[0.1, -2.0, np.nan],
        ships=[np.nan, 1 / 3, 1e22],
        state=["", "Île", "NY"],
    )
    pd.testing.assert_frame_equal(round_trip(Kind.BALANCE_SHEETS, frame), frame)


def test_a_filing_without_items_has_the_bytes_of_the_first_release():
    amounts = np.array([np.nan if name == "repos" else 1.5 for name in BALANCE_SHEET_AMOUNTS])
    released = Observation.of("01", "2020Q1", 1.5, "É", amounts.astype("<f8").tobytes() + b"fdic")
    assert next(FILINGS.pack(filings(deposits=np.nan, ships=np.nan, state=""))) == released
    pd.testing.assert_frame_equal(FILINGS.unpack([released]), filings()[:1])


def test_the_stored_order_of_items_is_fixed():
    filing = next(FILINGS.pack(filings(**{name: float(len(name)) for name in ITEMS[:23]})))
    lengths = [18, 17, 16, 14, 20, 10, 15, 16, 13, 14, 14, 18, 25, 17, 10, 14, 11, 19, 8, 21, 27]
    assert np.frombuffer(filing.detail[153:337]).tolist() == [*lengths, 23, 29]


def test_a_newly_supplied_item_is_no_revision():
    versions = filings(), filings(deposits=1.0, state="NY"), filings(deposits=2.0, state="NY")
    first, fuller, revised = (next(FILINGS.pack(each)) for each in versions)
    tally = Tally()
    assert FILINGS.news(fuller, first, tally) == fuller
    assert (tally.completed, tally.revised) == (1, 0)
    assert not list(FILINGS.differences(first, fuller))
    assert list(FILINGS.differences(fuller, revised)) == [("2020Q1", "deposits", 1.0, 2.0)]


def test_failures_and_entities_come_back():
    failures = pd.DataFrame({"bank": ["007"], "date": np.array(["2009-05-01"], "datetime64[s]")})
    pd.testing.assert_frame_equal(round_trip(Kind.FAILURES, failures), failures)
    rows = [("1", "", "b", "", ""), ("1", "三菱", "a", "2", "JP"), ("2", "", "", "", "")]
    entities = pd.DataFrame(rows, columns=list(COLUMNS[Kind.ENTITIES]))
    pd.testing.assert_frame_equal(round_trip(Kind.ENTITIES, entities[::-1]), entities)


@pytest.mark.parametrize("kind", Kind)
def test_no_observations_make_an_empty_frame_of_the_kinds_columns(kind):
    frame = PACKINGS[kind].unpack([])
    assert frame.empty and set(frame) == set(COLUMNS[kind])
