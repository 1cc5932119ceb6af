"""Asking a publisher: time limits, pacing, retries, and failures that give away no secret."""

import json
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from importlib.metadata import version
from typing import TypeVar
from urllib.parse import quote_plus

import httpx
import stamina

from monitor.errors import InputError, MonitorError
from monitor.sources.formats.replies import IncompleteReplyError

T = TypeVar("T")
Query = Mapping[str, str | int]
Validators = Mapping[str, str]

MAX_REPLY_BYTES = 256 * 2**20  # the largest real reply, a page of debts, has about 12 MB
TIMEOUTS_IN_A_REPLY = 10
LONGEST_WAIT_SECONDS = 120
TRANSIENT_STATUSES = {408, 423, 425, 429, 500, 502, 503, 504}
AGENT = {"User-Agent": f"systemic-risk-monitor/{version('systemic-risk-monitor')}"}
CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}

# httpx logs each address with its query, which for FRED holds the key. stamina logs each retry.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("stamina").setLevel(logging.ERROR)

authorities = cache(httpx.create_ssl_context)  # reading the certificates is slow


class DownloadError(MonitorError):
    """One request brought nothing that can be used."""


class NotFoundError(DownloadError):
    """The publisher has no such series."""


class OutageError(DownloadError):
    """The publisher's other addresses are likely to fail in the same way."""


class TransientError(OutageError):
    """Another try may succeed."""

    def __init__(self, message: str, wait_seconds: float | None = None) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds


class IgnoredError(OutageError):
    """A request was accepted and never answered, by a publisher that is known to do so."""


# Reads a publisher's own report of a fault from a reply's body, whatever the reply's status.
FaultReader = Callable[[bytes], DownloadError | None]


@dataclass(frozen=True, kw_only=True)
class Reply:
    content: bytes
    validators: Validators  # the headers that ask whether it has changed since


