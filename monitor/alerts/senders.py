"""Handing a message to the mail server or the webhook.

TLS is verified, and no password leaves the machine without it. A webhook's address often holds a
token, so no message or log line shows it.
"""

import logging
import smtplib
import socket
import ssl
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes
from email.utils import format_datetime
from functools import lru_cache
from typing import Self
from urllib.parse import unquote, urlsplit

import httpx

from monitor.alerts.mail import POLICY, one_line
from monitor.core.jobs import log
from monitor.errors import MonitorError, SettingsError
from monitor.settings import Settings
from monitor.settings.alerts import bare_address
from monitor.store.outbox import WEBHOOK, Envelope

PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REFUSALS = (smtplib.SMTPRecipientsRefused, smtplib.SMTPSenderRefused, smtplib.SMTPDataError)
# OpenSSL's codes for the checks that VERIFY_X509_STRICT adds, which Python turns on from 3.13.
STRICT_CHECKS = range(80, 94)
STRICT_ADVICE = (
    "From Python 3.13 on, certificates must follow RFC 5280 strictly: have it or its authority's "
    "reissued with this put right"
)
CA_FILE_ADVICE = "For a private authority, set smtp_ca_file"
MICROSOFT_ADVICE = (
    ". Microsoft 365 is ending sign-in by password: send to your domain's own mail host instead, "
    "as smtp+starttls://example-org.mail.protection.outlook.com:25"
)

logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs each request's address


class Sender:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._server = settings, MailServer(settings)
        self._sender = settings.mail_from or f"monitor@{socket.gethostname()}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.hang_up()

    def attempt(self, envelope: Envelope, content: bytes) -> str:
        """Why the message was not accepted, with no secret in it; empty if it was."""
        try:
            if envelope.recipient == WEBHOOK:
                post(self._settings, envelope.message_id, content)
            else:
                self._mail(envelope, content)
        except MonitorError as error:
            return one_line(str(error))
        except Exception as error:  # one message that cannot be made must not hold up the rest
            log.debug("The traceback:", exc_info=True)
            return f"{type(error).__name__} (a fault in the monitor; --verbose shows where)"
        return ""

    def _mail(self, envelope: Envelope, content: bytes) -> None:
        self._server.connect()  # first, so that no chart is drawn for a server that is down
        letter = content if envelope.form == "letter" else _letter_of(content)
        message = message_from_bytes(letter, policy=POLICY)
        message["From"], message["To"] = self._sender, envelope.recipient
        # Mail libraries decode "=?" in a header, and what they decode could hold a line break.
        message["Subject"] = one_line(envelope.title).replace("=?", "= ?")
        message["Date"] = format_datetime(envelope.queued_at)
        message["Message-ID"] = envelope.message_id
        message["Auto-Submitted"] = "auto-generated"  # RFC 3834: no out-of-office replies
        self._server.send(bare_address(self._sender), envelope.recipient, message.as_bytes())


@lru_cache(maxsize=1)
def _letter_of(notice: bytes) -> bytes:
    """A notice as mail. The last is kept, so that its charts are drawn once for all recipients."""
    from monitor.alerts.mail import as_letter
    from monitor.alerts.notices import Notice

    return as_letter(Notice.model_validate_json(notice))


@dataclass(frozen=True, kw_only=True)
class MailAccount:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    @classmethod
    def of(cls, settings: Settings) -> "MailAccount":
        if settings.smtp_url is None:
            raise SettingsError("MONITOR_SMTP_URL is not set")
        try:
            url = urlsplit(settings.smtp_url.get_secret_value().strip())
            port = url.port or PORTS[url.scheme]
            # An unescaped / ? or # in a password would leave a piece of it where the host is.
            if url.scheme not in PORTS or not url.hostname or url.path.strip("/"):
                raise ValueError
            if url.query or url.fragment:
                raise ValueError
        except (KeyError, ValueError):
            raise SettingsError(
                "MONITOR_SMTP_URL must read smtp://host:25, smtp+starttls://user:password@host:587 "
                "or smtps://user:password@host:465, with / ? # in a password written %2F %3F %23"
            ) from None
        user, password = unquote(url.username or ""), unquote(url.password or "")
        if user and url.scheme == "smtp" and url.hostname not in LOOPBACK:
            raise SettingsError(
                "MONITOR_SMTP_URL has a password, which smtp:// would send unencrypted. "
                "Use smtp+starttls:// or smtps://"
            )
        return cls(scheme=url.scheme, host=url.hostname, port=port, user=user, password=password)

    def explain(self, error: Exception) -> str:
        """An error in words, without the password, which a server's reply may quote."""
        said = _reply(error)
        plain = f"\0{self.user}\0{self.password}"
        encoded = [b64encode(text.encode()).decode() for text in (plain, self.password)]
        for secret in [*encoded, self.password] if self.password else []:
            said = said.replace(secret, "***")
        return f"the mail server {self.host}:{self.port} {said}"


