"""Each platform's export, built from a known score matrix."""

import random
from contextlib import suppress
from functools import partial
from itertools import chain

import numpy as np
import pytest

from xlrasch import RaschError
from xlrasch.core.options.settings import Settings
from xlrasch.pipeline.options import resolve_options
from xlrasch.readers.sheet import Sheet
from xlrasch.readers.sources import read_table

SUBJECT_COUNT, ITEM_COUNT = 24, 6
_rng = np.random.default_rng(16)
_logits = np.linspace(-1.5, 1.5, SUBJECT_COUNT)[:, None] - np.linspace(-0.5, 0.5, ITEM_COUNT)
SCORES = (_logits + _rng.logistic(size=_logits.shape) > 0).astype(int).tolist()
RATINGS = np.clip(np.round(2 + _logits + _rng.normal(0, 0.7, _logits.shape)), 0, 4).astype(int).tolist()
OPTIONS = ["Oak", "Elm", "Ash", "Fir"]
KEY = ["Elm", "Oak", "Fir", "Ash", "Elm", "Fir"]
TEXTS = [f"Which tree has {part}?" for part in ("wings", "acorns", "cones", "keys", "ridges", "needles")]
LONG_TEXT = "Read the passage about the forest on the northern slope, and say which tree is the oldest there."
START, END = "2026-03-02 10:00:00", "2026-03-02 10:20:00"


def get_name(subject):
    return f"Pupil {chr(65 + subject)}"


def get_email(subject):
    return f"p{subject}@example.org"


def list_responses(subject, scores):
    """Return (answer, score) for each item."""
    return [
        (key if score else OPTIONS[(OPTIONS.index(key) + 1 + subject % 3) % 4], score)
        for key, score in zip(KEY, scores)
    ]


def flatten(groups):
    return list(chain.from_iterable(groups))


# An attempt is (subject, attempt number, scores).
ATTEMPTS = [(subject, 1, scores) for subject, scores in enumerate(SCORES)]
ANSWERS = [[answer for answer, _ in list_responses(*each)] for each in enumerate(SCORES)]


def build_microsoft_forms(
    attempts=ATTEMPTS, texts=TEXTS, prefixes=("Points - ", "Feedback - "), is_english=True
):
    headings = ["ID", "Start time", "Completion time", "Email", "Name", "Total points"]
    if not is_english:
        headings = ["Id", "Hora de início", "Hora de conclusão", "Email", "Nome", "Total de pontos"]
    return [
        [*headings, *((prefix + text)[:255] for text in texts for prefix in ("", *prefixes))],
        *(
            [
                100 * number + subject,
                START,
                END,
                get_email(subject),
                get_name(subject),
                sum(scores),
                *flatten(
                    [answer, 10 * score, None][: len(prefixes) + 1]
                    for answer, score in list_responses(subject, scores)
                ),
            ]
            for subject, number, scores in attempts
        ),
    ]


def build_google_forms(attempts=ATTEMPTS, texts=TEXTS, suffixes=(" [Score]", " [Feedback]")):
    return [
        ["Timestamp", "Username", "Total score", *(text + end for text in texts for end in ("", *suffixes))],
        *(
            [
                START,
                get_email(subject),
                f"{sum(scores)}.00 / 6",
                *flatten(
                    [answer, f"{score}.00 / 1", ""] for answer, score in list_responses(subject, scores)
                ),
            ]
            for subject, _, scores in attempts
        ),
    ]


def build_moodle(attempts=ATTEMPTS, texts=TEXTS, is_english=True, has_answers=False):
    if is_english:
        headings = ["Last name", "First name", "Email address", "Status", "Started", "Completed", "Duration"]
        grade, state, month, caption = "Grade/6.00", "Finished", "March", "Overall average"
        templates = ["Question {}", "Response {}", "Right answer {}"] if has_answers else ["Q. {} /1.00"]
    else:
        headings = ["Nazwisko", "Imię", "E-mail", "Stan", "Rozpoczęto", "Ukończono", "Czas"]
        grade, state, month, caption = "Ocena/6", "Ukończone", "marca", "Ogólna średnia"
        templates = ["Pytanie {}", "Odpowiedź {}", "Poprawna odpowiedź {}"] if has_answers else ["Pyt. {} /1"]
    rows = [[*headings, grade, *(each.format(n) for n in range(1, ITEM_COUNT + 1) for each in templates)]]
    for subject, number, scores in attempts:
        time = f"{number} {month} 2026  9:00 AM"
        responses = zip(texts, list_responses(subject, scores), KEY)
        cells = (
            flatten([text, answer, key] for text, (answer, _), key in responses) if has_answers else scores
        )
        rows.append(
            [get_name(subject), "Kim", get_email(subject), state, time, time, "9 min", sum(scores), *cells]
        )
    return rows if has_answers else [*rows, [caption, *[""] * 6, "3.00", *["0.50"] * ITEM_COUNT]]


