"""A real page and a real scheduler on one database, with a browser and a mail server."""

import subprocess
import sys
from hashlib import sha256

import pytest

from tests.briefing.test_editions import attached
from tests.core.helpers import exported, listed, loan_book, write_book
from tests.page import browsing
from tests.service.helpers import only_jobs
from tests.service.test_processes import wait_until

# `monitor serve`, whose jobs of every minute come every second.
SERVE = """
import cronsim
from monitor.cli.main import main
from monitor.scheduler import job
job.CronSim = lambda line, moment: cronsim.CronSim(f"* {line}", moment)
main()
"""


@pytest.mark.slow
def test_the_scheduler_recomputes_after_a_retraction_and_mails_an_approval_from_the_page(
    each_database, home, mail, monitor, settings, tmp_path
):
    def last_year():
        return max(period for *_, period in exported(monitor, "loans.absorption_1"))

    def briefings():
        received.extend(mail.take())
        return [message for message in received if "committee" in message["To"]]

    committee = 'briefing_to = "committee@example.org"'
    (home / "monitor.toml").write_text(only_jobs("inbox", "mail", more=committee))
    write_book(home, loan_book([2020, 2021]))
    monitor("refresh")
    write_book(home, loan_book([2022]), "wrong.csv")
    monitor("refresh")
    monitor("editions", "draft", "--sections", "readings")
    monitor("backup", backup := tmp_path / "backup.zip")
    assert last_year() == "2022"

    url, received = settings.database_url, []
    shared = {"database_url": url.get_secret_value()} if url else {}
    scheduler = subprocess.Popen([sys.executable, "-c", SERVE, "serve", "--no-download"])
    try:
        with browsing.served(home, **shared) as address:  # the page has no mail server
            person = browsing.Reader(browsing.browser(), address)
            person.open("data?section=Loads&load=2").tab.locator(
                "summary", has_text="Retract"
            ).click()
            person.tab.get_by_role("textbox", name="Your name").fill("Ann")
            person.confirm("Retract load")
            wait_until(lambda: last_year() == "2021")

            person.go_to("Briefings")
            assert "has been retracted" in person.text and not person.button("Approve").count()
            person.act(person.button("Save draft").click)
            assert "goes to committee@example.org" in person.confirm("Approve and send")
            wait_until(briefings)
            assert person.faults == []
            person.tab.context.close()
        assert "A scheduler" in monitor("restore", backup, "--replace", exits=1).stderr
    finally:
        scheduler.terminate()
    assert scheduler.wait(60) == 0

    [message], [edition] = briefings(), listed(monitor, "editions")
    hashes = {name: sha256(content).hexdigest() for name, content in attached(message).items()}
    assert hashes == edition["sha256"] and edition["approver"] == "Ann"
    assert edition["runs"] == [listed(monitor, "runs")[-1]["id"]]
    monitor("restore", backup, "--replace")
