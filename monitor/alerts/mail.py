"""Mail without its envelope: a notice laid out in text and HTML, or any other message."""

import re
from collections.abc import Iterator, Mapping, Sequence
from email import policy
from email.message import EmailMessage
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from monitor.alerts.notices import Notice, NoticeAlert, circumstances
from monitor.alerts.rules import scale_of
from monitor.core.jobs import log

POLICY = policy.SMTP.clone(cte_type="7bit")  # what every mail server takes
_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")

MOST_IN_FULL = 3  # of one rule on one dataset
MOST_IN_A_LIST = 10  # that take a line each; the others are counted
CHART_WIDTH, CHART_HEIGHT = 540, 120
HEADINGS = {"fired": "Firing", "passed": "Came and went", "ended": "Ended"}


class Attachment(NamedTuple):
    name: str
    media_type: str  # such as text/html
    content: bytes


def one_line(text: object) -> str:
    """Users' text without line breaks, control codes or changes of writing direction."""
    return _BREAKS.sub(" ", str(text)).strip()


def letter(
    text: str,
    html: str | None = None,
    pictures: Mapping[str, bytes] | None = None,
    attachments: Sequence[Attachment] = (),
) -> bytes:
    """MIME with no sender, recipient or subject. The HTML shows a PNG as `cid:<its key>`."""
    message = EmailMessage(POLICY)
    message.set_content(text)
    if html is not None:
        message.add_alternative(html, subtype="html")
        page = list(message.iter_parts())[-1]
        for key, png in (pictures or {}).items():
            page.add_related(png, "image", "png", cid=f"<{key}>", disposition="inline")
    for name, media_type, content in attachments:
        message.add_attachment(content, *media_type.split("/"), filename=name)
    return message.as_bytes()


class RuleSection(NamedTuple):
    """One rule's alerts in a message: some in full, some a line each, and the rest counted."""

    in_full: list[NoticeAlert]
    listed: list[NoticeAlert]
    more: int


def as_letter(notice: Notice) -> bytes:
    charts = dict(_charts(notice))
    facts = {"notice": notice, "sections": _sections(notice), "charts": charts}
    text, html = (
        _templates().get_template(f"notice.{suffix}").render(facts) for suffix in ("txt", "html")
    )
    return letter(text, html, charts)


def _sections(notice: Notice) -> dict[str, list[RuleSection]]:
    sections: dict[str, list[RuleSection]] = {}
    for (news, _, _), of_group in groupby(notice.alerts, attrgetter("group")):
        items = list(of_group)
        full = 0 if items[0].is_own_check else MOST_IN_FULL
        end = full + MOST_IN_A_LIST
        group = RuleSection(items[:full], items[full:end], len(items[end:]))
        sections.setdefault(HEADINGS[news], []).append(group)
    return sections


def _charts(notice: Notice) -> Iterator[tuple[str, bytes]]:
    """Each alert's chart as a PNG. An alert goes out without one rather than not at all."""
    for item in notice.alerts:
        if len(item.history) > 1:
            try:
                yield f"chart-{item.id}@monitor", _chart(item)
            except Exception as error:
                log.warning("The chart of alert %d could not be drawn: %s", item.id, error)


def _chart(item: NoticeAlert) -> bytes:
    from monitor.charts.alerts import beyond_threshold
    from monitor.charts.figure import as_png

    span = item.first_period, item.period
    factor, _ = scale_of(item.indicator, item.measure)
    figure = beyond_threshold(item.history, item.threshold, span, item.unit, CHART_HEIGHT, factor)
    return as_png(figure.chart, CHART_WIDTH)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("monitor.alerts"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        finalize=one_line,  # so that no name can start a line of its own
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["circumstances"] = circumstances
    return environment
