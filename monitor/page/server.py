"""The page's server: where it listens, whom it answers, and Streamlit's settings made safe."""

import json
import os
import socket
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from monitor.charts import palette
from monitor.core.software import shipped
from monitor.errors import MonitorError, SettingsError
from monitor.settings import Settings
from monitor.settings.service import Roles

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
SHUTDOWN_SECONDS = 3
RETURN_COOKIE = "monitor_return_to"

# Given as flags, these overrule any Streamlit settings that the machine has.
FIXED_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.allowedOrigins": [],
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "global.developmentMode": False,
    "logger.enableRich": False,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableStaticServing": False,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
}
THEME = {
    "theme.baseFontSize": 15,
    "theme.baseRadius": "6px",
    "theme.light.primaryColor": "#1f69a6",
    "theme.light.textColor": "#1c2530",
    "theme.light.secondaryBackgroundColor": "#f3f5f8",
    "theme.dark.primaryColor": palette.SKY,
    "theme.dark.textColor": "#e4e8ee",
    "theme.dark.backgroundColor": "#12171e",
    "theme.dark.secondaryBackgroundColor": "#1c232d",
}

# The browser fetches nothing from elsewhere, whatever a name in the data may say.
POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "frame-ancestors 'none'; base-uri 'self'"
)
SAFETY_HEADERS = {"Content-Security-Policy": POLICY, "Referrer-Policy": "same-origin"}
REFUSAL = "The page does not answer at this address. To add one, set MONITOR_PAGE_URL."
NOT_YOURS = "Without sign-in, the page answers only to the account that runs it."


def listen(settings: Settings, port: int) -> socket.socket:
    """A listening socket, if the settings make it safe to have one there."""
    check_exposure(settings)
    address = settings.page_address
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise MonitorError(f"The page cannot listen on {address}, port {port}: {cause}.") from None


def check_exposure(settings: Settings) -> None:
    public = urlsplit(settings.page_url)
    is_published = not _is_loopback(public.hostname or "")
    if (is_published or not _is_loopback(settings.page_address)) and not _is_guarded(settings):
        raise SettingsError(
            "page_address or page_url would open confidential data to other machines. Set up "
            "[sign_in], or set page_trusted_proxy if only a proxy that signs readers in can "
            "reach the page."
        )
    if settings.sign_in and is_published and public.scheme != "https":
        raise SettingsError("Sign-in needs a page_url that starts with https://.")
    if settings.page_user_header and (settings.sign_in or not settings.page_trusted_proxy):
        raise SettingsError("page_user_header needs page_trusted_proxy, and no [sign_in].")
    has_roles = settings.roles != Roles()
    if has_roles and not (settings.sign_in or settings.page_user_header):
        raise SettingsError("[roles] needs [sign_in] or page_user_header, to tell who is who.")
    if settings.sign_in and not (has_roles or settings.sign_in.allowed):
        raise SettingsError("[sign_in] would admit no one. List the page's users under [roles].")


def _is_guarded(settings: Settings) -> bool:
    return bool(settings.sign_in or settings.page_trusted_proxy)


