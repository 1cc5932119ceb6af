"""The outbox against real servers that fail in the ways that real ones do."""

import base64
import socket
import ssl
import subprocess
import sys
import threading
from datetime import timedelta

import pytest
import sqlalchemy as sa
import trustme
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from monitor.alerts import mail as letters
from monitor.alerts.delivery import deliver
from monitor.alerts.listing import delivery_problems
from monitor.alerts.senders import MailAccount
from monitor.core.jobs import JobReport
from monitor.errors import SettingsError
from monitor.settings import load_settings
from monitor.store import outbox as alert_outbox
from tests.alerts.helpers import RULE, MailCatcher, free_port, server_tls, text_of

PASSWORD, PASSWORD_IN_URL = "s3cret/p@ss", "s3cret%2Fp%40ss"


def outbox(desk):
    with desk.database.reading() as connection:
        return alert_outbox.all_deliveries(connection)


def everything_stored(database):
    tables = sa.MetaData()
    with database.reading() as connection:
        tables.reflect(connection)
        return repr([connection.execute(each.select()).all() for each in tables.sorted_tables])


def test_a_mail_server_that_is_down_for_three_refreshes_is_reported_and_loses_nothing(
    each_database, desk, mail
):
    mail.stop()
    for count in (1, 2, 3):
        [problem] = desk.arrive([2, 0, 3][:count], fails=True).problems
        assert "desk@example.org" in problem and "refused" in problem
    assert delivery_problems(desk.database) == [problem] and "3 messages wait" in problem
    mail.start()
    desk.refresh()
    sent = mail.take()
    assert ["[ended]" in each["Subject"] for each in sent] == [False, True, False]
    assert [each["Message-ID"] for each in sent] == [each.message_id for each in outbox(desk)]
    assert [each.attempts for each in outbox(desk)] == [4, 3, 2]
    assert delivery_problems(desk.database) == []
    desk.refresh()
    assert mail.take() == []


def test_one_refused_recipient_holds_up_no_other_and_is_served_later(
    each_database, desk, mail, monkeypatch
):
    monkeypatch.setenv("MONITOR_MAIL_TO", "a@example.org,b@example.org,c@example.org")
    mail.refused = {"b@example.org"}
    [problem] = desk.arrive([2], fails=True).problems
    assert "b@example.org" in problem and "550 No such user" in problem
    desk.refresh(fails=True)
    assert [each["To"] for each in mail.take()] == ["a@example.org", "c@example.org"]
    mail.refused = set()
    desk.refresh()
    assert [each["To"] for each in mail.take()] == ["b@example.org"]


@pytest.mark.parametrize("reply", ["451 Try later", "552 Too large", "421 Closing"])
def test_a_message_that_is_turned_down_does_not_block_the_next(desk, mail, monkeypatch, reply):
    monkeypatch.setenv("MONITOR_MAIL_TO", "a@example.org,b@example.org")
    mail.on_data = lambda message: reply if message["To"] == "a@example.org" else "250 OK"
    assert reply in desk.arrive([2], fails=True).problems[0]
    assert [each.status for each in outbox(desk)] == ["pending", "delivered"]


