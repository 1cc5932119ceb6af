"""The briefing's numbers as an Excel workbook, at full precision."""

from collections.abc import Collection

from monitor.briefing.contents import Briefing, Exhibit
from monitor.briefing.outline import TITLE, numbered
from monitor.core.exporting import ExportTable, as_workbook
from monitor.overview import changes
from monitor.overview.board import data_dates, histories
from monitor.overview.messages import word_for


def as_xlsx(briefing: Briefing, sections: Collection[str]) -> bytes:
    """A section that is left out of the briefing has no sheet either."""
    charts = {
        f"Chart {number}": each
        for number, each in numbered(briefing.exhibits)
        if ("specialists" if each.specialist else "charts") in sections
    }
    explanations = briefing.explanations
    by_section = {
        "readings": {
            "Readings": _readings(briefing),
            "Histories": histories(briefing.overview.readings),
        },
        "watch-list": {"Watch list": _watch_lists(briefing)} if briefing.watch_lists else {},
        "alerts": {"Alerts": _alerts(briefing)},
        "changes": {
            "Changes": changes.bridge_sheet(explanations),
            "Movers": changes.mover_sheet(explanations),
            "Restated": changes.restated_sheet(explanations),
            "Settings": changes.settings_sheet(explanations),
        },
        "names": {"Drivers": _names(briefing)},
        "data": {"Data dates": data_dates(briefing.published, briefing.day)},
    }
    sheets = {"About": _about(briefing, charts)}
    for section, own in by_section.items():
        sheets |= own if section in sections else {}
    return as_workbook(
        sheets | {name: ExportTable.of_frame(each.figure.data) for name, each in charts.items()}
    )


def _about(briefing: Briefing, charts: dict[str, Exhibit]) -> ExportTable:
    rows = [
        ("As of", str(briefing.day)),
        ("Changes since", str(briefing.baseline.day)),
        ("Data", "All of it is simulated" if briefing.is_simulated else "As loaded"),
        ("Names of banks and borrowers", "Masked" if briefing.is_masked else "Shown"),
        *([("Entered later", briefing.entered_later)] if briefing.entered_later else []),
        *(("Key message", str(message)) for message in briefing.messages),
        *((name, f"{each.figure.title} ({each.run.dataset})") for name, each in charts.items()),
    ]
    return ExportTable((TITLE, ""), rows)


def _readings(briefing: Briefing) -> ExportTable:
    columns = ("headline", "dataset", "period", "value", "direction", "percentile", "reading")
    rows = [
        (
            *(each.headline.title, each.run.dataset, each.latest.period, each.latest.value),
            *(each.direction, each.percentile, each.sentence, each.run.id, each.change),
            None if each.worry is None else word_for(each.worry),
            briefing.overview.state_of(each),
        )
        for each in briefing.overview.readings
    ]
    return ExportTable((*columns, "run", "change", "worry", "data"), rows)


def _watch_lists(briefing: Briefing) -> ExportTable:
    tables = [
        ExportTable.of_frame(banks.assign(dataset=run.dataset, period=run.data_through))
        for run, banks in briefing.watch_lists
    ]
    return ExportTable(tables[0].columns, [row for table in tables for row in table.rows])


def _alerts(briefing: Briefing) -> ExportTable:
    fields = ("severity", "title", "dataset", "subject", "first_period", "period", "value")
    shown = (*fields, "threshold", "cause", "reading", "kind", "record")
    rows = [
        (
            *(getattr(alert.episode, name) for name in shown),
            "; ".join(part.name for part in alert.episode.behind),
        )
        for alert in briefing.alerts
    ]
    return ExportTable([name.replace("_", " ") for name in (*shown, "behind")], rows)


def _names(briefing: Briefing) -> ExportTable:
    rows = [
        (reading.headline.title, reading.run.dataset, reading.latest.period, *part)
        for reading, parts in briefing.name_lists
        for part in parts
    ]
    return ExportTable(
        ("headline", "dataset", "period", "indicator", "part", "name", "value"), rows
    )
