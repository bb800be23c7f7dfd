"""Quiz exports, answer keys and read options, tested on a synthetic quiz in each layout."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import xlrasch
from tests.support.synthetic_data import MODELS, simulate_score_frame, to_cell_rows
from xlrasch import RaschError, call
from xlrasch.core.options.settings import Settings
from xlrasch.data.subject_attributes import resolve_attribute_column
from xlrasch.hosts.cli import main
from xlrasch.pipeline import load_responses
from xlrasch.pipeline.options import resolve_options
from xlrasch.readers.sheet import Sheet
from xlrasch.readers.sources import create_response_reader, read_table

KEY, POINTS = "BDACAB", [1, 2.5, 1, 0.5, 4, 1]
ITEMS = [f"Q{number}" for number in range(1, 7)]
TOPICS = ["Capital?", "Which is correct", "River", "Longest day", "Planet", "Metal"]
NAMES = [f"{number:03}" for number in range(24)]
_rng = np.random.default_rng(5)
ANSWERS = [
    [correct_answer if _rng.random() < 0.4 else str(_rng.choice([*"ABCD", ""])) for correct_answer in KEY]
    for _ in NAMES
]
SCORES = [[int(answer == correct_answer) for answer, correct_answer in zip(row, KEY)] for row in ANSWERS]
CLASSES = ["7a", "7b", "7b"] * 8


def read_rows(rows, **options):
    return read_table(Sheet(rows, (1, 1)), resolve_options(Settings().with_options(options)).read)


def build_question_cells(row, build_cells):
    return [cell for parts in zip(row, KEY, POINTS) for cell in build_cells(*parts)]


def build_google_forms_export():
    def build_cells(answer, correct_answer, points):
        return [answer, f"{points * (answer == correct_answer):.2f} / {points}", ""]

    questions = ["Name", *TOPICS, "Essay"]
    return [
        [
            "Timestamp",
            "Total score",
            *(question + suffix for question in questions for suffix in ("", " [Score]", " [Feedback]")),
        ],
        *(
            [
                "2026/01/01",
                "3.00 / 10",
                name,
                "-- / 0",
                "",
                *build_question_cells(row, build_cells),
                "Words",
                "-- / 5",
                "",
            ]
            for name, row in zip(NAMES, ANSWERS)
        ),
    ]


def build_moodle_export(
    localized_terms=("Surname", "Status", "Finished", "In progress", "Grade", "Q.", "Overall average"),
):
    name_heading, state_heading, finished, in_progress, grade, question, average = localized_terms

    def build_cells(answer, correct_answer, points):
        return [f"{points * (answer == correct_answer):.2f}" if answer else "-"]

    point_headings = [f"{question} {number} /{points:.2f}" for number, points in enumerate([*POINTS, 0], 1)]
    return [
        [name_heading, "ID number", state_heading, f"{grade}/10.00", *point_headings],
        ["Late", "98", in_progress, "-", "1.00", *"-" * 6],
        *(
            [label, f"1{label}", finished, "4.00", *build_question_cells(row, build_cells), "0.00"]
            for label, row in zip(NAMES, ANSWERS)
        ),
        [average, "", "", "4.00 (24)", *["0.50 (24)"] * 7],
    ]


def build_zipgrade_export(heading_templates=("Stu{}", "PriKey{}", "Points{}", "Mark{}")):
    def build_cells(answer, correct_answer, points):
        return [answer, correct_answer, points * (answer == correct_answer), "XC"[answer == correct_answer]][
            : len(heading_templates)
        ]

    return [
        [
            "QuizName",
            "StudentID",
            "Earned Points",
            *(template.format(number) for number in range(1, 7) for template in heading_templates),
        ],
        *(["Test", name, 4, *build_question_cells(row, build_cells)] for name, row in zip(NAMES, ANSWERS)),
    ]


def build_answer_sheet(items=ITEMS):
    return [
        ["Student", "Class", *items],
        *([name, class_name, *row] for name, class_name, row in zip(NAMES, CLASSES, ANSWERS)),
    ]


def build_keyed_sheet(items=ITEMS, index=1, label="KEY"):
    rows = build_answer_sheet(items)
    return [*rows[:index], [label, "", *KEY], *rows[index:]]


SCORED_ROWS = [["Student", *ITEMS], *([name, *row] for name, row in zip(NAMES, SCORES))]
LAYOUTS = {
    "google forms": build_google_forms_export(),
    "moodle": build_moodle_export(),
    "moodle in german": build_moodle_export(
        ("Name", "Status", "Beendet", "In Bearbeitung", "Bewertung", "F", "Mittel")
    ),
    "zipgrade": build_zipgrade_export(),
    "zipgrade without points": build_zipgrade_export(("Stu{}", "PriKey{}")),
    "zipgrade in words": build_zipgrade_export(
        ("#{} Student Response", "#{} Primary Answer", "#{} Points Earned")
    ),
    "key first": build_keyed_sheet(),
    "key last": build_keyed_sheet(index=25, label="Answer key"),
    "key above the headings": build_keyed_sheet(index=0),
    "key under question texts": [["Term test"], [], *build_keyed_sheet(TOPICS)],
    "key and totals": [*build_keyed_sheet(), [], ["Correct", "", *np.sum(SCORES, 0).tolist()]],
    "key without headings": build_keyed_sheet()[1:],
    "total named in the last column": [[*row[1:], row[0]] for row in [*SCORED_ROWS, ["Total", *[9] * 6]]],
    "key named in the last column": [[*row[1:], row[0]] for row in build_keyed_sheet()],
    "separator row under the table": [*SCORED_ROWS, ["-----"]],
    "true and false": [
        SCORED_ROWS[0],
        *([name, *(str(bool(score)).upper() for score in row)] for name, *row in SCORED_ROWS[1:]),
    ],
}


@pytest.mark.parametrize("rows", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_returns_scores_and_classifies_every_column(rows):
    responses = read_rows(rows)
    assert responses.scores.tolist() == SCORES
    assert list(responses.subjects) == NAMES
    assert len(responses.column_roles) == max(map(len, rows))
    assert [column.heading for column in responses.column_roles if column.role == "item"] == list(
        responses.items
    )


@pytest.mark.parametrize("name", ["google-forms", "key-row", "moodle", "totals", "zipgrade"])
def test_sample_exports_match_scored_quiz_difficulties(shared, capsys, name):
    def read_item_measures(layout):
        with pytest.raises(SystemExit, match="0"):
            main(["analyze", str(shared / "exports" / f"quiz.{layout}.csv"), "--table", "items"])
        return [row[1] for row in csv.reader(capsys.readouterr().out.splitlines(keepends=True))]

    assert read_item_measures(name) == read_item_measures("scored")


@pytest.mark.parametrize("name", ["google forms", "moodle", "zipgrade", "key first"])
def test_unanswered_questions_can_be_missing(name):
    missing_mask = read_rows(LAYOUTS[name], unanswered="missing").scores < 0
    assert (missing_mask == (np.array(ANSWERS) == "")).all()


@pytest.mark.parametrize("name", ["google forms", "zipgrade"])
def test_export_with_answers_can_be_rescored(name):
    label = read_rows(LAYOUTS[name]).items[0]
    scores = read_rows(LAYOUTS[name], key={label: "C"}).scores
    assert scores[:, 0].tolist() == [row[0] == "C" for row in ANSWERS]
    assert scores[:, 1:].tolist() == [row[1:] for row in SCORES]


def test_ungraded_answer_is_missing():
    rows = build_moodle_export()
    rows[2][4] = "Requires grading"
    assert read_rows(rows).scores[0, 0] == -1


def test_google_forms_response_sheet_requires_key():
    rows = [
        ["Timestamp", "Score", "Name", *TOPICS],
        *(["1/1/2026", "3 / 6", name, *row] for name, row in zip(NAMES, ANSWERS)),
    ]
    with pytest.raises(RaschError, match="Set key="):
        read_rows(rows)
    assert read_rows(rows, key=KEY).scores.tolist() == SCORES
    assert read_rows(rows, key="River:A,Metal:B").scores.tolist() == [[row[2], row[5]] for row in SCORES]


def test_text_columns_are_items_with_recode():
    rows = [
        ["Name", "Ward", *TOPICS],
        *([name, "East", *(["No", "Yes"][score] for score in row)] for name, *row in SCORED_ROWS[1:]),
    ]
    with pytest.raises(RaschError, match="recode"):
        read_rows(rows)
    assert read_rows(rows, recode="no:0,yes:1").scores.tolist() == SCORES


def test_items_in_rows():
    rows = [["Term test"], [], *map(list, zip(*build_keyed_sheet()))]
    responses = read_rows(rows, items_in="rows")
    assert (responses.scores.tolist(), list(responses.items)) == (SCORES, ITEMS)
    rows[5][3] = "#N/A"
    with pytest.raises(RaschError, match="D6"):
        read_rows(rows, items_in="rows")


def test_ambiguous_column_raises_error_unless_option_classifies_it():
    rows = [[*row, cell] for row, cell in zip(SCORED_ROWS, ["Treated", *[0, 1] * 12])]
    with pytest.raises(RaschError, match=r"keep=Treated.*drop_items=Treated"):
        read_rows(rows)
    assert read_rows(rows, keep="treated").items[-1] == "Treated"
    assert read_rows(rows, drop_items="Treated").items == read_rows(rows, groups="Treated").items == ITEMS
    assert read_rows(rows, labels="Treated").subjects == [0, 1] * 12


def test_subject_labeled_key_is_included():
    rows = [*SCORED_ROWS[:9], ["Key", *SCORES[8]], *SCORED_ROWS[10:]]
    assert read_rows(rows).scores.tolist() == SCORES


@pytest.mark.parametrize("span", [slice(None), slice(2, None), slice(2, -2), slice(4, -2), slice(3, -2)])
def test_group_cells_are_aligned_with_subject_rows(span):
    table = build_keyed_sheet()
    blank_row = [None] * 8
    rows = [
        ["Test", *blank_row[1:]],
        blank_row,
        *table[:9],
        blank_row,
        *table[9:],
        blank_row,
        ["Total", None, *[9] * 6],
    ]
    options = resolve_options(Settings().with_options({"groups": [row[1] for row in rows][span]})).read
    responses = read_table(Sheet(rows), options)
    assert list(resolve_attribute_column(responses, "groups", options.groups)) == CLASSES


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("has_numeric_labels", [False, True])
def test_layout_detection_matches_rasch_item_on_plain_table(model, has_numeric_labels):
    data = simulate_score_frame(model, 40, 6, missing_rate=0.1)
    rows = to_cell_rows(
        data.set_axis(range(1, 41)).set_axis(range(1, 7), axis=1) if has_numeric_labels else data
    )
    for table_function, real_statistics_function in (
        ("RASCH_ITEMSTATS", "RASCH_ITEM"),
        ("RASCH_SUBJSTATS", "RASCH_SUBJ"),
    ):
        measure_by_label = {row[0]: row[1] for row in call(table_function, rows)[1:]}
        assert all(measure_by_label[row[0]] == row[1] for row in call(real_statistics_function, rows))


def test_dataframe_key_row_is_applied():
    headings, *rows = build_keyed_sheet()
    frame = pd.DataFrame(rows, columns=headings).set_index("Student")
    assert load_responses(create_response_reader(frame), Settings()).scores.tolist() == SCORES
    assert list(xlrasch.fit(frame).subjects.index) == NAMES


def test_text_file_is_read_without_calamine():
    program = (
        "import sys, pathlib, xlrasch; sys.modules['python_calamine'] = None; "
        "xlrasch.fit(pathlib.Path(xlrasch.__file__).parent / 'examples' / 'quiz.csv')"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_note_quotes_key_label_from_any_column():
    rows = [["No", "Name", *ITEMS], [0, "KEY", *KEY]]
    rows += [[number, name, *row] for number, (name, row) in enumerate(zip(NAMES, ANSWERS), 1)]
    assert 'The key is in row 2 ("KEY").' in read_rows(rows).notes


@pytest.mark.parametrize("option", ["groups", "covariates"])
def test_attribute_column_is_not_reported_as_excluded(option):
    rows = [
        ["ID", "Sex", "Age", *ITEMS],
        *([name, sex, 12, *row] for name, sex, row in zip(NAMES, "FM" * 12, SCORES)),
    ]
    assert read_rows(rows, **{option: "sex"}).notes == ("Left out 1 column of other data: Age.",)