def test_a_server_that_never_answers_is_waited_for_once(desk, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        monkeypatch.setenv("MONITOR_SMTP_URL", f"smtp://127.0.0.1:{mute.getsockname()[1]}")
        monkeypatch.setenv("MONITOR_MAIL_TO", "a@example.org,b@example.org")
        monkeypatch.setenv("MONITOR_DELIVERY_TIMEOUT_SECONDS", "0.1")
        problems = desk.arrive([2], fails=True).problems
        mute.setblocking(False)
        mute.accept()[0].close()
        with pytest.raises(BlockingIOError):
            mute.accept()
    assert len(problems) == 2 and all("timed out" in each for each in problems)


def test_the_scheduler_waits_longer_after_each_failure_up_to_an_hour(desk, mail):
    mail.stop()
    desk.arrive([2], fails=True)
    settings, tried = load_settings(), []
    for minute in range(1, 200):
        report = JobReport()
        deliver(
            desk.database, settings, desk.now + timedelta(minutes=minute), report, backing_off=True
        )
        tried += [minute] * len(report.problems)
    assert tried == [1, 3, 7, 15, 31, 63, 123, 183]


def test_two_deliverers_at_once_send_each_message_once(each_database, desk, mail, monkeypatch):
    monkeypatch.setenv("MONITOR_MAIL_TO", ",".join(f"r{n}@example.org" for n in range(6)))
    mail.stop()
    desk.arrive([2], fails=True)
    mail.start()
    arguments = (desk.database, load_settings(), desk.now, JobReport())
    threads = [threading.Thread(target=deliver, args=arguments) for _ in range(2)]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    assert sorted(each["To"] for each in mail.take()) == [f"r{n}@example.org" for n in range(6)]


def test_a_refresh_killed_as_its_message_is_accepted_repeats_it_under_one_id(
    each_database, desk, mail
):
    desk.publish([2])
    command = [sys.executable, "-c", "from monitor.cli.main import main; main()", "refresh"]
    with subprocess.Popen(command) as process:
        mail.on_data = lambda message: (process.kill(), process.wait(), "250 OK")[-1]
    assert process.returncode == -9 and [each.status for each in outbox(desk)] == ["pending"]
    mail.on_data = lambda message: "250 OK"
    desk.refresh()
    first, second = mail.take()
    assert (first["Message-ID"], first["Date"]) == (second["Message-ID"], second["Date"])
    assert text_of(first) == text_of(second)


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(params=["smtp+starttls", "smtps"])
def secure(request, authority, tmp_path, monkeypatch):
    """Starts a server that needs TLS and a password, with a certificate for some name."""
    logins, started = [], []

    def check(server, session, envelope, mechanism, login):
        logins.append(login.password.decode())
        quoted = f"535 Not {login.password.decode()} {base64.b64encode(login.password).decode()}"
        good = login.login == b"monitor"
        return AuthResult(success=good, handled=False, message=None if good else quoted)

    def start(name="127.0.0.1", user="monitor", trusted=True):
        context = server_tls(authority, name)
        starttls = {"tls_context": context, "require_starttls": True}
        implicit = {"ssl_context": context, "auth_require_tls": False}
        options = implicit if request.param == "smtps" else starttls
        started.append(server := MailCatcher(authenticator=check, **options).start())
        url = f"{request.param}://{user}:{PASSWORD_IN_URL}@127.0.0.1:{server.port}"
        monkeypatch.setenv("MONITOR_SMTP_URL", url)
        monkeypatch.setenv("MONITOR_MAIL_TO", "desk@example.org")
        if trusted:
            authority.cert_pem.write_to_path(tmp_path / "ca.pem")
            monkeypatch.setenv("MONITOR_SMTP_CA_FILE", str(tmp_path / "ca.pem"))
        return server, logins

    yield start
    started[0].stop()


def test_mail_goes_over_verified_tls_with_a_password(desk, secure):
    server, logins = secure()
    desk.arrive([2])
    assert len(server.take()) == 1 and logins == [PASSWORD]


@pytest.mark.parametrize("fault", [{"trusted": False}, {"name": "mail.example.org"}])
def test_a_certificate_that_does_not_check_out_gets_neither_mail_nor_password(desk, secure, fault):
    server, logins = secure(**fault)
    assert "certificate that is not trusted" in desk.arrive([2], fails=True).problems[0]
    assert server.take() == logins == []


def test_an_authority_that_python_3_13_refuses_is_explained(desk, monkeypatch):
    authority = trustme.CA()
    server = MailCatcher(tls_context=server_tls(authority)).start()
    # The same authority as many companies issued theirs: with no statement of the key's usage.
    strict = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    lax = x509.CertificateBuilder(
        strict.issuer,
        strict.subject,
        strict.public_key(),
        strict.serial_number,
        strict.not_valid_before_utc.replace(tzinfo=None),
        strict.not_valid_after_utc.replace(tzinfo=None),
        [each for each in strict.extensions if not isinstance(each.value, x509.KeyUsage)],
    ).sign(load_pem_private_key(authority.private_key_pem.bytes(), None), SHA256())
    context = ssl.create_default_context(cadata=lax.public_bytes(Encoding.PEM).decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from 3.13 on
    monkeypatch.setattr(ssl, "create_default_context", lambda cafile: context)
    monkeypatch.setenv("MONITOR_SMTP_URL", f"smtp+starttls://127.0.0.1:{server.port}")
    monkeypatch.setenv("MONITOR_MAIL_TO", "desk@example.org")
    [problem] = desk.arrive([2], fails=True).problems
    server.stop()
    assert "key usage" in problem and "Python 3.13" in problem and "smtp_ca_file" not in problem


def test_microsofts_refusal_of_passwords_comes_with_the_way_round_it(desk, mail):
    mail.on_data = lambda _: (
        "550 5.7.30 Basic authentication is not supported for Client Submission"
    )
    assert "mail.protection.outlook.com:25" in desk.arrive([2], fails=True).problems[0]


def test_a_password_that_the_server_quotes_reaches_no_message_or_table(desk, secure, monitor):
    secure(user="stranger")
    desk.publish([2])
    said = monitor("--verbose", "refresh", exits=1).stderr + monitor("status", exits=1).stdout
    assert "535 Not *** ***" in said
    assert "s3cret" not in said + everything_stored(desk.database)


def test_a_server_without_starttls_is_not_used_unencrypted(desk, mail, monkeypatch):
    monkeypatch.setenv("MONITOR_SMTP_URL", f"smtp+starttls://127.0.0.1:{mail.port}")
    assert "STARTTLS" in desk.arrive([2], fails=True).problems[0]
    assert mail.take() == []


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("smtps://me:s3cret/1@127.0.0.1:{port}", "%2F"),
        ("smtps://me:s3cret#1@127.0.0.1:{port}", "%23"),
        ("imap://me:s3cret@127.0.0.1:{port}", "must read"),
        ("127.0.0.1:{port}", "must read"),
    ],
)
def test_a_faulty_mail_url_is_explained_without_being_shown(
    mail, monitor, monkeypatch, url, advice
):
    monkeypatch.setenv("MONITOR_SMTP_URL", url.format(port=mail.port))
    said = monitor("--verbose", "alerts", "test", exits=1).stderr
    assert advice in said and "s3cret" not in said and mail.take() == []


