import csv
import io
import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import sqlalchemy as sa

from monitor.kinds import Kind
from monitor.store import loads
from monitor.store.inputs import StoredInputs
from monitor.store.loads import SourceFile
from monitor.store.observations import Scope
from monitor.store.recording import record
from monitor.store.schema import metadata
from monitor.store.statements import Statements
from monitor.store.updates import NewFile, NewLoad, compare

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def year(number):
    return datetime(number, 1, 1, tzinfo=UTC)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def state(database, kind, frame, known_at=NOW):
    dataset = "" if kind is Kind.SERIES else "d"
    source = SourceFile(path="file.csv", sha256="", stamp="", options="{}")
    file = NewFile(kind=kind, source=source, frame=frame, known_at=known_at)
    load = NewLoad(kind=kind, dataset=dataset, known_at=known_at, files=[file])
    with database.writing() as connection:
        return record(connection, compare(Statements(connection, kind, dataset), load), NOW).tally


def stored(database, kind, known_at=NOW, series=("A", "B"), dataset="d"):
    with database.reading() as connection:
        last = loads.last_load_id(connection)
    scope = Scope(
        dataset=dataset, kinds=(kind,), series=series, known_at=known_at, last_load_id=last
    )
    return StoredInputs(database, scope).frame(kind)


def count(database, table):
    with database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(metadata.tables[table]))


def exported(monitor, *arguments):
    rows = csv.DictReader(io.StringIO(monitor("export", *arguments).stdout))
    return {(r["indicator"], r["dataset"], r["subject"], r["period"]): r for r in rows}


def listed(monitor, *arguments, **expected):
    return json.loads(monitor(*arguments, "--format", "json", **expected).stdout)


def loan_book(years, seed=0, lenders=8, borrowers=40):
    frames = []
    for period in years:
        random = np.random.default_rng([seed, period])
        lender, borrower = np.nonzero(random.random((lenders, borrowers)) < 0.4)
        columns = {
            "period": period,
            "lender": [f"Bank {each}" for each in lender],
            "borrower": [f"Firm {each}" for each in borrower],
            "amount": random.integers(1, 1000, len(lender)),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def write_book(home, frame, name="loans.csv"):
    return write(home / "inbox" / "loans" / "d" / name, frame.to_csv(index=False))
