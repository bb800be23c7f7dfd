"""The function reference's examples: a workbook of the packaged files, and a formula for each function."""

from importlib.resources import files

from workbook_templates.kit.sheet import Book, Sheet
from xlrasch.core.cells import is_blank
from xlrasch.core.normalization import parse_number
from xlrasch.readers.files import read_sheet

# Each sheet's file in xlrasch/examples, and what it holds.
EXAMPLE_FILES = {
    "Quiz": ("quiz.csv", "0/1 scores. A range without a sheet name is here"),
    "Test": ("class-test.csv", "letters under a KEY row, with a mistake in the key"),
    "Survey": ("wellbeing.csv", "answers from Never to Always, with Sex in column B"),
    "Visits": ("visits.csv", "ratings before and after a treatment"),
    "Essays": ("essays.csv", "a row for each essay and rater"),
    "Last": ("last-year.csv", "last year's 0/1 scores"),
    "This": ("this-year.csv", "this year's, with A1 to A8 in common"),
}

# Formulas whose results other examples read, by the cell where each starts.
PREREQUISITE_FORMULAS = {
    "Measures!A1": "RASCH_SUBJ(A1:P41)",
    "Measures!E1": "RASCH_ITEM(A1:P41)",
    "Ratings!A1": "RASCH_SCORE(Survey!A1:L161,"
    '"recode=Never:1,Rarely:2,Sometimes:3,Often:4,Always:5; missing=9; reverse=Worried,Tired")',
    "Bank!A1": "RASCH_BANK(Last!A1:U401)",
}

_QUIZ, _TEST, _RATINGS, _SEX = "A1:P41", "Test!A3:Q94", "Ratings!A1:K161", "Survey!B1:B161"
_SUBSCALES = '"subscales=First:Rested..Active, Second:Cheerful..Confident"'
_THIS, _BANK, _MEASURES = "This!A1:U401", "Bank!A1:O21", "Measures!A1:C40,Measures!E1:G15"