def build_zipgrade(attempts=ATTEMPTS):
    stems = ("Stu", "PriKey", "Points", "Mark")
    return [
        ["QuizName", "FirstName", "LastName", "StudentID"]
        + [f"{stem}{number}" for number in range(1, ITEM_COUNT + 1) for stem in stems],
        *(
            [
                "Average",
                "Kim",
                get_name(subject),
                500 + subject,
                *flatten(
                    [answer, key, score, "XC"[score]]
                    for key, (answer, score) in zip(KEY, list_responses(subject, scores))
                ),
            ]
            for subject, _, scores in attempts
        ),
    ]


def build_canvas_classic(attempts=ATTEMPTS, texts=TEXTS, is_english=True):
    headings = ["name", "id", "section", "section_id", "submitted", "attempt"]
    if not is_english:
        headings = ["nombre", "identificación", "sección", "id_sección", "entregado", "intento"]
    return [
        [*headings, *flatten([f"{70 + n}: {text}", "1.0"] for n, text in enumerate(texts)), "score"],
        *(
            [
                get_name(subject),
                500 + subject,
                "Biology",
                9,
                f"{END} UTC",
                number,
                *flatten(list_responses(subject, scores)),
                sum(scores),
            ]
            for subject, number, scores in attempts
        ),
    ]


def build_canvas_new_quiz(attempts=ATTEMPTS, texts=TEXTS):
    return [
        [
            "Name",
            "ID",
            "SectionIDs",
            "SectionNames",
            "Submitted",
            "ElapsedTime",
            "Attempt",
            *flatten(["ItemID", "ItemType", text, "EarnedPoints", "Status"] for text in texts),
        ],
        *(
            [
                get_name(subject),
                500 + subject,
                9,
                "Biology",
                f"{END} UTC",
                "00:20:00",
                number,
                *flatten(
                    [70 + item, "choice", *response, "Graded"]
                    for item, response in enumerate(list_responses(subject, scores))
                ),
            ]
            for subject, number, scores in attempts
        ),
    ]


def build_blackboard(attempts=ATTEMPTS, texts=TEXTS, is_long=False, is_english=True):
    """Each subject's questions are in another order, except the first subject's."""
    headings = ["Username", "Last Name", "First Name"]
    stems = ["Question ID", "Question", "Answer", "Possible Points", "Auto Score", "Manual Score"]
    if not is_english:
        headings = ["Usuario", "Apellidos", "Nombre"]
        stems = ["ID de pregunta", "Pregunta", "Respuesta", "Puntos posibles", "Automática", "Manual"]
    rows = [headings + (stems if is_long else [f"{s} {n}" for n in range(1, ITEM_COUNT + 1) for s in stems])]
    for subject, _, scores in attempts:
        responses = list(zip(texts, list_responses(subject, scores)))
        offset = subject % ITEM_COUNT
        blocks = [
            [f"{stems[0]} {number}", f"<p>{text}</p>", answer, 2, *([0, 2] if score else [0, ""])]
            for number, (text, (answer, score)) in enumerate(responses[offset:] + responses[:offset], 1)
        ]
        user = [f"p{subject}", get_name(subject), "Kim"]
        rows += [user + block for block in blocks] if is_long else [user + flatten(blocks)]
    return rows


