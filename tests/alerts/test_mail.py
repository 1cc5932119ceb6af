"""What a message looks like when it arrives."""

import re
from datetime import date, timedelta
from html.parser import HTMLParser
from io import BytesIO

import pytest
from PIL import Image

from monitor.alerts import mail as letters
from monitor.alerts.listing import against_threshold
from monitor.analyses import registry
from monitor.analyses.contract import Unit
from monitor.core.clock import utc_now
from monitor.overview.messages import Overview
from monitor.store.published import Published
from tests.alerts.helpers import PARTS, RULE, text_of

AWKWARD_NAMES = [
    "Bank\r\nBcc: other@example.org\r\n\r\n.\r\nFIRING",
    '<script>alert(1)</script><a href="x">Trust</a> & Co',
    "=SUM(A1:A9) {value} {{ 7 * 7 }} %s",
    "=?utf-8?q?Bank=0D=0ABcc:_other@example.org?=",
    "三菱銀行\u2028Société Générale",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_message_has_all_that_a_supervisor_needs_in_text_and_html(desk, mail, real_charts):
    desk.configure('page_url = "https://risk.example.org"\n' + RULE)
    desk.arrive([0, 0.5, 2, 2.5], rows=[(PARTS, "total/7", "2000Q4", 0.25, "Alder Bank")])
    [message] = mail.take()
    page = Page(text_of(message, "html"))
    for said in (text_of(message), page.text):
        assert "It stood at 2.5 in 2000Q4." in said and "Alder Bank" in said
        assert "Level 250%, above the threshold of 100%" in said and "since 2000Q3" in said
    link = "https://risk.example.org/alerts?alert=1"
    assert link in text_of(message) and link in [found.get("href") for _, found in page.tags]
    [picture] = [part for part in message.walk() if part.get_content_type() == "image/png"]
    [source] = [found["src"] for tag, found in page.tags if tag == "img"]
    assert source == f"cid:{picture['Content-ID'].strip('<>')}"
    colours = {
        colour[:3] for _, colour in Image.open(BytesIO(picture.get_content())).getcolors(9999)
    }
    assert (0xD5, 0x5E, 0x00) in colours  # the alert's own periods are marked


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_name_stays_text_wherever_it_stands(desk, mail, name):
    desk.configure(RULE.replace("It stood", "{subject} in {dataset} stood"))
    for dataset, bank in (("book", "Bank"), (name, name)):
        rows = [(PARTS, f"{bank}/1", "2000Q2", 0.25, bank)]
        desk.arrive({bank: [0, 2]}, rows=rows, dataset=dataset)
    plain, awkward = mail.take()
    words = " ".join(name.split())
    assert awkward.keys() == plain.keys() and awkward.delivered_to == ["desk@example.org"]
    assert words.replace("=?", "= ?") in awkward["Subject"]
    assert f"    - {words}: 25.0%" in text_of(awkward)
    assert len(text_of(awkward).splitlines()) == len(text_of(plain).splitlines())
    pages = [Page(text_of(each, "html")) for each in (plain, awkward)]
    assert [tag for tag, _ in pages[0].tags] == [tag for tag, _ in pages[1].tags]
    assert f"{words} in {words} stood" in pages[1].text


def test_mail_opens_with_the_key_messages_for_those_who_hear_of_everything(desk, mail):
    desk.configure(RULE + 'recipients = "desk@example.org, narrow@example.org"')
    desk.arrive([0, 2], due=date(2019, 1, 1))
    general, narrow = mail.take()
    [first, *_] = Overview.of(Published.as_of(desk.database), desk.now.date()).key_messages()
    assert (
        text_of(general).startswith(str(first))
        and str(first) in Page(text_of(general, "html")).text
    )
    assert text_of(narrow).startswith("FIRING")
    assert "Describes the present, with no record yet" in text_of(narrow)


def test_the_alert_its_mail_and_the_briefing_name_the_same_banks_in_the_same_order(
    desk, mail, monitor, tmp_path
):
    desk.now = utc_now() - timedelta(minutes=1)
    banks = {"Alder": 0.2, "Birch": 0.5, "Cedar": 0.3}
    desk.arrive([0, 2], rows=[(PARTS, f"total/{n}", "2000Q2", x, n) for n, x in banks.items()])
    monitor("report", "-o", tmp_path / "briefing.html")
    briefing = Page((tmp_path / "briefing.html").read_text("utf-8")).text
    for said in (monitor("alerts", "show", 1).stdout, text_of(*mail.take()), briefing):
        assert re.findall("|".join(banks), said.partition("It stood at")[2])[:3] == [
            "Birch",
            "Cedar",
            "Alder",
        ]


def test_a_signal_that_is_zero_when_quiet_is_not_compared_with_its_threshold(desk, mail):
    desk.configure(RULE.replace("above = 1", "above = 0"))
    desk.arrive([0, 2, 2])
    said = text_of(*mail.take())
    assert "It has held since 2000Q2. Set off by a first load." in said and "threshold" not in said


def test_an_alert_that_has_ended_says_so_in_the_unit_in_which_it_fired(desk, mail):
    desk.arrive([2, 2])
    desk.arrive([2, 2, 0.25])
    said = text_of(mail.take()[-1])
    assert "[ended] Crowded lending" in said and "has held" not in said
    assert "With new data, it is over in 2000Q3: the level is 25%." in said


def test_a_share_is_compared_with_its_threshold_in_the_unit_of_its_headline():
    [share, *_] = (
        each.name for each in registry.indicators().values() if each.shown_as is Unit.PERCENT
    )
    assert (
        against_threshold(share, "level", 0.312, 0.25) == "Level 31.2%, above the threshold of 25%"
    )
    assert against_threshold(share, "change", 0.029, 0.01).endswith(
        "2.9 points, above the threshold of 1 point"
    )


def test_an_alert_goes_out_though_its_chart_cannot_be_drawn(desk, mail, monkeypatch):
    monkeypatch.setattr(letters, "_chart", lambda item: 1 / 0)
    desk.arrive([0, 2])
    html = text_of(*mail.take(), "html")
    assert "It stood at 2.0" in html and "<img" not in html


def test_simulated_data_is_called_simulated(desk, mail):
    desk.configure("simulated = true\n" + RULE)
    desk.arrive([2])
    [message] = mail.take()
    assert all(
        "simulated" in each
        for each in (message["Subject"], text_of(message), text_of(message, "html"))
    )


@pytest.mark.parametrize(
    ("value", "threshold", "words"),
    [
        (0.250004, 0.25, "Level 0.250004, above the threshold of 0.25"),
        (-0.123456, -0.05, "Level −0.123, below the threshold of −0.05"),
        (6234, 0, "Level 6,234, above the threshold of 0"),
    ],
)
def test_a_value_never_looks_equal_to_the_threshold_that_it_crossed(value, threshold, words):
    assert against_threshold("gone.since", "level", value, threshold) == words
