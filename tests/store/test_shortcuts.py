"""The store's quick ways give what the plain ones would, on random histories."""

from dataclasses import fields
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.contract import VALUE_COLUMNS, Result
from monitor.kinds import BALANCE_SHEET_AMOUNTS, Kind
from monitor.store.inputs import StoredInputs
from monitor.store.observations import Scope
from monitor.store.published import Published
from monitor.store.publishing import as_values, publish
from monitor.store.runs import Purpose, RunSpec
from tests.core.helpers import NOW, state, year

pytestmark = pytest.mark.usefixtures("each_database")

NAMES = ["NA", "a", "B", "Ärger", '"quoted", too', "7"]


def random_filings(random):
    """Some banks file twice for a period, and the last of those counts."""
    keys = {"bank": random.choice(NAMES, 9), "period": random.choice(["2001Q1", "2001Q2"], 9)}
    amounts = dict.fromkeys(BALANCE_SHEET_AMOUNTS, 1.0) | {"total_assets": random.random(9)}
    return pd.DataFrame({**keys, "name": "", "source": "template", **amounts})


def test_digests_are_those_of_the_observations_in_any_order_of_loading(database):
    random, kind, loaded = np.random.default_rng(0), Kind.BALANCE_SHEETS, {}
    for known in random.permutation(range(2010, 2016)).tolist():
        loaded[known] = random_filings(random)
        state(database, kind, loaded[known], year(known))
    for known in range(2009, 2016):
        scope = Scope(dataset="d", kinds=(kind,), known_at=year(known), last_load_id=len(loaded))
        inputs = StoredInputs(database, scope)
        rows = inputs.observations(kind)
        stated = (loaded[earlier] for earlier in range(2010, known + 1))
        expected = {
            (f.bank, f.period): f.total_assets for rows in stated for f in rows.itertuples()
        }
        assert {row.key: row.value for row in rows} == expected
        listed = inputs.digests(kind).to_numpy().tolist()
        assert listed == [[row.subject, row.period, row.digest] for row in rows]
        assert inputs.digest() == sha256(repr([row.digest for row in rows]).encode()).hexdigest()


def test_each_run_reads_back_as_published_whichever_years_it_changed(database):
    random, published = np.random.default_rng(0), {}
    periods = ["2000Q4", "2001Q1", "2001Q2", "2002-03-01", "2003"]
    values = pd.DataFrame({"indicator": "loans.x", "subject": "", "period": periods})
    values = values.assign(value=0.0, label="")[list(VALUE_COLUMNS)]
    spec = dict.fromkeys((field.name for field in fields(RunSpec)), "") | {
        "analysis": "loans",
        "purpose": Purpose.INDICATORS,
        "known_at": NOW,
        "last_load_id": 0,
        "settings": {},
        "calibration_id": None,
    }
    for _ in range(25):
        values.loc[random.integers(5), "value"] = random.choice([0, 1, np.nan])
        values.loc[random.integers(5), "label"] = random.choice(["", "a"])
        kept = values[random.random(5) < 0.8]
        result = Result(values=kept, data_through=None, overdue_after=None)
        with database.writing() as connection:
            run = publish(connection, RunSpec(**spec), result, "", NOW)
        published[run] = sorted(as_values(result, ""))
    for run, expected in published.items():
        assert Published(database, [run]).rows() == expected