def build_brightspace(attempts=ATTEMPTS, texts=TEXTS, is_english=True):
    headings = (
        "Username,FirstName,LastName,Attempt #,Attempt Start,Attempt End,Section #,Q #,Q Type,Q Title,Q Text,"
        "Bonus?,Difficulty,Answer,Answer Match,Score,Out Of"
        if is_english
        else "Usuario,Nombre,Apellido,N.º de intento,Inicio,Fin,N.º de sección,N.º de pregunta,Tipo,Título,"
        "Texto,¿Extra?,Dificultad,Respuesta,Coincidencia,Puntuación,De"
    )
    return [
        headings.split(","),
        *(
            [
                f"p{subject}",
                "Kim",
                get_name(subject),
                number,
                START,
                END,
                "",
                item,
                "MC",
                "",
                text,
                "FALSE",
                1,
                option,
                "Checked" if option == answer else "UnChecked",
                score,
                1,
            ]
            for subject, number, scores in attempts
            for item, (text, (answer, score)) in enumerate(zip(texts, list_responses(subject, scores)), 1)
            for option in OPTIONS
        ),
    ]


def build_gradescope(template="{}: Trees (2.0 pts)"):
    return [
        [
            "Name",
            "SID",
            "Total Score",
            "Status",
            "View Count",
            *map(template.format, range(1, ITEM_COUNT + 1)),
        ],
        *(
            [
                get_name(subject),
                500 + subject,
                2 * sum(scores),
                "Graded",
                subject % 2,
                *(2 * x for x in scores),
            ]
            for subject, _, scores in ATTEMPTS
        ),
    ]


def build_kahoot(texts=TEXTS, option_count=4, is_english=True):
    """The first question is a poll, and the second is a slider, without a stated correct answer."""
    stem, headings = (
        "Answer",
        "Question Number,Question,Correct Answers,Time,Player,Answer,Status,Correct,Incorrect",
    )
    if not is_english:
        stem, headings = (
            "Antwort",
            "Nummer,Frage,Richtige Antworten,Zeit,Spieler,Antwort,Status,Richtig,Falsch",
        )
    headings = headings.split(",")
    options = [*OPTIONS, "-", "-"][:option_count]
    rows = [[*headings[:2], *(f"{stem} {n + 1}" for n in range(option_count)), *headings[2:]]]
    rows += [
        ["2 Poll", "Ready?", *options, "", 20, get_name(i), "Oak", "", 0, 0] for i in range(SUBJECT_COUNT)
    ]
    for item, text in enumerate(texts):
        for subject, _, scores in ATTEMPTS:
            answer, score = list_responses(subject, scores)[item]
            cells = [get_name(subject), answer, ("Incorrect", "Correct")[score], score, 1 - score]
            rows.append([f"{item + 3} Quiz", text, *options, KEY[item] if item else "", 20, *cells])
    return rows


def build_socrative(texts=TEXTS):
    blanks = [None] * (ITEM_COUNT + 3)
    return [
        ["Trees", *blanks],
        ["Student Name", "Student ID", "Score (%)", "Score (#)", *texts],
        [None, None, None, ITEM_COUNT, *["1 point"] * ITEM_COUNT],
        *([get_name(i), f"p{i}", round(100 * sum(x) / 6), sum(x), *ANSWERS[i]] for i, _, x in ATTEMPTS),
        ["Class Scoring", None, 50, 3, *["50.0%"] * ITEM_COUNT],
        ["Report Generated:", END, *blanks[1:]],
    ]


def build_qualtrics(template="Q1_{}", has_import_ids=True):
    system_headings = ["StartDate", "Status", "Finished", "ResponseId", "DistributionChannel"]
    headings = [*system_headings, *map(template.format, range(1, ITEM_COUNT + 1)), "Q9_Click Count"]
    import_ids = [*system_headings, *(f"QID1_{n}" for n in range(ITEM_COUNT)), "QID9_CLICK_COUNT"]
    return [
        headings,
        ["Startdatum", "Antworttyp", "Beendet", "Antwort-ID", "Kanal", *TEXTS, "Klicks"],
        *[[f'{{"ImportId":"{name}"}}' for name in import_ids]] * has_import_ids,
        [START, 1, 1, "R_preview", "preview", *[4] * ITEM_COUNT, 1],
        *([START, 0, i % 2, f"R_{i}", "anonymous", *row, i % 4] for i, row in enumerate(RATINGS)),
    ]


