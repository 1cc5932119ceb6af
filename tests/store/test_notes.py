import pickle
from copy import deepcopy

from monitor.core.clock import utc_now
from monitor.core.notes import Note, Topic
from monitor.kinds import Kind
from monitor.store import loads, recording

CAVEAT = Note("Two are left out.", Topic.NOT_COVERED, banks=["7", "9"], figures={"share": 0.25})


def fields(note):
    return str(note), vars(Note.of(note))


def test_a_note_keeps_its_facts_on_the_way_to_another_process():
    assert fields(pickle.loads(pickle.dumps(CAVEAT))) == fields(deepcopy(CAVEAT)) == fields(CAVEAT)


def test_plain_text_may_name_any_bank():
    assert Note.of("Anything.").banks is None
    assert Note("No name.").banks == ()


def test_notes_come_back_from_the_store_as_they_went_in(each_database, database):
    notes = [CAVEAT, "Plain text.", Note("No name.")]
    with database.writing() as connection:
        event, now = loads.LoadEvent.LOAD, utc_now()
        load_id = recording._begin(connection, event, Kind.SERIES, "", now, now)
        for note in notes:
            loads.add_note(connection, load_id, note)
        stored = loads.get_load(connection, load_id).notes
    assert list(map(fields, stored)) == list(map(fields, notes))