def test_a_password_may_go_unencrypted_only_to_this_machine(monkeypatch):
    monkeypatch.setenv("MONITOR_SMTP_URL", "smtp://me:s3cret@localhost")
    assert MailAccount.of(load_settings()).port == 25
    monkeypatch.setenv("MONITOR_SMTP_URL", "smtp://me:s3cret@mail.invalid")
    with pytest.raises(SettingsError, match="unencrypted"):
        MailAccount.of(load_settings())  # only reads the setting


def test_the_webhook_gets_every_alert_as_json_and_is_retried_under_one_key(
    each_database, desk, hook
):
    desk.configure('alert_names_to = ["webhook"]\n' + RULE)
    hook.status = 503
    [problem] = desk.arrive({"a": [2], "b": [3]}, fails=True).problems
    hook.status = 302
    desk.refresh(fails=True)
    hook.status = 204
    desk.refresh()
    desk.refresh()
    assert "503 Service Unavailable" in problem and len(hook.posts) == 3
    assert len({headers["Idempotency-Key"] for headers, _ in hook.posts}) == 1
    alerts = hook.posts[-1][1]["alerts"]
    assert [(each["subject"], each["value"], each["threshold"]) for each in alerts] == [
        ("b", 3, 1),
        ("a", 2, 1),
    ]
    assert "s3cret" not in problem + everything_stored(desk.database)


@pytest.mark.parametrize("url", ["http://127.0.0.1:{port}/s3cret", "hooks/s3cret"])
def test_a_webhook_that_cannot_be_reached_holds_up_no_mail_and_stays_secret(
    desk, mail, monitor, monkeypatch, url
):
    monkeypatch.setenv("MONITOR_WEBHOOK_URL", url.format(port=free_port()))
    desk.publish([2])
    said = monitor("--verbose", "refresh", exits=1).stderr
    assert "Delivery to webhook" in said and len(mail.take()) == 1
    assert "s3cret" not in said + everything_stored(desk.database)


def test_a_letter_arrives_with_its_attachment_intact(each_database, desk, mail):
    workbook = letters.Attachment("Überblick.bin", "application/octet-stream", bytes(range(256)))
    content = letters.letter("Attached.", attachments=[workbook])
    letter = alert_outbox.Message(
        recipient="chair@example.org", title="Briefing für Q1", form="letter", content=content
    )
    with desk.database.writing() as connection:
        alert_outbox.queue(connection, letter, desk.now)
    desk.refresh()
    [message] = mail.take()
    [attached] = message.iter_attachments()
    assert (attached.get_filename(), attached.get_content()) == (workbook.name, workbook.content)
    assert message["Subject"] == "Briefing für Q1"
