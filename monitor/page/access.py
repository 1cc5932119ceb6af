"""Who is at the page, and which roles the settings give them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from monitor.core.users import Role, User
from monitor.settings.service import PageSettings


def user_of(settings: PageSettings, claims: Mapping[str, Any], now: datetime) -> User | None:
    """The user that an ID token or a proxy's header names, or None if they must sign in.

    Someone who is signed in, but is not to be admitted, has no roles.
    """
    name = str(claims.get("email") or "")
    if settings.sign_in:
        age = now.timestamp() - claims.get("iat", 0)
        if not claims.get("is_logged_in") or age > settings.sign_in.hours * 3600:
            return None
        # Some providers leave this claim out, and some send it as text.
        is_verified = str(claims.get("email_verified", True)).lower() == "true"
        roles = _listed_roles(settings, name) if is_verified else set()
    elif settings.page_trusted_proxy:
        unlisted = Role.READER if settings.page_user_header else settings.page_proxy_role
        roles = _listed_roles(settings, name) or {unlisted}
    else:
        return User("", "page, unnamed")
    if Role.APPROVER in roles or (Role.ANALYST in roles and not settings.roles.approvers):
        roles |= {Role.ANALYST, Role.APPROVER}
    if roles:
        roles.add(Role.READER)
    return User(name, "page" if name else "page, unnamed", frozenset(roles))


def _listed_roles(settings: PageSettings, name: str) -> set[Role]:
    """The roles that list this very name or, if none does, its whole domain."""
    # Lower-casing maps some other letters onto ASCII, which would make two addresses one.
    name = name.lower() if name.isascii() else name
    lists = {role: getattr(settings.roles, f"{role}s") for role in Role}
    lists[Role.ANALYST] += settings.sign_in.allowed if settings.sign_in else ()
    for entry in (name, f"*@{name.partition('@')[2]}"):
        if roles := {role for role, listed in lists.items() if entry in listed}:
            return roles
    return set()
