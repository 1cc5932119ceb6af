"""The default rules' record on public data: the table in docs/alerts.md, and records.toml.

    python benchmarks/alerts.py ../shared/data HOMES

HOMES is a folder for the two databases. A second run computes only what has changed. Each rule
ships with its record on the dataset that has the most events, however well it did there.
"""

import json
import sys
from pathlib import Path

from monitor.alerts.rules import rulebook
from monitor.backtest.records import RuleRecord, by_dataset, in_words, total
from monitor.backtest.running import Backtest
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport
from monitor.refresh import Refresher
from monitor.settings import load_settings
from monitor.store.database import open_database

SHIPPED = Path(__file__).parents[1] / "monitor/alerts/records.toml"
INBOXES = {"inbox": "inbox", "long-history": "long-history/inbox"}
DESCRIPTIONS = {
    ("loans", "fossil-finance"): "banks' fossil-fuel finance",
    ("loans", "sovereign"): "lending to governments",
    ("markets", "sp500"): "S&P 500 stocks",
    ("markets", "us-industries"): "US industries' returns",
    ("sentiment", "us"): "the US survey",
    ("sentiment", "euro-area"): "the euro-area survey",
    ("sentiment", "japan"): "Japan's survey",
}
COLUMNS = ("hits", "by chance", "p", "verdict", "late", "false alarms", "episodes a year")


def backtest(inbox: Path, home: Path) -> list[RuleRecord]:
    settings, report = load_settings(home), JobReport()
    with open_database(settings) as database:
        refresher = Refresher(database, settings)
        report.problems += refresher.refresh([refresher.inbox(inbox)]).problems
        book = rulebook(settings)
        test = Backtest(database=database, settings=settings, book=book, now=utc_now())
        records = test.run(list(book.rules.values()), "*", report)
    if report.problems:
        sys.exit("\n".join(report.problems))
    return records


def as_toml(records: list[RuleRecord]) -> str:
    lines = ["# The default rules' records on public data. benchmarks/alerts.py writes this file."]
    for rule in dict.fromkeys(record.rule for record in records):
        own = (record for record in records if record.rule == rule)
        best = max(own, key=lambda record: (len(record.score.results), record.score.years))
        assert best.summary is not None
        described = DESCRIPTIONS.get((best.analysis, best.dataset), "US banks' filings")
        fields = best.summary.model_dump() | {
            "data": best.summary.data.replace(best.dataset, described, 1),
            "by_chance": round(best.summary.by_chance, 2),
            "p_value": round(best.summary.p_value, 4),
        }
        lines += ["", f"[{rule}]", *(f"{key} = {json.dumps(each)}" for key, each in fields.items())]
    return "\n".join([*lines, ""])


def print_table(lines: list[dict[str, str]]) -> None:
    rows = [[name.capitalize() for name in lines[0]], ["---"] * len(lines[0])]
    for cells in [*rows, *(line.values() for line in lines)]:
        print(f"| {' | '.join(cells)} |")
    print()


def main(data: Path, homes: Path) -> None:
    records = [
        record for name, inbox in INBOXES.items() for record in backtest(data / inbox, homes / name)
    ]
    order = list(rulebook(load_settings(homes / "inbox")).rules)
    records.sort(key=lambda record: order.index(record.rule))
    SHIPPED.write_text(as_toml(records), encoding="utf-8")
    print_table(
        [
            {"rule": f"`{each.rule}`", "dataset": each.dataset}
            | {name: in_words(each.score)[name] for name in COLUMNS}
            for each in records
        ]
    )
    print_table(by_dataset(records))
    print(total(records))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