def build_surveymonkey(headings=("Respondent ID", "Collector ID", "Start Date", "End Date")):
    return [
        [*headings, "Your role", "", "How sure are you?", *[""] * (ITEM_COUNT - 1)],
        ["", "", "", "", "Response", "Other (please specify)", *TEXTS],
        *([9000 + i, 77, START, END, ("Pupil", "Tutor")[i % 2], "", *row] for i, row in enumerate(RATINGS)),
    ]


def build_redcap(is_labeled=False):
    headings = ["record_id", "consent___1", *(f"tree{n}" for n in range(1, ITEM_COUNT + 1)), "trees_complete"]
    if is_labeled:
        headings = ["Record ID", "Consent (choice=Yes)", *TEXTS, "Complete?"]
    statuses = ("Complete", "Incomplete") if is_labeled else (2, 0)
    return [headings, *([i + 1, i % 2, *row, statuses[i % 5 == 4]] for i, row in enumerate(RATINGS))]


def build_limesurvey(has_codes=True, has_seed=True):
    headings = ["id", "submitdate", "lastpage", "startlanguage", "seed"]
    items = [*(f"TREE[SQ00{n}]" for n in range(1, ITEM_COUNT + 1)), "interviewtime", "TREETime"]
    if not has_codes:
        headings = ["Antwort ID", "Datum Abgeschickt", "Letzte Seite", "Start-Sprache", "Zufallsstartwert"]
        items = [f"Wie sicher? [{text}]" for text in TEXTS]
    return [
        [*headings[: 4 + has_seed], *items],
        *(
            [
                i + 1,
                END,
                1 + i % 2,
                "de",
                *[73_000_000 + 91 * i] * has_seed,
                *row,
                *[i % 5, i % 4] * has_codes,
            ]
            for i, row in enumerate(RATINGS)
        ),
    ]


def build_microsoft_forms_survey():
    return [
        ["ID", "Startzeit", "Fertigstellungszeit", "E-Mail", "Name", *TEXTS],
        *([i + 1, START, END, "anonymous", None, *row] for i, row in enumerate(RATINGS)),
    ]


# The text before the comma is the name of the format.
QUIZ_BUILDERS = {
    "Microsoft Forms": build_microsoft_forms,
    "Microsoft Forms, Portuguese": partial(
        build_microsoft_forms, prefixes=("Pontos \N{EN DASH} ", "Comentários \N{EN DASH} "), is_english=False
    ),
    "Microsoft Forms, Chinese": partial(
        build_microsoft_forms, prefixes=("分数\N{FULLWIDTH COLON}", "反馈\N{FULLWIDTH COLON}")
    ),
    "Microsoft Forms, no feedback": partial(build_microsoft_forms, prefixes=("Points - ",)),
    "Google Forms": build_google_forms,
    "Google Forms, Spanish": partial(build_google_forms, suffixes=(" [Puntuación]", " [Comentarios]")),
    "Moodle, grades": build_moodle,
    "Moodle, Polish grades": partial(build_moodle, is_english=False),
    "Moodle, responses": partial(build_moodle, has_answers=True),
    "Moodle, Polish responses": partial(build_moodle, has_answers=True, is_english=False),
    "ZipGrade": build_zipgrade,
    "Canvas, classic": build_canvas_classic,
    "Canvas, Spanish": partial(build_canvas_classic, is_english=False),
    "Canvas, New Quizzes": build_canvas_new_quiz,
    "Blackboard, wide": build_blackboard,
    "Blackboard, long": partial(build_blackboard, is_long=True),
    "Blackboard, Spanish wide": partial(build_blackboard, is_english=False),
    "Blackboard, Spanish long": partial(build_blackboard, is_long=True, is_english=False),
    "Brightspace": build_brightspace,
    "Brightspace, Spanish": partial(build_brightspace, is_english=False),
    "Gradescope": build_gradescope,
    "Gradescope, untitled": partial(build_gradescope, "1.{} (2.0 pts)"),
    "Kahoot": build_kahoot,
    "Kahoot, German with six options": partial(build_kahoot, option_count=6, is_english=False),
    "Socrative": build_socrative,
}
SURVEY_BUILDERS = {
    "Qualtrics": build_qualtrics,
    "Qualtrics, workbook": partial(build_qualtrics, has_import_ids=False),
    "Qualtrics, items named like scores": partial(build_qualtrics, "SC{}"),
    "Qualtrics, workbook with items named like scores": partial(build_qualtrics, "SC{}", False),
    "Qualtrics, items named like metadata": partial(build_qualtrics, "Q_tree{}", False),
    "SurveyMonkey": build_surveymonkey,
    "SurveyMonkey, Dutch": partial(build_surveymonkey, ("Respondent", "Verzamelaar", "Begin", "Einde")),
    "REDCap": build_redcap,
    "REDCap, labels": partial(build_redcap, is_labeled=True),
    "LimeSurvey": build_limesurvey,
    "LimeSurvey, German": partial(build_limesurvey, has_codes=False),
    "LimeSurvey, German without seed": partial(build_limesurvey, has_codes=False, has_seed=False),
    "Microsoft Forms, survey": build_microsoft_forms_survey,
}


