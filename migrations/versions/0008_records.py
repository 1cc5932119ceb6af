"""Notes and problems become records, and rules' thresholds are stored for the headlines' colours.

What earlier versions read out of the words is read once more here, so that no caveat is lost.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

UNUSABLE = re.compile(r"left out ([\d,]+) of [\d,]+ filings")
NOT_COVERED = re.compile(
    r"[\w -]+ covers [\d,]+ of the [\d,]+ banks|\S+ is (incomplete and is left out|left out as inc)"
)
FAILED_RUN = re.compile(r"(loans|markets|sentiment|herding|vulnerability) .")


def upgrade() -> None:
    op.create_table(
        "rule_thresholds",
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("dataset", sa.Text, nullable=False),
        sa.Column("above", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("rule", name="pk_rule_thresholds"),
    )
    paths = defaultdict(list)
    for load_id, path in op.get_bind().execute(sa.text("SELECT load_id, path FROM files")):
        paths[load_id].append(path)
    _rewrite("loads", "notes", lambda load_id, words: _note_of_load(words, paths[load_id]))
    _rewrite("runs", "notes", lambda _, words: _note_of_run(words))
    _rewrite("job_attempts", "problems", lambda _, words: _problem(words))


def _rewrite(name: str, column: str, record_of: Callable[[int, str], Any]) -> None:
    table, connection = sa.table(name, sa.column("id"), sa.column(column, sa.JSON)), op.get_bind()
    for row_id, texts in connection.execute(sa.select(table)).all():
        if (records := [record_of(row_id, words) for words in texts]) != texts:
            connection.execute(table.update().where(table.c.id == row_id).values({column: records}))


def _note_of_load(words: str, paths: list[str]) -> Any:
    named = [path for path in paths if words.startswith(f"{PurePath(path).name}: ")]
    if not named or not (counts := UNUSABLE.search(words)):
        return words
    figures = {"unusable": int(counts[1].replace(",", ""))}
    return {"words": words, "topic": "unusable filings", "place": named[0], "figures": figures}


def _note_of_run(words: str) -> Any:
    return {"words": words, "topic": "not covered"} if NOT_COVERED.match(words) else words


def _problem(words: str) -> Any:
    place = words.partition(": ")[0]
    topic = "failed run" if FAILED_RUN.match(place) else "other"
    return {"words": words, "topic": topic, "place": place, "banks": None}