class MailServer:
    """One connection for many messages. A server that cannot be reached is tried only once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._session: smtplib.SMTP | None = None
        self._unreachable = ""

    def connect(self) -> smtplib.SMTP:
        if self._session is None and not self._unreachable:
            account = MailAccount.of(self._settings)
            try:
                self._open(account)
            except (OSError, UnicodeError) as error:
                self.hang_up()
                self._unreachable = account.explain(error)
        if self._session is None:
            raise MonitorError(self._unreachable)
        return self._session

    def send(self, sender: str, recipient: str, message: bytes) -> None:
        """Send to one recipient, since smtplib raises only if every recipient is refused."""
        session = self.connect()
        try:
            session.sendmail(sender, [recipient], message)
        except OSError as error:
            if not isinstance(error, _REFUSALS) or session.sock is None:
                self.hang_up()
            raise MonitorError(MailAccount.of(self._settings).explain(error)) from None

    def hang_up(self) -> None:
        if session := self._session:
            self._session = None
            with suppress(OSError):
                session.quit()
            session.close()

    def _open(self, account: MailAccount) -> None:
        address, timeout = (account.host, account.port), self._settings.delivery_timeout_seconds
        if account.scheme == "smtps":
            self._session = smtplib.SMTP_SSL(*address, timeout=timeout, context=self._tls())
        else:
            self._session = smtplib.SMTP(*address, timeout=timeout)
        if account.scheme == "smtp+starttls":
            self._session.starttls(context=self._tls())
        if account.user:
            self._session.login(account.user, account.password)

    def _tls(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._settings.smtp_ca_file)
        except OSError as error:
            self.hang_up()
            raise SettingsError(f"smtp_ca_file {self._settings.smtp_ca_file}: {error}") from None


def _reply(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        code, words = next(iter(error.recipients.values()))
        return f"refused the recipient with {code} {words.decode(errors='replace')}"
    if isinstance(error, smtplib.SMTPResponseException):
        reply = error.smtp_error
        text = reply if isinstance(reply, str) else reply.decode(errors="replace")
        advice = MICROSOFT_ADVICE if "basic authentication" in text.lower() else ""
        return f"answered {error.smtp_code} {text}{advice}"
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = STRICT_ADVICE if error.verify_code in STRICT_CHECKS else CA_FILE_ADVICE
        return f"has a certificate that is not trusted: {error.verify_message}. {advice}"
    if isinstance(error, UnicodeError):
        return "cannot be given a name or password that is not ASCII"
    return f"failed: {error}"


def post(settings: Settings, message_id: str, notice: bytes) -> None:
    """Post a notice to the webhook. Only a 2xx answer is a delivery; no redirect is followed."""
    if settings.webhook_url is None:
        raise SettingsError("MONITOR_WEBHOOK_URL is not set")
    headers = {"Content-Type": "application/json", "Idempotency-Key": message_id.strip("<>")}
    try:
        # Streamed, because nothing in the answer but its status is wanted.
        with httpx.stream(
            "POST",
            settings.webhook_url.get_secret_value(),
            content=notice,
            headers=headers,
            timeout=settings.delivery_timeout_seconds,
        ) as answer:
            status = answer.status_code
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise SettingsError("MONITOR_WEBHOOK_URL must read https://host/path") from None
    except (httpx.ConnectError, httpx.TimeoutException) as error:
        raise MonitorError(f"it could not be reached: {error}") from None
    except httpx.HTTPError as error:  # its words may quote the request
        raise MonitorError(f"it gave no proper answer ({type(error).__name__})") from None
    if not httpx.codes.is_success(status):
        raise MonitorError(f"it answered {status} {httpx.codes.get_reason_phrase(status)}")