def list_quizzes_except(*fragments):
    return [name for name in QUIZ_BUILDERS if not any(fragment in name for fragment in fragments)]


def read_rows(rows, **options):
    return read_table(Sheet(rows, (1, 1)), resolve_options(Settings().with_options(options)).read)


def read_quiz(name, **arguments):
    return read_rows(QUIZ_BUILDERS[name](**arguments), **({"key": KEY} if name == "Socrative" else {}))


def assert_format(responses, name):
    assert any(note.startswith(f"Read as a {name.partition(',')[0]} export") for note in responses.notes)


@pytest.mark.parametrize("name", QUIZ_BUILDERS)
def test_quiz_export_returns_scores(name):
    responses = read_quiz(name)
    assert_format(responses, name)
    assert responses.scores.tolist() == SCORES
    get_label = get_email if name.startswith("Google") else get_name
    assert all(get_label(subject) in label for subject, label in enumerate(responses.subjects))
    locations = {role.location for role in responses.column_roles}
    assert len(locations) == len(QUIZ_BUILDERS[name]()[0])


@pytest.mark.parametrize("name", SURVEY_BUILDERS)
def test_survey_export_returns_ratings(name):
    responses = read_rows(SURVEY_BUILDERS[name]())
    assert_format(responses, name)
    assert responses.to_user_codes().tolist() == RATINGS


@pytest.mark.parametrize("name", list_quizzes_except("grades", "Gradescope"))
def test_answers_are_kept_for_distractor_analysis(name):
    choices = read_quiz(name).choices
    assert [
        [each.options[each.option_indices[i]] for each in choices] for i in range(SUBJECT_COUNT)
    ] == ANSWERS
    assert [np.array(each.options)[each.correct_mask].tolist() for each in choices] == [[key] for key in KEY]


@pytest.mark.parametrize("name", list_quizzes_except("grades", "Gradescope", "ZipGrade", "Google"))
def test_long_question_has_short_label_and_full_text(name):
    responses = read_quiz(name, texts=[LONG_TEXT, *TEXTS[1:]])
    role = next(role for role in responses.column_roles if role.role == "item")
    assert role.heading == responses.items[0]
    assert len(role.heading) <= 60
    assert role.text.endswith(LONG_TEXT)


@pytest.mark.parametrize("name", ["Qualtrics", "SurveyMonkey"])
def test_survey_keeps_question_text(name):
    roles = [role for role in read_rows(SURVEY_BUILDERS[name]()).column_roles if role.role == "item"]
    assert [role.text[-len(text) :] for role, text in zip(roles, TEXTS)] == TEXTS


RETAKES = [[1, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 0], [0, 1, 1, 0, 0, 0]]
REPEATED_ATTEMPTS = [*((0, number, scores) for number, scores in enumerate(RETAKES, 1)), *ATTEMPTS[1:]]


@pytest.mark.parametrize("name", list_quizzes_except("Gradescope", "Kahoot", "Socrative"))
@pytest.mark.parametrize(
    ("attempt", "expected_indices"),
    [(None, [0]), ("first", [0]), ("best", [1]), ("last", [2]), ("all", [0, 1, 2])],
)
def test_attempt_selects_rows(name, attempt, expected_indices):
    responses = read_rows(QUIZ_BUILDERS[name](REPEATED_ATTEMPTS), attempt=attempt)
    assert responses.scores.tolist() == [*(RETAKES[index] for index in expected_indices), *SCORES[1:]]
    assert any("1 subject made several attempts" in note for note in responses.notes)


