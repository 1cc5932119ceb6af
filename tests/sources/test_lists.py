"""The lists beside a dataset."""

import pytest

from monitor.core.entities import Entities
from monitor.kinds import COLUMNS, Kind
from tests.sources.helpers import rows


def test_a_failure_counts_once_and_on_the_last_day_of_its_period(load):
    text = "Bank,Date,Name\n007,2009Q3,A\n8,2010-05-14,B\n8,2009-02-06,B\n"
    result = load(text, Kind.FAILURES)
    assert rows(result) == [("007", "2009-09-30"), ("8", "2009-02-06")]
    assert result.notes == ("left out 1 row of banks that had failed before (row 3)",)


def test_the_fdics_export_gives_failures_and_not_assistance(load):
    text = (
        "CERT,FAILDATE,NAME,RESTYPE\n"
        "1,4/5/2009,A,FAILURE\n2,1/2/2009,B,ASSISTANCE\n,3/4/1950,C,FAILURE\n"
    )
    result = load(text, Kind.FAILURES)
    assert rows(result) == [("1", "2009-04-05")]
    assert len(result.notes) == 2


def test_the_fdics_list_of_failed_banks_is_read(load):
    text = "Bank Name ,City ,Cert ,Closing Date \nA,Town,27,26-Apr-24\n"
    assert rows(load(text, Kind.FAILURES)) == [("27", "2024-04-26")]


def test_further_rows_of_an_entity_add_aliases(load):
    text = "id,name,alias,parent,country\nA1,Alder,Old Alder,9.0,NA\nA1,,Alder AG,,\nTotal,,,,\n"
    result = load(text, Kind.ENTITIES)
    assert tuple(result.frame) == COLUMNS[Kind.ENTITIES]
    assert rows(result) == [
        ("A1", "Alder", "Old Alder", "9", "NA"),
        ("A1", "Alder", "Alder AG", "9", "NA"),
        ("Total", "", "", "", ""),
    ]


def test_a_holding_that_files_covers_its_subsidiaries_at_any_depth(load):
    entities = Entities(load("id,parent\nB,M\nM,H\nH,T\nC,T\n", Kind.ENTITIES).frame)
    assert entities.group(["B", "C", "X"]).tolist() == ["T", "T", "X"]
    assert entities.outermost(["B", "H", "C", "X"]).tolist() == [False, True, True, True]


def test_only_an_id_is_needed(load):
    assert rows(load("LEI;Bank name\nX;Alder\n", Kind.ENTITIES)) == [("X", "Alder", "", "", "")]


def test_an_alias_of_two_entities_is_pointed_out(load):
    assert "row 3 has two ids" in load("id,alias\nA,First\nB,FIRST\n", Kind.ENTITIES).notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,name\nA,Alder\nA,Birch\n", "row 3, column 'name': 'Birch' is not the name"),
        ("id,parent\nA,B\nB,A\n", "the parents form a circle"),
        ("id,name\n,Alder\n", "row 2, column 'id': the cell is empty"),
        ("name,country\nAlder,DE\n", "no column 'id'"),
    ],
)
def test_a_faulty_list_of_entities_is_refused(refusal, text, message):
    assert message in refusal(text, Kind.ENTITIES)


@pytest.mark.parametrize("form", ['"2,002"', "2002.0", "2.002E+03"])
def test_a_parent_that_a_spreadsheet_formatted_is_its_id(load, form):
    frame = load(f"id,parent\n1017,{form}\n2002,\n", Kind.ENTITIES).frame
    assert frame["parent"].tolist() == ["2002", ""]
