"""Asking who acts, and asking first before what is hard to undo."""

from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from monitor.core.users import Action, User
from monitor.errors import MonitorError
from monitor.page import state
from monitor.page.elements import note, text


def ask_name(key: str = "author") -> User:
    """Who acts, with a box for their name if the page cannot tell it."""
    if (user := state.user()).name:
        return user
    name = st.text_input("Your name", key=key, max_chars=200, persist_state="session")
    return replace(user, name=" ".join(name.split()))


def confirm(
    action: Action, user: User, question: str, act: Callable[[], object], condition: str = ""
) -> None:
    """Ask in a dialog, act on a yes, and then draw the view again.

    Args:
        action: What is to be done. It labels the button.
        user: Who does it.
        question: It names the object, and may hold users' text.
        act: Bound to that object, whatever the view shows by then.
        condition: The label of a box that must be ticked first. Never users' text.
    """
    try:
        user.check(action)
    except MonitorError as error:
        note(str(error), "warning")
    else:
        _ask(action, question, act, condition)


@st.dialog("Are you sure?")
def _ask(action: Action, question: str, act: Callable[[], object], condition: str) -> None:
    text(question)
    is_met = not condition or st.checkbox(condition)
    with st.container(horizontal=True):
        agrees = st.button(f"Yes, {action}", type="primary", disabled=not is_met)
        # A sign-in may run out while the question stands.
        if st.button("Cancel") or state.visitor() is None:
            st.rerun()
    if agrees and is_met:
        try:
            with st.spinner("Working. A refresh that is running ends first.", show_time=True):
                act()
        except (MonitorError, OSError) as error:
            note(str(error), "warning")
        else:
            st.rerun()
