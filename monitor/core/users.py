"""Who is acting, which roles they hold, and what each role may do."""

import getpass
from dataclasses import dataclass
from enum import StrEnum

from monitor.errors import MonitorError


class Role(StrEnum):
    READER = "reader"
    ANALYST = "analyst"
    APPROVER = "approver"
    OPERATOR = "operator"


class Action(StrEnum):
    """What needs a role, and is logged under its value."""

    COMMENT = "comment"
    ACKNOWLEDGE = "acknowledge"
    REVIEW = "review"
    DRAFT = "draft"
    DISCARD = "discard"
    APPROVE = "approve"
    ACCEPT = "accept"
    RETRACT = "retract"
    RETIRE = "retire"
    RESUME = "resume"
    RENAME = "rename"
    BACK_UP = "back up"
    RESTORE = "restore"
    RUN = "run"  # any other command that changes something

    @property
    def role(self) -> Role:
        """The one that it needs."""
        if self is Action.APPROVE:
            return Role.APPROVER
        return Role.ANALYST if self in _OF_ANALYSTS else Role.OPERATOR


_OF_ANALYSTS = {Action.COMMENT, Action.ACKNOWLEDGE, Action.REVIEW, Action.DRAFT, Action.DISCARD}


@dataclass(frozen=True)
class User:
    name: str  # empty until someone whom the page cannot name has typed one
    via: str  # how they came, for the log
    # None on the command line and on a page without sign-in, where one person may do everything.
    roles: frozenset[Role] | None = None

    @classmethod
    def at_command_line(cls, name: str | None = None) -> "User":
        """Whoever runs this process, under the `name` that they give or else their login."""
        try:
            login = getpass.getuser()
        except (KeyError, OSError):  # a container's user may have no name
            login = "an unnamed login"
        return cls(name or login, f"command line, as {login}" if name else "command line")

    def has(self, *roles: Role) -> bool:
        """Whether they hold any of these roles."""
        return self.roles is None or not self.roles.isdisjoint(roles)

    def may(self, action: Action, author: str | None = None) -> bool:
        """Whether their roles allow an action. `author` is that of a draft to be approved."""
        is_own = author is not None and author.casefold() == self.name.casefold()
        return self.roles is None or (self.has(action.role) and not is_own)

    def check(self, action: Action, author: str | None = None) -> None:
        """Refuse an action that they may not do, or that the log could not put a name to."""
        if not self.may(action):
            raise MonitorError(f"Only an {action.role} may {action}, so nothing was changed.")
        if not self.name:
            raise MonitorError("Give your name, for the record.")
        if not self.may(action, author):
            raise MonitorError("You saved this draft, so someone else must approve it.")
