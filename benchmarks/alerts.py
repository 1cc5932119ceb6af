"""Score the default rules on public data, print every record and write records.toml.

    python benchmarks/alerts.py ../shared/data HOMES

HOMES is a folder for the databases. A second run computes only what has changed. Each rule
ships with its record on the dataset that has the most events, however well it did there.
docs/backtests.md quotes the totals. The datasets are:

- fossil-finance, sovereign: banks' fossil-fuel finance, 2016 to 2022; lending to governments,
  1990 to 2024.
- sp500, us-industries: 254 members of the S&P 500, 2002 to 2016; 30 US industries, 1926 to 2026.
- us, euro-area, japan: the three lending surveys.
- all countries: the BIS's credit and house prices in 43 countries, to 2025.
- us: FR Y-9C filings of 2006Q1, and of every other quarter from 2018.
- us-banks, fdic: FDIC filings of banks above $1 billion, 2002 to 2013; of all large banks and half
  of the rest, 1995 to 2025.
"""

import json
import sys
from itertools import chain
from pathlib import Path
from textwrap import fill

from monitor.alerts.rules import indicator_of, rulebook
from monitor.backtest.pooling import read_crises
from monitor.backtest.records import RuleRecord, by_dataset, in_words, total
from monitor.backtest.running import Backtest
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport
from monitor.refresh import Refresher
from monitor.settings import load_settings
from monitor.store.backtests import POOLED
from monitor.store.database import open_database

SHIPPED = Path(__file__).parents[1] / "monitor/alerts/records.toml"
INBOXES = {"inbox": "inbox", "long-history": "long-history/inbox", "credit": "credit-cycle/inbox"}
DESCRIPTIONS = {
    ("loans", "fossil-finance"): "banks' fossil-fuel finance",
    ("loans", "sovereign"): "lending to governments",
    ("markets", "sp500"): "S&P 500 stocks",
    ("markets", "us-industries"): "US industries' returns",
    ("sentiment", "us"): "the US survey",
    ("sentiment", "euro-area"): "the euro-area survey",
    ("sentiment", "japan"): "Japan's survey",
}


def backtest(inbox: Path, home: Path) -> list[RuleRecord]:
    settings, report = load_settings(home), JobReport()
    with open_database(settings) as database:
        refresher = Refresher(database, settings)
        report.problems += refresher.refresh([refresher.inbox(inbox)]).problems
        book = rulebook(settings)
        listed = inbox.with_name("crises.csv")
        crises = read_crises(listed) if listed.exists() else []
        test = Backtest(
            database=database, settings=settings, book=book, now=utc_now(), crises=crises
        )
        # That a bank has failed is a fact, and needs no record.
        rules = [rule for rule in book.rules.values() if not indicator_of(rule.indicator).is_event]
        records = test.run(rules, POOLED if crises else "*", report)
    if report.problems:
        sys.exit("\n".join(report.problems))
    return records


def with_most_events(records: list[RuleRecord]) -> list[RuleRecord]:
    """One record for each rule."""
    by_events = sorted(records, key=lambda record: (len(record.score.results), record.score.years))
    best = {record.rule: record for record in by_events}
    return [record for record in records if record is best[record.rule]]


def as_toml(records: list[RuleRecord]) -> str:
    lines = ["# The default rules' records on public data. benchmarks/alerts.py writes this file."]
    for record in records:
        assert record.summary is not None
        described = DESCRIPTIONS.get((record.analysis, record.dataset), "US banks' filings")
        fields = record.summary.model_dump() | {
            "data": record.summary.data.replace(record.dataset, described, 1),
            "by_chance": round(record.summary.by_chance, 2),
            "p_value": round(record.summary.p_value, 4),
        }
        lines += ["", f"[{record.rule}]"]
        lines += [f"{key} = {json.dumps(each)}" for key, each in fields.items()]
    return "\n".join([*lines, ""])


def as_row(record: RuleRecord, is_shipped: bool) -> dict[str, str]:
    score, words = record.score, in_words(record.score)
    return {
        "rule": f"`{record.rule}`",
        "dataset": f"**{record.dataset}**" if is_shipped else record.dataset,
        "hits": f"{score.count('hit')} of {len(score.results)}",
        "by chance": f"{score.hits_by_chance:.1f}",
        "p": words["p"],
        "verdict": words["verdict"],
        "false alarms": f"{score.false_alarms} of {score.decided}",
        "alerts a year": words["alerts a year"],
    }


def as_table(lines: list[dict[str, str]]) -> str:
    header = [name if name == "p" else name.capitalize() for name in lines[0]]
    rows = [header, ["---"] * len(header), *(line.values() for line in lines)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def main(data: Path, homes: Path) -> None:
    by_inbox = {name: backtest(data / inbox, homes / name) for name, inbox in INBOXES.items()}
    order = list(rulebook(load_settings(homes / "inbox")).rules)
    records = sorted(chain(*by_inbox.values()), key=lambda record: order.index(record.rule))
    shipped = with_most_events(records)
    SHIPPED.write_text(as_toml(shipped), encoding="utf-8")
    columns = "analysis", "dataset", "covered", "a year"
    parts = [
        fill(total(records), 100),
        as_table([as_row(each, each in shipped) for each in records]),
        "How often all of a dataset's rules together raised an alert:",
        as_table([{name: line[name] for name in columns} for line in by_dataset(records)]),
    ]
    print(*parts, sep="\n\n", end="\n\n")
    for name, own in (by_inbox | {"shipped": shipped}).items():
        print(f"{name}: {total(own)}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