@pytest.mark.parametrize(
    "name", ["Microsoft Forms", "Moodle, grades", "Canvas, classic", "Canvas, New Quizzes", "Brightspace"]
)
def test_first_attempt_is_independent_of_row_order(name):
    rows = QUIZ_BUILDERS[name](REPEATED_ATTEMPTS[::-1])
    assert read_rows(rows).scores.tolist() == [RETAKES[0], *SCORES[1:]][::-1]


@pytest.mark.parametrize(
    ("name", "column_index", "value"),
    [
        ("Microsoft Forms", 3, "anonymous"),
        ("Microsoft Forms", 4, "Kim Lee"),
        ("ZipGrade", 3, 0),
        ("Canvas, classic", 0, "Kim Lee"),
    ],
)
def test_shared_name_or_placeholder_is_not_a_repeated_attempt(name, column_index, value):
    rows = QUIZ_BUILDERS[name]()
    for row in rows[1:4]:
        row[column_index] = value
    assert read_rows(rows).scores.tolist() == SCORES


def test_repeated_name_without_id_is_reported():
    rows = build_gradescope()
    rows[2][0] = rows[1][0]
    responses = read_rows(rows)
    assert responses.scores.tolist() == SCORES
    assert any("share a label" in note for note in responses.notes)


def test_microsoft_forms_truncated_and_renumbered_headings():
    rows = build_microsoft_forms(texts=[LONG_TEXT * 3, *TEXTS[1:]])
    rows[0][9] += "2"
    assert read_rows(rows).scores.tolist() == SCORES


@pytest.mark.parametrize(
    ("name", "cells_by_column", "expected_score"),
    [
        ("Microsoft Forms", {6: None, 7: None}, 0),
        ("Microsoft Forms", {7: None}, -1),
        ("Google Forms", {4: "-- / 1"}, -1),
        ("Moodle, grades", {8: "-"}, 0),
        ("Moodle, grades", {8: -0.25}, 0),
        ("Moodle, Polish grades", {8: "Wymaga oceny"}, -1),
        ("Canvas, classic", {6: "", 7: ""}, -1),
        ("Canvas, classic", {6: "", 7: 0}, 0),
        ("Blackboard, wide", {5: "<Unanswered>", 7: "", 8: ""}, 0),
        ("Blackboard, wide", {7: "", 8: ""}, -1),
        ("Gradescope", {5: ""}, -1),
    ],
)
def test_unanswered_is_wrong_and_ungraded_or_not_administered_is_missing(
    name, cells_by_column, expected_score
):
    rows = QUIZ_BUILDERS[name]()
    for index, cell in cells_by_column.items():
        rows[1][index] = cell
    assert read_rows(rows).scores.tolist() == [[expected_score, *SCORES[0][1:]], *SCORES[1:]]


def test_gradescope_missing_submission_is_not_reported_as_ungraded():
    responses = read_rows([*build_gradescope(), ["Kim Lee", 999, "", "Missing", *[""] * (ITEM_COUNT + 1)]])
    assert responses.scores.tolist() == [*SCORES, [-1] * ITEM_COUNT]
    assert not any("not yet marked" in note for note in responses.notes)


def test_canvas_without_attempt_column_keeps_names_and_logged_out_subject():
    rows = [[*row[:5], *row[6:]] for row in build_canvas_classic(is_english=False)]
    rows[-1][:4] = [""] * 4
    responses = read_rows(rows)
    assert responses.scores.tolist() == SCORES
    assert responses.subjects[0] == get_name(0)


def test_anonymous_canvas_section_is_not_a_subject():
    rows = [row[2:] for row in build_canvas_classic(is_english=False)]
    assert read_rows(rows).scores.tolist() == SCORES


def test_moodle_subtotal_is_not_an_item():
    rows = build_moodle()
    for row, cell in zip(rows, ["Part 1/3.00", *(sum(scores[:3]) for scores in SCORES), 1.5]):
        row.insert(8, cell)
    assert read_rows(rows).scores.tolist() == SCORES


def test_moodle_question_without_right_answer_is_excluded():
    rows = [row[:-1] for row in build_moodle(has_answers=True)]
    assert read_rows(rows).scores.tolist() == [scores[:-1] for scores in SCORES]


