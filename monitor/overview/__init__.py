"""Where things stand and what changed, as `status`, mail, the page and the briefing say it."""
