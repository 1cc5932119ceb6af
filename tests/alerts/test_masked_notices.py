"""Those outside the desk get alerts as a masked briefing tells them."""

import json

import pytest

from tests.alerts.helpers import text_of
from tests.vulnerability.helpers import crowded, system, weakened, write

OUTSIDER = """
[[rules]]
name = "vulnerability-large-bank-listed"
recipients = "desk@example.org, minister@example.org"
"""


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("", {"desk@example.org"}),
        ('alert_names_to = ["Minister@*", "webhook"]', {"minister@example.org", "webhook"}),
    ],
)
def test_only_those_entitled_hear_of_single_banks(home, monitor, mail, hook, setting, named):
    (home / "monitor.toml").write_text(setting + OUTSIDER)
    sheets = weakened(crowded(system(banks=8, length=13, assets=1e8)), ["B04"], since="2013Q1")
    write(home, sheets.assign(name=sheets["name"] + " Mutual"))
    monitor("refresh")
    told = {m.delivered_to[0]: text_of(m) + text_of(m, "html") for m in mail.take()}
    told["webhook"] = json.dumps(hook.posts[0][-1])
    assert len(told) == 3
    for recipient, words in told.items():
        assert "A large bank entered the watch list" in words
        assert ("Mutual" in words) == ("B04" in words) == (recipient in named)
        assert ("It concerns 1 bank" in words) == (recipient not in named)