def test_socrative_requires_key():
    with pytest.raises(RaschError, match="Set key="):
        read_rows(build_socrative())


NUMBERED_ITEMS = [f"Q{number}" for number in range(1, ITEM_COUNT + 1)]
TYPED_SHEETS = {
    "total with maximum": (
        ["Name", "Email", "Class", "Sex", "Total/6", *NUMBERED_ITEMS],
        lambda i: [get_name(i), get_email(i), "7a", "FM"[i % 2], sum(SCORES[i])],
    ),
    "items with maxima": (
        ["Name", "Email", "Class", "Sex", "Total/6", *(f"{item}/1" for item in NUMBERED_ITEMS)],
        lambda i: [get_name(i), get_email(i), "7a", "FM"[i % 2], sum(SCORES[i])],
    ),
    "items with points": (["Name", *(f"{n}: Trees (1 pt)" for n in range(1, 7))], lambda i: [get_name(i)]),
    "percentage and count": (
        ["Name", "Score (%)", "Score (#)", *NUMBERED_ITEMS],
        lambda i: [get_name(i), round(100 * sum(SCORES[i]) / 6), sum(SCORES[i])],
    ),
    "start and end times": (
        ["ID", "Start", "End", "Sex", *NUMBERED_ITEMS],
        lambda i: [i + 1, START, END, "FM"[i % 2]],
    ),
    "numbered students": (["Class", "Student", *NUMBERED_ITEMS], lambda i: ["7a", f"Student {i + 1}"]),
    "task named complete": ([*NUMBERED_ITEMS[:5], "Q6_complete"], lambda i: []),
    "prefixed headings": (
        ["Name", *(start + skill for skill in ("Read", "Write") for start in ("", "Pre - ", "Post - "))],
        lambda i: [get_name(i)],
    ),
}


@pytest.mark.parametrize(("headings", "build_leading_cells"), TYPED_SHEETS.values(), ids=TYPED_SHEETS)
def test_typed_sheet_is_not_an_export(headings, build_leading_cells):
    rows = [headings, *([*build_leading_cells(i), *scores] for i, scores in enumerate(SCORES))]
    responses = read_rows(rows, items=headings[-ITEM_COUNT:])
    assert not any(note.startswith("Read as") for note in responses.notes)
    assert responses.scores.tolist() == SCORES


FUZZ_CASE_COUNT = 40
FUZZ_CELLS = [
    None,
    "",
    " ",
    "-",
    0,
    1,
    -1,
    0.5,
    1e9,
    float("nan"),
    True,
    "#N/A",
    "<b>",
    "1 / 0",
    START,
    "a@b",
]


def mutate_rows(rows, rng):
    rows = [list(row) for row in rows]
    for _ in range(rng.randint(1, 4)):
        row_index = rng.randrange(min(len(rows), rng.choice([1, 3, len(rows)])))
        column_index = rng.randrange(len(rows[0]))
        cell = rng.choice([*FUZZ_CELLS, *rng.sample(rows[0], 1), *rng.sample(rng.choice(rows), 1)])
        match rng.randrange(8):
            case 0:
                rows = rows[: row_index + 1]
            case 1:
                rows = [row[: column_index + 1] for row in rows]
            case 2:
                rows = [row[column_index:] for row in rows]
            case 3 if len(rows[0]) > 1:
                rows = [row[:column_index] + row[column_index + 1 :] for row in rows]
            case 4:
                for row in rows[1:]:
                    row[column_index] = cell
            case 5:
                rows.insert(rng.randrange(len(rows)), list(rows[row_index]))
            case _:
                rows[row_index][column_index] = cell
    return rows


@pytest.mark.parametrize("name", [*QUIZ_BUILDERS, *SURVEY_BUILDERS])
def test_mutated_export_returns_result_or_rasch_error(name):
    rng, rows = random.Random(name), (QUIZ_BUILDERS | SURVEY_BUILDERS)[name]()
    for _ in range(FUZZ_CASE_COUNT):
        options = rng.choice([{}, {}, {"attempt": "best"}, {"unanswered": "missing"}, {"key": KEY}])
        with suppress(RaschError):
            read_rows(mutate_rows(rows, rng), **options)
