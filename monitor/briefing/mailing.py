"""The scheduler's old name for `editions.issue_scheduled`."""

from monitor.briefing.editions import issue_scheduled as mail_briefing

__all__ = ["mail_briefing"]