class Client:
    """For one publisher. Proxies and authorities come from HTTPS_PROXY and SSL_CERT_FILE."""

    def __init__(
        self, *, timeout_seconds: float, attempts: int, pause_seconds: float, secret: str = ""
    ) -> None:
        self._timeout, self._attempts, self._pause = timeout_seconds, attempts, pause_seconds
        self._secret = secret
        self._next_request, self._advice_on_silence = 0.0, ""
        try:
            self._http = httpx.Client(
                timeout=timeout_seconds, follow_redirects=True, headers=AGENT, verify=authorities()
            )
        except (ValueError, ImportError, httpx.InvalidURL):
            raise OutageError("a proxy variable must read http://user:password@host:port") from None

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def give_up_after(self, seconds: float, advice: str) -> None:
        """Take a silence of this length as final from now on, and report it with the advice."""
        self._timeout, self._advice_on_silence = min(self._timeout, seconds), advice
        self._http.timeout = httpx.Timeout(self._timeout)

    def get(
        self,
        url: str,
        query: Query,
        parse: Callable[[bytes], T],
        fault_in: FaultReader | None = None,
    ) -> T:
        """Fetch and parse a reply. If `parse` raises `IncompleteReplyError`, ask again."""

        def fetch() -> T:
            try:
                return parse(self._data(url, query, {}, fault_in).content)
            except IncompleteReplyError as error:
                raise TransientError(str(error)) from None
            except InputError as error:
                raise DownloadError(str(error)) from None

        return self._retry(fetch)

    def get_if_changed(
        self, url: str, query: Query, since: Validators, whole: Callable[[bytes], bytes]
    ) -> Reply | None:
        def fetch() -> Reply | None:
            with suppress(_UnchangedError):
                reply = self._data(url, query, since)
                return Reply(content=whole(reply.content), validators=reply.validators)
            return None

        return self._retry(fetch)

    def call(self, url: str) -> None:
        """A request whose answer does not matter, so long as it is a success."""
        self._retry(lambda: self._request(url, {}, {}))

    def _retry(self, act: Callable[[], T]) -> T:
        first_wait = 4 * self._pause
        return stamina.retry(
            on=_wait_after,
            attempts=self._attempts,
            timeout=None,
            wait_initial=first_wait,
            wait_jitter=first_wait / 4,
            wait_max=LONGEST_WAIT_SECONDS,
        )(act)()

    def _data(
        self, url: str, query: Query, since: Validators, fault_in: FaultReader | None = None
    ) -> Reply:
        reply = self._request(url, query, since, fault_in)
        opening = reply.content[:512].removeprefix(b"\xef\xbb\xbf").lstrip()
        if not opening:
            raise TransientError("the reply was empty")
        if opening.startswith(b"<"):
            raise OutageError("the reply was a web page, not data")
        return reply

    def _request(
        self, url: str, query: Query, since: Validators, fault_in: FaultReader | None = None
    ) -> Reply:
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + self._pause
        try:
            with self._http.stream("GET", url, params=query or None, headers=since) as response:
                content = self._body(response)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._breakdown(error) from None
        if since and response.status_code == httpx.codes.NOT_MODIFIED:
            raise _UnchangedError
        if fault_in and (fault := fault_in(content)):
            raise fault
        if not response.is_success:
            raise _refusal(response, self.without_secret(_explanation(content))[:300])
        told = response.headers
        validators = {ours: told[theirs] for theirs, ours in CONDITIONS.items() if theirs in told}
        return Reply(content=content, validators=validators)

    def _body(self, response: httpx.Response) -> bytes:
        allowed = TIMEOUTS_IN_A_REPLY * self._timeout
        deadline, content = time.monotonic() + allowed, bytearray()
        for block in response.iter_bytes():
            content += block
            if len(content) > MAX_REPLY_BYTES:
                raise DownloadError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB")
            if time.monotonic() > deadline:
                raise OutageError(f"the reply was not complete after {allowed:g} seconds")
        return bytes(content)

    def _breakdown(self, error: Exception) -> DownloadError:
        match error:
            case httpx.TimeoutException():
                silence, advice = (
                    f"no answer within {self._timeout:g} seconds",
                    self._advice_on_silence,
                )
                return IgnoredError(f"{silence}. {advice}") if advice else TransientError(silence)
            case httpx.ConnectError() | httpx.ProxyError():
                return TransientError(f"could not connect ({self.without_secret(str(error))})")
            case httpx.NetworkError() | httpx.RemoteProtocolError() | httpx.DecodingError():
                return TransientError("the reply was cut off")
            case httpx.TooManyRedirects():
                return OutageError("the address redirects without end")
            case _:
                return OutageError("the address in the settings cannot be used")

    def without_secret(self, message: str) -> str:
        """A message without the key, since a server's words may repeat what it was sent."""
        for spelling in filter(None, (self._secret, quote_plus(self._secret))):
            message = message.replace(spelling, "[key]")
        return message


def whole_lines(content: bytes) -> bytes:
    """Refuse a table that is cut off within a line. It would parse, with a wrong last value."""
    if not content.endswith(b"\n"):
        raise TransientError("the reply was cut off")
    return content


def require_all(received: int, announced: int) -> None:
    """Refuse pages that overlap or fall short: the data changed between them."""
    if received != announced:
        raise DownloadError(f"the pages held {received:,} of the {announced:,} rows announced")


class _UnchangedError(Exception):
    pass


def _wait_after(error: BaseException) -> bool | float:
    if not isinstance(error, TransientError):
        return False
    if error.wait_seconds is None:
        return True
    # A longer wait is left to the job's next attempt.
    return error.wait_seconds <= LONGEST_WAIT_SECONDS and max(error.wait_seconds, 0.001)


def _refusal(response: httpx.Response, explanation: str) -> DownloadError:
    status = response.status_code
    message = f"answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    message += f" ({explanation})" if explanation else ""
    if status in TRANSIENT_STATUSES:
        return TransientError(message, _asked_wait(response))
    if status in (401, 403, 407):
        return OutageError(f"{message}: access is refused, so put its files in the inbox instead")
    return NotFoundError(message) if status == 404 else DownloadError(message)


def _explanation(content: bytes) -> str:
    """What FRED says beside an error status."""
    with suppress(ValueError, AttributeError):
        said = json.loads(content)
        return " ".join(str(said.get("error_message") or "").split())
    return ""


def _asked_wait(response: httpx.Response) -> float | None:
    """The seconds that Retry-After asks for, which it gives as such or as a date."""
    asked = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        if asked.isdecimal():
            return float(asked)
        return parsedate_to_datetime(asked).timestamp() - time.time()
    return None
