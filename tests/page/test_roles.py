"""Each role does what it may and nothing else: by settings, in the actions, and in a browser."""

import csv
import re
from dataclasses import replace
from hashlib import sha256
from types import SimpleNamespace

import pytest

from monitor.alerts.listing import remark
from monitor.briefing import editions
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport
from monitor.core.users import Role, User
from monitor.errors import MonitorError
from monitor.ingest.decisions import Decisions
from monitor.page.access import user_of
from monitor.settings.service import PageSettings
from monitor.store.backup import back_up_as
from tests.alerts.helpers import free_port
from tests.briefing.conftest import book
from tests.briefing.helpers import RULE, secret_book
from tests.core.helpers import listed, write, write_book
from tests.core.test_backup import every_row
from tests.page.browsing import Reader, run_monitor, served
from tests.page.provider import CLIENT, SECRET
from tests.page.test_sign_in import provider, sign_in

__all__ = ["book", "provider"]

READER, ANALYST, APPROVER, OPERATOR = Role
CLOSED = "Your role does not open this view."
PROXY = {"page_trusted_proxy": True, "page_user_header": "X-User"}
LISTS = {"analysts": ["*@bank.example"], "readers": ["Rita@bank.example"], "operators": ["otto"]}


@pytest.mark.parametrize(
    ("settings", "name", "roles"),
    [
        ({}, "", None),
        ({"page_trusted_proxy": True}, "", {READER}),
        ({"page_trusted_proxy": True, "page_proxy_role": "operator"}, "", {READER, OPERATOR}),
        (PROXY | {"page_proxy_role": "analyst"}, "stranger@other.example", {READER}),
        (PROXY | {"roles": LISTS}, "OTTO", {READER, OPERATOR}),
        (PROXY | {"roles": LISTS}, "rita@bank.example", {READER}),
        (PROXY | {"roles": LISTS}, "ann@bank.example", {READER, ANALYST, APPROVER}),
        (PROXY | {"roles": LISTS | {"approvers": ["bo"]}}, "ann@bank.example", {READER, ANALYST}),
        (PROXY | {"roles": LISTS | {"approvers": ["bo"]}}, "bo", {READER, ANALYST, APPROVER}),
    ],
)
def test_settings_give_the_roles(settings, name, roles):
    assert user_of(PageSettings(**settings), {"email": name}, utc_now()).roles == roles


def test_every_action_refuses_a_user_without_its_role_and_changes_nothing(
    book, home, database, settings, monitor
):
    def decisions(user):
        return Decisions(
            database=database, settings=settings, report=JobReport(), now=now, user=user
        )

    now, choices = utc_now(), editions.DraftChoices(is_masked=False, sections=[])
    ann = User("Ann", "page", frozenset(Role))
    draft = editions.draft(database, settings, choices, ann, now)
    actions = [
        (ANALYST, lambda user: remark(database, [1], user, "Seen.", now, acknowledges=False)),
        (ANALYST, lambda user: remark(database, [1], user, "", now, acknowledges=True)),
        (ANALYST, lambda user: editions.draft(database, settings, choices, user, now)),
        (ANALYST, lambda user: editions.discard(database, draft, user, now)),
        (APPROVER, lambda user: editions.approve(database, settings, draft, user, now)),
        (OPERATOR, lambda user: decisions(user).retract([1])),
        (OPERATOR, lambda user: decisions(user).retire(None, "d")),
        (OPERATOR, lambda user: decisions(user).rename(None, "d", "e")),
        (OPERATOR, lambda user: back_up_as(user, database, home / "backup.zip")),
    ]
    rows, log = every_row(), listed(monitor, "log")
    for role, act in actions:
        with pytest.raises(MonitorError, match=f"Only an {role} may"):
            act(User("Bo", "page", frozenset(Role) - {role}))
    with pytest.raises(MonitorError, match="someone else must approve"):
        editions.approve(database, settings, draft, replace(ann, name="ANN"), now)
    assert (every_row(), listed(monitor, "log")) == (rows, log)
    assert not (home / "backup.zip").exists()


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider):
    """A page behind sign-in, with an edition that names lenders, a masked one and a draft."""
    home, port = tmp_path_factory.mktemp("roles"), free_port()
    people = "\n".join(f'{role}s = ["{role}@bank.example"]' for role in Role)
    write(home / "monitor.toml", f'page_url = "http://127.0.0.1:{port}"\n[roles]\n{people}\n{RULE}')
    write_book(home, secret_book([2020, 2021]))
    run_monitor(home, "refresh")
    for number, names in enumerate(("--show-names", "--mask-names", "--mask-names"), start=1):
        run_monitor(home, "editions", "draft", "--sections", "readings,alerts", names)
        if number < 3:
            run_monitor(home, "editions", "approve", number)
    rules = {"issuer": provider.issuer, "client_id": CLIENT, "client_secret": SECRET}
    with served(home, port, **{f"sign_in__{key}": rule for key, rule in rules.items()}) as address:
        yield SimpleNamespace(address=address, home=home)


