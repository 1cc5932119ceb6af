"""The quarter's briefing by mail."""

from datetime import datetime

from monitor.alerts.mail import Attachment, letter, one_line, queue_once, was_queued
from monitor.briefing.contents import Briefing, gather
from monitor.briefing.document import as_html, exhibits
from monitor.briefing.masking import Mask
from monitor.briefing.workbook import as_xlsx
from monitor.core import periods
from monitor.overview.markup import counted
from monitor.settings import Settings
from monitor.store.database import Database

WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def mail_briefing(
    database: Database, settings: Settings, now: datetime, quarter: str | None = None
) -> bool:
    """Put a quarter's briefing in the outbox, once. Returns whether this call did.

    One that is sent late names the `quarter` in which it was due, and so leaves the next its turn.
    """
    quarter = quarter or periods.containing(now.date(), 3)
    key = f"briefing-{quarter}"
    if not settings.briefing_to or was_queued(database, key):
        return False
    briefing = gather(database, settings, now)
    if settings.briefing_masks_names:
        briefing = Mask().over(briefing)
    charts = exhibits(briefing)
    attachments = [
        Attachment(f"{key}.html", "text/html", as_html(briefing, charts).encode()),
        Attachment(f"{key}.xlsx", WORKBOOK, as_xlsx(briefing, charts)),
    ]
    return queue_once(
        database,
        key=key,
        recipients=settings.briefing_to,
        title=f"Systemic risk briefing, {quarter}{' (simulated)' if briefing.is_simulated else ''}",
        content=letter(_cover_note(briefing), attachments=attachments),
        now=now,
    )


def _cover_note(briefing: Briefing) -> str:
    lines = [
        f"- {each.run.dataset}{' (overdue)' if each.run.is_overdue(briefing.day) else ''}: "
        f"{each.sentence}"
        for each in briefing.readings
    ]
    opening = f"The briefing as of {briefing.day} is attached, with a workbook of its numbers."
    simulated = " All of its data is simulated." if briefing.is_simulated else ""
    alerts = f"It lists {counted(len(briefing.alerts), 'open alert')}."
    return "\n".join([opening + simulated, "", *map(one_line, lines), "", alerts])