def local_url(settings: Settings, listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    host = "localhost" if ip_address(address).is_unspecified else address
    return f"http://{f'[{host}]' if ':' in host else host}:{port}{urlsplit(settings.page_url).path}"


def serve(settings: Settings, listener: socket.socket) -> None:
    """Serve until a signal says stop."""
    import streamlit as st
    import uvicorn
    from streamlit.web.bootstrap import load_config_options

    public = urlsplit(settings.page_url)
    origin = f"{public.scheme}://{public.netloc}"
    hosts = {*LOOPBACK_NAMES, settings.page_address, str(public.hostname)} - {"0.0.0.0", "::"}
    load_config_options(FIXED_OPTIONS | THEME | _options(settings, listener, origin))
    views = st.App(shipped("ui") / "app.py", secrets=_secrets(settings))
    is_guarded = _is_guarded(settings)
    app = HostFilter(ReturnAfterSignIn(views, settings.page_url), hosts, origin, not is_guarded)
    config = uvicorn.Config(
        app,
        log_level="warning",
        server_header=False,
        proxy_headers=is_guarded,  # or a header could hide who connects
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    uvicorn.Server(config).run(sockets=[listener])


def _options(settings: Settings, listener: socket.socket, origin: str) -> dict[str, Any]:
    header = settings.page_user_header
    return {
        "server.port": listener.getsockname()[1],
        "server.baseUrlPath": urlsplit(settings.page_url).path.strip("/"),
        "server.corsAllowedOrigins": [origin],
        "server.trustedUserHeaders": json.dumps({header: "email"} if header else {}),
    }


def _secrets(settings: Settings) -> dict[str, Any]:
    if settings.sign_in is None:
        return {}
    # The cookies' key is new at each start, so it is kept nowhere, and a restart signs all out.
    provider = {
        "redirect_uri": f"{settings.page_url}/oauth2callback",
        "cookie_secret": os.urandom(32).hex(),
        "client_id": settings.sign_in.client_id,
        "client_secret": settings.sign_in.client_secret.get_secret_value(),
        "server_metadata_url": f"{settings.sign_in.issuer}/.well-known/openid-configuration",
    }
    return {"auth": provider}


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_of_another_account(client_port: int, server_port: int) -> bool:
    """Whether Linux lists a local connection as opened by someone other than this user or root."""
    ends = f"{client_port:04X}", f"{server_port:04X}"
    for table in Path("/proc/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            near, far, user, inode = row[1], row[2], int(row[7]), int(row[9])
            # A socket that has been closed has no inode, and is listed as root's.
            if (near[-4:], far[-4:]) == ends and (user not in (0, os.geteuid()) or not inode):
                return True
    return False


@dataclass(frozen=True)
class HostFilter:
    """Streamlit checks the host of its socket alone, and lets any local origin in.

    To judge a foreign origin it also asks an outside service for this machine's address,
    so none may get that far.
    """

    app: ASGIApp
    hosts: Collection[str]
    public_origin: str
    is_private: bool = False  # for the account that runs the page alone

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or not (refusal := self._refusal(scope)):
            await self.app(scope, receive, send_safely)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(refusal, status_code=403)(scope, receive, send)

    def _refusal(self, scope: Scope) -> str:
        if not self.admits(headers := Headers(scope=scope)):
            return REFUSAL
        # Data comes through the socket alone, or from addresses that only the socket tells.
        is_visit = scope["type"] == "websocket" or "text/html" in headers.get("accept", "")
        if not (self.is_private and is_visit):
            return ""
        return NOT_YOURS if is_of_another_account(scope["client"][1], scope["server"][1]) else ""

    def admits(self, headers: Headers) -> bool:
        host = headers.get("host", "")
        name, _, port = host.lower().rpartition(":")
        own_origins = (None, f"http://{host}", f"https://{host}", self.public_origin)
        known = (name if port.isdigit() else host.lower()).strip("[]") in self.hosts
        return known and headers.get("origin") in own_origins


@dataclass(frozen=True)
class ReturnAfterSignIn:
    """Leads a reader back to the address that they asked for, such as a mailed alert's.

    Streamlit itself ends every sign-in on the first view.
    """

    app: ASGIApp
    page_url: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_onwards(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._redirect(HTTPConnection(scope), MutableHeaders(scope=message))
            await send(message)

        await self.app(scope, receive, send_onwards)

    def _redirect(self, request: HTTPConnection, reply: MutableHeaders) -> None:
        # Only what follows the page's own address is kept, so the cookie can lead nowhere else.
        root, path = f"{self.page_url}/", request.scope["path"]
        if path.endswith("/auth/login"):
            came_from = request.headers.get("referer", "")
            view = came_from.removeprefix(root) if came_from.startswith(root) else ""
            cookie = f"{RETURN_COOKIE}={quote(view, safe='')}; Max-Age=900; Path=/; HttpOnly"
            reply.append("set-cookie", f"{cookie}; SameSite=Lax")
        elif path.endswith("/oauth2callback") and "location" in reply:
            view = unquote(request.cookies.get(RETURN_COOKIE, ""))
            reply["location"] = root + quote(view, safe="?&=%+")