@pytest.mark.slow
def test_each_role_in_a_browser_by_address_download_and_button(
    browser, site, provider, monitor, monkeypatch
):
    monkeypatch.setenv("MONITOR_HOME", str(site.home))
    person = Reader(browser, site.address)
    received = []  # all that the server sends, shown or not
    person.tab.on("websocket", lambda socket: socket.on("framereceived", received.append))

    def become(role, path=""):
        person.tab.context.clear_cookies()
        return sign_in(person, provider, f"{role}@bank.example", path).open(path)

    def offers(*names):
        return [name for name in names if person.button(name).count()]

    def reach(path):
        """Go to an address as the browser's Back button does, which spares loading the page."""
        step = "path => { history.pushState({}, '', path); dispatchEvent(new Event('popstate')) }"
        person.act(lambda: person.tab.evaluate(step, f"/{path}"))
        return person.text

    def closed_views():
        return {path for path in every_view if CLOSED in reach(path)}

    become(ANALYST, "editions")
    links = person.tab.get_by_test_id("stSidebarNavLink").evaluate_all("as => as.map(a => a.href)")
    every_view = {link.rpartition("/")[2].partition("?")[0] for link in links}
    assert len(every_view) >= 12
    assert offers("Save draft", "Discard", "Approve") == ["Save draft", "Discard"]
    person.open("data?section=Loads")
    assert "loans.csv" in person.text and not offers("Retract load")
    assert "Backups" not in person.tabs().all_inner_texts()
    assert "Secret/3" in person.open("alerts").text + person.open().text
    assert any(b"Secret/" in frame for frame in received)
    person.open("alerts").confirm("Acknowledge")

    person.tab.goto("about:blank")
    received.clear()
    become(READER, "?as_of=2001-01-01")
    assert person.views() == ["Overview", "Briefings"] and "Where things stand" in person.text
    assert "As it stood" not in person.text
    assert b"Secret" not in person.download(person.button("CSV").first)[1]
    assert closed_views() == every_view - {"", "editions"}
    assert CLOSED in person.open("loans?dataset=d").text
    for hidden in ("1", "3", "new"):
        assert "not on offer" in person.open(f"editions?edition={hidden}").text
        assert not offers("Word", "Save draft")
    name, content = person.download(person.open("editions").button("Workbook"))
    assert name == "briefing-2.xlsx" and not offers("Save draft", "CSV")
    assert sha256(content).hexdigest() == listed(monitor, "editions")[1]["sha256"]["xlsx"]
    assert received and not any(b"Secret" in frame for frame in received)

    become(APPROVER, "editions?edition=3")
    assert "It is masked." in person.confirm("Approve")
    person.choose("Edition", "A new draft")
    person.act(person.button("Save draft").click)
    person.tab.get_by_text("an approver other than approver@bank.example").wait_for()
    assert not offers("Approve")
    assert "Loan books" in person.open("data?section=Datasets").text
    assert not offers("Retire")

    become(OPERATOR, "editions")
    assert not offers("Save draft") and closed_views() == every_view - {"", "editions", "data"}
    assert "Retire loans d?" in person.open("data?section=Datasets").confirm("Retire")
    content = person.download(person.open("data?section=Log").button("CSV").first)[1]
    assert {row["did"] for row in csv.DictReader(content.decode().splitlines())} == {"retire"}

    log = csv.DictReader(monitor("log", "--format", "csv").stdout.splitlines())
    assert [(re.sub("@.*", "", r["name"]), r["action"]) for r in log if r["via"] == "page"] == [
        ("analyst", "acknowledge"),
        ("approver", "approve"),
        ("approver", "draft"),
        ("operator", "retire"),
    ]
    monitor("backup", site.home / "backup.zip")
    refusal = monitor("restore", site.home / "backup.zip", "--replace", exits=1).stderr
    assert "a page is using this database" in refusal
    assert person.faults == []
    person.tab.context.close()
