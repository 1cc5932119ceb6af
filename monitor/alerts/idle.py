"""Rules that can never fire, since they name a series, dataset or subject that is not there."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from monitor.alerts.checks import CheckResult
from monitor.alerts.rules import OWN, OWN_INDICATORS, Rule, Rulebook, find_indicator
from monitor.alerts.series import series_scope
from monitor.analyses import registry
from monitor.store.published import Published


def idle_rules(book: Rulebook, published: Published, now: datetime) -> Iterator[CheckResult]:
    """One result for each of the user's rules that watches nothing, with the reason."""
    for rule in (rule for name, rule in book.rules.items() if name in book.written_by_user):
        if lacking := _why_idle(rule, published, now):
            words = f"Rule {rule.name} can never fire: {lacking}"
            yield CheckResult.of("", rule.name, str(now.date()), 1, words)


def _why_idle(rule: Rule, published: Published, now: datetime) -> str:
    """What a rule names that is not there. An analysis with no results yet lacks nothing."""
    if rule.series:
        with published.database.reading() as connection:
            scope = replace(series_scope(connection, rule, now), awaited_series=(rule.series,))
            is_loaded = scope.has_data(connection)
        return "" if is_loaded else f"the series {rule.series} is not loaded."
    runs = [run for run in published.runs.values() if rule.analysis in (run.analysis, OWN)]
    watched = [run for run in runs if rule.applies_to(run.dataset)]
    if runs and not watched and rule.dataset:
        names = ", ".join(sorted({run.dataset for run in runs}))
        return f"it is for the dataset {rule.dataset}, and there is only {names}."
    watched = [run for run in watched if run.data_through]
    if not watched or rule.indicator in OWN_INDICATORS or rule.subject == "*":
        return ""
    # Some indicators have a row only while something is wrong, so their like count too.
    form, results = find_indicator(rule.indicator).subject, Published(published.database, watched)
    alike = [
        indicator.name
        for indicator in registry.analysis(rule.analysis).indicators
        if indicator.subject == form
    ]
    if any(results.rows(name, subject=rule.subject) for name in (rule.indicator, *alike)):
        return ""
    return (
        f"{rule.indicator} has no subject {rule.subject}. "
        f"`monitor export {rule.indicator}` shows those that it has."
    )