# Each task, the page on its method, and its functions' example arguments.
EXAMPLES_BY_TASK: dict[tuple[str, str], dict[str, str]] = {
    ("Measure items and subjects", "methods.md"): {
        "RASCH_ITEM": _QUIZ,
        "RASCH_SUBJ": _QUIZ,
        "RASCH_ITEMSTATS": f'{_QUIZ},"method=cmle"',
        "RASCH_SUBJSTATS": f'{_QUIZ},"origin=500; unit=100"',
        "RASCH_SUMMARY": _QUIZ,
        "RASCH_SCORETABLE": _QUIZ,
    },
    ("Find what is wrong", "findings.md"): {
        "RASCH_FINDINGS": _TEST,
        "RASCH_ITEMFIT": _TEST,
        "RASCH_DISTRACTORS": _TEST,
    },
    ("Score and clean the data", "data.md"): {
        "RASCH_READING": _TEST,
        "RASCH_SCORE": f'{_TEST},"key=Q8:C"',
        "RASCH_INIT": _QUIZ,
    },
    ("Analyse ratings", "methods.md#category-functioning"): {
        "UCON_ITEM": _RATINGS,
        "UCON_SUBJ": _RATINGS,
        "UCON_THRESH": _RATINGS,
        "RASCH_THRESH": f'{_RATINGS},"model=partial_credit"',
        "RASCH_CATEGORIES": f'{_RATINGS},"threshold_groups=Rested..Active, Cheerful..Confident"',
    },
    ("Tabulate expectation and fit", "methods.md#unconditional-fit-statistics"): {
        "RASCH": f"{_QUIZ},TRUE",
        "RASCHFIT": f"{_QUIZ},TRUE",
        "UCON": _RATINGS,
        "UCONFIT": _RATINGS,
        "RASCH_EXP": f"B2:P41,{_MEASURES}",
        "RASCH_FIT": f"B2:P41,{_MEASURES}",
    },
    ("Compare groups", "dif.md"): {
        "RASCH_DIF": f"{_RATINGS},{_SEX}",
        "RASCH_GROUPRESIDUALS": f"{_RATINGS},{_SEX}",
    },
    ("Compare scales and occasions", "scales.md"): {
        "RASCH_SUBSCALES": f"{_RATINGS},{_SUBSCALES}",
        "RASCH_SUBSCALE_SUBJ": f"{_RATINGS},{_SUBSCALES}",
        "RASCH_CHANGE": 'Visits!A1:J121,"occasion=Visit"',
    },
    ("Allow for raters", "facets.md"): dict.fromkeys(
        ("RASCH_FACETS", "RASCH_FACETSUMMARY", "RASCH_FACETBIAS"), 'Essays!A1:F161,"Rater"'
    ),
    ("Describe a population", "population.md"): {
        "RASCH_POPULATION": _QUIZ,
        "RASCH_LATENT": 'Survey!A1:L161,"missing=9; reverse=Worried,Tired; covariates=Sex"',
        "RASCH_PV": _QUIZ,
    },
    ("Bank and link", "bank.md"): {
        "RASCH_BANK": "Last!A1:U401",
        "RASCH_EQUATE": f"{_THIS},{_BANK}",
        "RASCH_MEASURE": f"{_THIS},{_BANK}",
    },
    ("Apply a cut score", "cut-scores.md"): {"RASCH_CUT": f"{_QUIZ},0.5", "RASCH_DECISIONS": f"{_QUIZ},0.5"},
    ("Study the residuals", "residuals.md"): {
        "RASCH_RESIDUALS": _QUIZ,
        "RASCH_UNEXPECTED": _QUIZ,
        "RASCH_PROFILE": f'{_QUIZ},"S01"',
        "RASCH_Q3": _TEST,
        "RASCH_PCA": _RATINGS,
        "RASCH_DIMENSIONALITY": _RATINGS,
    },
    ("Test the model", "tests.md"): {
        "RASCH_TESTS": _TEST,
        "RASCH_ITEMTESTS": f"{_RATINGS},{_SEX}",
        "RASCH_SPLITTER": f'{_TEST},"Q4"',
        "RASCH_SCOREGROUPS": _TEST,
    },
    ("Test patterns and trends", "pattern-tests.md"): {
        "RASCH_SUBJFIT": _QUIZ,
        "RASCH_PATTERNS": _QUIZ,
        "RASCH_ITEMTRENDS": _QUIZ,
        "RASCH_SUBJTRENDS": _QUIZ,
        "RASCH_LEUNBACH": "Last!A1:U401",
        "RASCH_EXACT_ITEM": _QUIZ,
        "RASCH_EXACT_PAIR": _QUIZ,
    },
    ("Compare items' slopes", "interaction.md"): {
        "RASCH_INTERACTION": _TEST,
        "RASCH_REGRESSION": 'Last!A1:U401,"A1"',
    },
    ("Fit latent classes", "mixtures.md"): {
        "RASCH_MIX": f"{_RATINGS},2",
        "RASCH_MIX_ITEM": f"{_RATINGS},2",
        "RASCH_MIX_SUBJ": f"{_RATINGS},2",
    },
    ("Approximate and simulate", "methods.md#estimation"): {
        "PROX_ITEM": _QUIZ,
        "PROX_SUBJ": _QUIZ,
        "PROXX_ITEM": "B2:P41,20",
        "PROXX_SUBJ": "B2:P41,9",
        "RASCH_SIMULATE": _MEASURES,
    },
}


def build_example_sheet() -> Sheet:
    """Return the sheet Quiz, on which the examples are evaluated. Its workbook has the other sheets."""
    book = Book("examples", "")
    names = dict.fromkeys([*EXAMPLE_FILES, *(cell.partition("!")[0] for cell in PREREQUISITE_FORMULAS)])
    book.sheets = [Sheet(book, name, "", ()) for name in names]
    for name, (file, _) in EXAMPLE_FILES.items():
        rows = read_sheet(str(files("xlrasch.examples") / file)).rows
        book[name].set_values("A1", [[_parse_csv_cell(cell) for cell in row] for row in rows])
    for cell, formula in PREREQUISITE_FORMULAS.items():
        name, _, start = cell.partition("!")
        book[name].set_values(start, book["Quiz"].evaluate(formula))
    return book["Quiz"]


def _parse_csv_cell(text: str) -> float | str | None:
    """Convert `text` as a spreadsheet does when it opens a CSV file."""
    number = parse_number(text)
    return None if is_blank(text) else text if number is None else number
