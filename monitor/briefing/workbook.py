"""The briefing's numbers as an Excel workbook, at full precision."""

from collections.abc import Sequence

from monitor.briefing.contents import Briefing, data_dates
from monitor.briefing.document import Exhibit
from monitor.core.exporting import ExportTable, as_workbook
from monitor.overview import changes
from monitor.overview.board import histories


def as_xlsx(briefing: Briefing, exhibits: Sequence[Exhibit]) -> bytes:
    charts = {f"Chart {number}": each for number, each in enumerate(exhibits, start=1)}
    sheets = {
        "About": _about(briefing, charts),
        "Readings": _readings(briefing),
        "Histories": histories(briefing.readings),
        "Alerts": _alerts(briefing),
        "Changes": changes.bridge_sheet(briefing.explanations),
        "Movers": changes.mover_sheet(briefing.explanations),
        "Restated": changes.restated_sheet(briefing.explanations),
        "Settings": changes.settings_sheet(briefing.explanations),
        "Drivers": _drivers(briefing),
        "Data dates": data_dates(briefing.published, briefing.day),
    }
    return as_workbook(
        sheets | {name: ExportTable.of_frame(e.figure.data) for name, e in charts.items()}
    )


def _about(briefing: Briefing, charts: dict[str, Exhibit]) -> ExportTable:
    rows = [
        ("As of", str(briefing.day)),
        ("Changes since", str(briefing.since)),
        ("Data", "All of it is simulated" if briefing.is_simulated else "As loaded"),
        ("Names of banks and borrowers", "Masked" if briefing.is_masked else "Shown"),
        *((name, f"{each.figure.title} ({each.run.dataset})") for name, each in charts.items()),
    ]
    return ExportTable(("Systemic risk briefing", ""), rows)


def _readings(briefing: Briefing) -> ExportTable:
    columns = ("headline", "dataset", "period", "value", "direction", "percentile", "reading")
    rows = [
        (
            each.headline.title,
            each.run.dataset,
            each.latest.period,
            each.latest.value,
            each.direction,
            each.percentile,
            each.sentence,
            each.run.id,
        )
        for each in briefing.readings
    ]
    return ExportTable((*columns, "run"), rows)


def _alerts(briefing: Briefing) -> ExportTable:
    fields = ("severity", "title", "dataset", "subject", "first_period", "period", "value")
    fields_shown = (*fields, "threshold", "cause", "reading")
    rows = [
        (*(getattr(each, name) for name in fields_shown), "; ".join(p.name for p in each.behind))
        for each in briefing.alerts
    ]
    return ExportTable([name.replace("_", " ") for name in (*fields_shown, "behind")], rows)


def _drivers(briefing: Briefing) -> ExportTable:
    rows = [
        (each.reading.headline.title, each.reading.run.dataset, each.reading.latest.period, *part)
        for each in briefing.drivers
        for part in each.parts
    ]
    return ExportTable(
        ("headline", "dataset", "period", "indicator", "part", "name", "value"), rows
    )
