"""The tables of alerts, their delivery and the rules' records."""

import sqlalchemy as sa

from monitor.store.schema import Moment, identity, metadata, required

# How far each rule has been evaluated: a refresh that was killed goes on from here.
checkpoints = sa.Table(
    "alert_watches",
    metadata,
    sa.Column("rule", sa.Text, primary_key=True),
    sa.Column("analysis", sa.Text, primary_key=True),
    sa.Column("dataset", sa.Text, primary_key=True),
    required("rule_digest", sa.Text),
    sa.Column("run_id", sa.BigInteger, sa.ForeignKey("runs.id")),
    sa.Column("defaults_digest", sa.Text, nullable=False, server_default=""),
    # In place of a run, for a rule on a loaded series.
    sa.Column("input_version", sa.Text, nullable=False, server_default=""),
    sa.Column("data_through", sa.Text),
)

# The thresholds that users have given to default rules, as of the last evaluation.
thresholds = sa.Table(
    "rule_thresholds",
    metadata,
    sa.Column("rule", sa.Text, primary_key=True),
    required("dataset", sa.Text),  # a glob
    required("above", sa.Double),
)

# The datasets whose first load has been summarised in a message.
summaries = sa.Table(
    "alert_summaries",
    metadata,
    sa.Column("analysis", sa.Text, primary_key=True),
    sa.Column("dataset", sa.Text, primary_key=True),
)

episodes = sa.Table(
    "alert_episodes",
    metadata,
    identity(),
    required("is_open", sa.Boolean),
    required("news", sa.Text),  # what recipients have yet to hear; empty if nothing
    sa.Index(None, "is_open"),
    sa.Index(None, "news"),
)

# Only appended, so that an alert can be shown as it stood on any day.
versions = sa.Table(
    "alert_versions",
    metadata,
    identity(),
    required("episode_id", sa.BigInteger, sa.ForeignKey("alert_episodes.id")),
    required("rule", sa.Text),
    required("dataset", sa.Text),
    required("subject", sa.Text),
    required("indicator", sa.Text),
    required("title", sa.Text),
    required("severity", sa.Text),
    required("state", sa.Text),
    required("cause", sa.Text),
    required("first_period", sa.Text),
    required("period", sa.Text),
    required("value", sa.Double),
    required("threshold", sa.Double),
    required("measure", sa.Text),
    required("reading", sa.Text),
    required("behind", sa.JSON),
    required("ending", sa.Text),
    sa.Column("run_id", sa.BigInteger, sa.ForeignKey("runs.id")),
    required("changed_at", Moment),
    sa.Column("fired_at", Moment),
    sa.Column("kind", sa.Text, nullable=False, server_default=""),
    sa.Column("record", sa.Text, nullable=False, server_default=""),
    sa.Column("briefing_only", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index(None, "episode_id", "id"),
)

remarks = sa.Table(
    "alert_remarks",
    metadata,
    identity(),
    required("episode_id", sa.BigInteger, sa.ForeignKey("alert_episodes.id")),
    required("made_at", Moment),
    required("author", sa.Text),
    required("acknowledges", sa.Boolean),
    required("words", sa.Text),
)

silences = sa.Table(
    "alert_silences",
    metadata,
    identity(),
    required("rule", sa.Text),
    required("dataset", sa.Text),
    required("subject", sa.Text),
    required("starts_at", Moment),
    required("ends_at", Moment),
    required("author", sa.Text),
    required("reason", sa.Text),
)

outbox = sa.Table(
    "outbox",
    metadata,
    identity(),
    required("message_id", sa.Text),
    required("recipient", sa.Text),
    required("title", sa.Text),
    required("form", sa.Text),
    required("content", sa.LargeBinary),
    sa.Column("once_key", sa.Text),  # names a message that must be queued only once
    required("episode_ids", sa.JSON),
    required("queued_at", Moment),
    required("status", sa.Text),
    required("attempts", sa.Integer),
    sa.Column("attempted_at", Moment),
    required("problem", sa.Text),
    sa.Index(None, "status"),
)

records = sa.Table(
    "rule_records",
    metadata,
    identity(),
    required("rule", sa.Text),
    required("dataset", sa.Text),
    required("computed_at", Moment),
    required("record", sa.Text),  # JSON
)
