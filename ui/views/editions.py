"""The briefing's editions: draft one, read it, approve it, and get it again."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from monitor import page
from monitor.alerts.delivery import deliver
from monitor.briefing import editions
from monitor.briefing.editions import DraftChoices
from monitor.briefing.outline import SECTIONS, join_commentary, split_commentary
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport
from monitor.core.users import Action, Role, User
from monitor.core.words import long_date
from monitor.errors import MonitorError
from monitor.settings import load_settings
from monitor.store.editions import Edition, edition_file, list_editions

NEW = "new"
FILES = {"docx": "Word", "html": "Web page", "xlsx": "Workbook"}
WITHOUT_FILES = {
    "discarded": "This draft was discarded. Save it to bring it back.",
    "lost": "This edition was lost to a restore. The backup that was made then holds its files.",
}
PREVIEW_HEIGHT = 760
NO_RECIPIENTS = "It has no recipients, so approving it sends nothing. briefing_to sets them."


def content_of(edition: Edition, file_format: str) -> bytes:
    with database.reading() as connection:
        return edition_file(connection, edition, file_format)


def state_in_words(stored: list[Edition]) -> str:
    if waiting := [edition for edition in stored if edition.state == "draft"]:
        return f"Edition {waiting[-1].id} is a draft, and waits for approval."
    issued = [(edition.approved_at, edition.id) for edition in stored if edition.approved_at]
    if not issued:
        return "No briefing has been issued." if is_analyst else "No masked briefing was issued."
    return f"Edition {max(issued)[1]} was issued on {long_date(max(issued)[0].date())}."


def is_shown(edition: Edition) -> bool:
    if not is_analyst:  # an earlier release's mask let banks be identified
        is_masked = edition.is_masked and edition.issued_before is not None
        return is_masked and edition.state == "approved"
    return not moment or (edition.approved_at or utc_now()) < moment


def form_key(edition: Edition | None) -> str:
    """Each saving has a form of its own, so that none can overwrite or approve a later one."""
    if edition is None:
        return f"{NEW}-{st.session_state.setdefault('saves', 0)}"
    return f"{edition.id}-{edition.state}-{edition.drafted_at.timestamp()}"


def ask_choices(saved: DraftChoices, key: str) -> DraftChoices:
    """These are in no `st.form`, which would lose what is typed on a visit to another view."""
    written = split_commentary(saved.commentary)
    kept: dict[str, Any] = {"persist_state": "session"}

    def ask_text(label: str, name: str, **options: Any) -> str:
        box = f"text-{key}-{name}"
        return str(st.text_area(label, written.get(name, ""), key=box, **kept, **options))

    hint = "Markdown: **bold**, *italics*, and lists that begin with - or 1."
    typed = {"": ask_text("Commentary", "", help=hint)}
    with st.expander("Commentary by section"):
        typed |= {name: ask_text(part.title, name, height=68) for name, part in SECTIONS.items()}
    sections = st.pills(
        "Sections",
        list(SECTIONS),
        selection_mode="multi",
        default=[name for name in saved.sections if name in SECTIONS],
        format_func=lambda name: SECTIONS[name].title,
        key=f"sections-{key}",
        **kept,
    )
    masks, carries = "Mask the names of banks and borrowers", "Carry in comments on alerts"
    commentary = join_commentary(typed)
    return replace(
        saved,
        commentary=saved.commentary if split_commentary(commentary) == written else commentary,
        sections=[name for name in SECTIONS if name in sections],
        is_masked=st.checkbox(masks, saved.is_masked, f"mask-{key}", **kept),
        with_comments=st.checkbox(carries, saved.with_comments, f"said-{key}", **kept),
    )


def show_form(edition: Edition | None) -> None:
    key = form_key(edition)
    saved = DraftChoices.of(edition) if edition else DraftChoices.by_default(settings)
    choices, user = ask_choices(saved, key), page.ask_name()
    recipients, pending = editions.recipients_of(settings), None
    audience = f"Once approved it goes to {', '.join(recipients)}." if recipients else NO_RECIPIENTS
    page.text(audience, quiet=True)
    if edition:
        forms[edition.id] = edition
        pending = edition if edition.state == "draft" else None
    may_approve = pending and not show_doubts(pending) and user.may(Action.APPROVE, pending.author)
    if pending and not user.may(Action.APPROVE, pending.author):
        page.text(f"It waits for an approver other than {pending.author}.", quiet=True)
    with st.container(horizontal=True):
        saves = st.button("Save draft", f"save-{key}", type="secondary" if pending else "primary")
        words = "Approve and send" if recipients else "Approve"
        approves = may_approve and st.button(words, f"approve-{key}", type="primary")
        discards = pending and st.button("Discard", f"discard-{key}", type="tertiary")
    if saves:
        with st.spinner("Drawing the briefing", show_time=True):
            made = editions.draft(
                database, settings, choices, user, utc_now(), replacing=edition, once=True
            )
            forms[made.id] = made
            st.query_params["edition"] = str(made.id)
            st.session_state["saves"] = st.session_state.get("saves", 0) + (edition is None)
        st.rerun()
    elif pending and discards:
        question = f"Discard edition {pending.id}, by {pending.author}? Saving brings it back."
        discard = partial(editions.discard, database, pending, user, utc_now())
        page.confirm(Action.DISCARD, user, question, discard)
    elif pending and approves:
        if choices != saved:
            raise MonitorError("The form differs from the saved draft. Undo your change, or save.")
        ask_to_approve(pending, user, audience)


def show_doubts(edition: Edition) -> bool:
    """Say what an approver should know of a draft, and whether it has to be saved again."""
    with database.reading() as connection:
        reasons = editions.objections(connection, settings, edition, utc_now())
    if reasons:
        advice = "Once the results are refreshed, save it again to renew it."
        page.note(f"It cannot be approved. {' '.join(reasons)} {advice}", "warning")
    elif editions.is_outdated(database, edition):
        page.note("Newer results exist than this draft holds. Save it again to take them in.")
    for warning in edition.warnings:
        page.note(warning, "warning")
    return bool(reasons)


def ask_to_approve(edition: Edition, user: User, audience: str) -> None:
    def approve() -> None:
        if editions.recipients_of(load_settings(settings.home)) != editions.recipients_of(settings):
            raise MonitorError("The recipients have changed. Close this, and approve it again.")
        editions.approve(database, settings, edition, user, utc_now(), despite_names=True)
        if settings.smtp_url:  # otherwise the service sends it
            deliver(database, settings, utc_now(), JobReport())

    names = "It is masked." if edition.is_masked else "It names banks."
    question = f"Approve edition {edition.id}, “{edition.title}”, for good? {names} {audience}"
    override = "Approve it despite the names in its commentary" if edition.warnings else ""
    page.confirm(Action.APPROVE, user, " ".join([question, *edition.warnings]), approve, override)


def return_unsaved(edition: Edition) -> None:
    """Hand back what this user wrote in a draft that has since been saved again or closed."""
    if (seen := forms.get(edition.id, edition)) == edition:
        return
    boxes = {name: f"text-{form_key(seen)}-{name}" for name in ("", *SECTIONS)}
    typed = join_commentary({name: st.session_state.get(box, "") for name, box in boxes.items()})
    known = [split_commentary(text) for text in ("", seen.commentary, edition.commentary)]
    if split_commentary(typed) not in known:
        unsaved[edition.id] = typed
    if edition.state == "draft":
        news = f"{edition.author} saved edition {edition.id} again after you opened it."
        page.note(f"{news} This is the new draft: read it first.", "warning")
    del forms[edition.id]


def show_edition(edition: Edition) -> None:
    if edition.state in WITHOUT_FILES:
        page.note(WITHOUT_FILES[edition.state])
        return
    if edition.state == "approved":
        page.text(f"{editions.stamp_of(edition)}.")
        for line in editions.deliveries_of(database, edition) if is_analyst else ():
            page.text(line, quiet=True)
    stem = "draft-briefing" if edition.state == "draft" else "briefing"
    with st.container(horizontal=True):
        for name, label in FILES.items():
            page.download(label, partial(content_of, edition, name), stem, name)
    st.iframe(content_of(edition, "html").decode(), height=PREVIEW_HEIGHT)


def show_record(stored: list[Edition]) -> None:
    rows = [
        {
            "edition": edition.id,
            "state": edition.state,
            "as of": str(edition.as_of.date()),
            **page.fields_of(edition, "author", "approver", "approved_at"),
            "recipients": ", ".join(edition.recipients),
            "runs": ", ".join(map(str, edition.runs)),
            **{f"SHA-256, {name}": edition.sha256.get(name) for name in FILES},
        }
        for edition in reversed(stored)
    ]
    meaning = (
        "An approved edition never changes. A file with one of these hashes is the one issued."
    )
    page.show_table(pd.DataFrame(rows), title="Every edition", how_to_read=meaning)


database, moment, is_analyst = page.database(), page.as_of(), page.user().has(Role.ANALYST)
# Read afresh, since the recipients and the analyses' settings may have changed since the start.
settings = load_settings(page.settings().home)
forms: dict[int, Edition] = st.session_state.setdefault("drafts as last shown", {})
unsaved: dict[int, str] = st.session_state.setdefault("unsaved commentary", {})
lead = "Draft the committee's briefing, approve it, and prove later what it said."
page.title(
    "Briefings", lead if is_analyst else "The masked briefings that the committee was given."
)
with database.reading() as connection:
    stored = list(filter(is_shown, list_editions(connection)))
for edition in stored:
    return_unsaved(edition)
for number, typed in unsaved.items():
    page.note(f"Edition {number} changed meanwhile, so what you wrote was not saved:", "warning")
    st.code(typed, language=None, wrap_lines=True)
    if st.button("Dismiss", f"dismiss-{number}"):
        del unsaved[number]
        st.rerun()
if is_analyst and not (stored or page.published().runs):
    page.stop_empty()
page.finding(state_in_words(stored))
by_key = {str(edition.id): edition for edition in reversed(stored)}
may_draft = is_analyst and not moment
names = {key: f"{key} · {edition.title} · {edition.state}" for key, edition in by_key.items()}
if options := names | ({NEW: "A new draft"} if may_draft else {}):
    latest = next(
        (key for key, edition in by_key.items() if edition.state not in WITHOUT_FILES), NEW
    )
    shown = st.session_state.get("edition shown", latest)
    key = page.choose("Edition", options, key="edition", default=shown, width=520, pin=True)
    st.session_state["edition shown"] = key
    chosen = by_key.get(key)
    if may_draft and (chosen is None or chosen.state in ("draft", "discarded")):
        try:
            show_form(chosen)
        except MonitorError as error:
            page.note(str(error), "warning")
    if chosen:
        show_edition(chosen)
if stored and is_analyst:
    show_record(stored)
