"""The briefing's editions: draft one, read it, approve it, and get it again."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from monitor import page
from monitor.alerts.delivery import deliver
from monitor.briefing import editions
from monitor.briefing.editions import DraftChoices
from monitor.briefing.outline import SECTIONS, join_commentary, long_date, split_commentary
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport
from monitor.errors import MonitorError
from monitor.overview.messages import listed
from monitor.store.editions import Edition, edition_file, list_editions

NEW = "new"
FILES = {"docx": "Word", "html": "Web page", "xlsx": "Workbook"}
PREVIEW_HEIGHT = 760
NO_RECIPIENTS = "It has no recipients, so approving it sends nothing. briefing_to sets them."


def content_of(edition: Edition, file_format: str) -> bytes:
    with database.reading() as connection:
        return edition_file(connection, edition, file_format)


def state_in_words(stored: list[Edition]) -> str:
    if waiting := [each for each in stored if each.state == "draft"]:
        return f"Edition {waiting[-1].id} is a draft, and waits for approval."
    if not stored or stored[-1].approved_at is None:
        return "No briefing has been issued."
    return f"Edition {stored[-1].id} was issued on {long_date(stored[-1].approved_at.date())}."


def ask_choices(saved: DraftChoices, key: str) -> DraftChoices:
    written = split_commentary(saved.commentary)
    hint = "Markdown: **bold**, *italics*, and lists that begin with - or 1."
    typed = {"": st.text_area("Commentary", written.get("", ""), key=f"text-{key}-", help=hint)}
    with st.expander("Commentary by section"):
        for name, section in SECTIONS.items():
            box = f"text-{key}-{name}"
            typed[name] = st.text_area(section.title, written.get(name, ""), key=box, height=68)
    sections = st.pills(
        "Sections",
        list(SECTIONS),
        selection_mode="multi",
        default=saved.sections,
        format_func=lambda name: SECTIONS[name].title,
        key=f"sections-{key}",
    )
    is_masked = st.checkbox("Mask the names of banks and borrowers", saved.is_masked, f"mask-{key}")
    with_comments = st.checkbox("Carry in comments on alerts", saved.with_comments, f"said-{key}")
    commentary = join_commentary(typed)
    return replace(
        saved,
        author=page.ask_name().name,
        commentary=saved.commentary if split_commentary(commentary) == written else commentary,
        sections=[name for name in SECTIONS if name in sections],
        is_masked=is_masked,
        with_comments=with_comments,
    )


def show_form(edition: Edition | None) -> None:
    # What a reader types belongs to their own form, whatever others save meanwhile.
    key = str(edition.id) if edition else f"{NEW}-{st.session_state.setdefault('saves', 0)}"
    # A button acts on the draft that was on the screen, which someone may since have replaced.
    seen, st.session_state[f"seen-{key}"] = st.session_state.get(f"seen-{key}", edition), edition
    saved = DraftChoices.of(seen, "") if seen else DraftChoices.by_default(settings, "")
    with st.form(f"edition-{key}", border=False, enter_to_submit=False):
        choices = ask_choices(saved, key)
        audience = f"Once approved it goes to {listed(saved.recipients)}."
        page.text(audience if saved.recipients else NO_RECIPIENTS, quiet=True)
        with st.container(horizontal=True):
            saves = st.form_submit_button("Save draft", type="secondary" if edition else "primary")
            words = "Approve and send" if saved.recipients else "Approve"
            approves = edition and st.form_submit_button(words, type="primary")
            discards = edition and st.form_submit_button("Discard", type="tertiary")
    if not (saves or approves or discards):
        return
    if not choices.author:
        raise MonitorError("Give your name, for the record.")
    if saves:
        with st.spinner("Drawing the briefing", show_time=True):
            made = editions.draft(database, settings, choices, utc_now(), replacing=seen)
        st.query_params["edition"] = str(made.id)
        st.session_state["saves"] = st.session_state.get("saves", 0) + 1
    elif discards:
        editions.discard(database, seen)
        st.query_params["edition"] = NEW
    elif replace(choices, author="") != saved:
        raise MonitorError("The form differs from the saved draft. Save it and read it first.")
    else:
        editions.approve(database, seen, choices.author, utc_now())
        if settings.smtp_url:  # otherwise the service sends it
            deliver(database, settings, utc_now(), JobReport())
    st.rerun()


def return_unsaved(edition: Edition) -> None:
    """Someone else may approve or discard a draft while this reader writes in it."""
    boxes = {name: f"text-{edition.id}-{name}" for name in ("", *SECTIONS)}
    typed = join_commentary({name: st.session_state.get(box, "") for name, box in boxes.items()})
    if typed and split_commentary(typed) != split_commentary(edition.commentary):
        words = f"Edition {edition.id} is {edition.state} now, so what you wrote was not saved:"
        page.note(words, "warning")
        st.code(typed, language=None, wrap_lines=True)


def show_edition(edition: Edition) -> None:
    for warning in edition.warnings:
        page.note(warning, "warning")
    if edition.state == "approved":
        page.text(f"{editions.stamp_of(edition)}.")
        for line in editions.deliveries_of(database, edition):
            page.text(line, quiet=True)
    elif editions.is_outdated(database, edition):
        page.note("Newer results exist than this draft holds. Save it again to take them in.")
    with st.container(horizontal=True):
        for name, label in FILES.items():
            page.download(label, partial(content_of, edition, name), "briefing", name)
    st.iframe(content_of(edition, "html").decode(), height=PREVIEW_HEIGHT)


def show_record(stored: list[Edition]) -> None:
    rows = [
        {
            "edition": each.id,
            "state": each.state,
            "as of": str(each.as_of.date()),
            "author": each.author,
            "approver": each.approver,
            "approved at": each.approved_at,
            "recipients": ", ".join(each.recipients),
            "runs": ", ".join(map(str, each.runs)),
            **{f"SHA-256, {name}": each.sha256[name] for name in FILES},
        }
        for each in reversed(stored)
    ]
    meaning = (
        "An approved edition never changes. A file with one of these hashes is the one issued."
    )
    page.show_table(pd.DataFrame(rows), title="Every edition", how_to_read=meaning)


database, settings, moment = page.database(), page.settings(), page.as_of()
page.title("Briefings", "Draft the committee's briefing, approve it, and prove later what it said.")
with database.reading() as connection:
    every = list_editions(connection)
for closed in (each for each in every if each.state != "draft"):
    return_unsaved(closed)
stored = [
    each
    for each in every
    if each.state != "discarded" and (not moment or (each.approved_at or utc_now()) < moment)
]
if not (stored or page.published().runs):
    page.stop_empty()
page.finding(state_in_words(stored))
by_key = {str(each.id): each for each in reversed(stored)}
if options := [*by_key, *([] if moment else [NEW])]:
    names = {key: f"{key} · {each.title} · {each.state}" for key, each in by_key.items()}
    names[NEW] = "A new draft"
    key = page.choose(
        "Edition", options, key="edition", names=names.__getitem__, width=520, pin=True
    )
    chosen = by_key.get(key)
    if chosen is None or (chosen.state == "draft" and not moment):
        try:
            show_form(chosen)
        except MonitorError as error:
            page.note(str(error), "warning")
    if chosen:
        show_edition(chosen)
if stored:
    show_record(stored)
