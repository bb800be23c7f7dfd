"""The arguments and options with which every worksheet function, table and report is benchmarked."""

from itertools import count
from typing import Any

import xlrasch
from benchmarks.data import Dataset
from xlrasch.analyses.registry import TABLES
from xlrasch.worksheet import FUNCTION_CATALOG

_OPTION_VALUES = {
    "item": "Q3",
    "subject": "S7",
    "cut": 0.25,
    "classes": 2,
    "subscales": "A:Q1..Q6, B:Q7..Q12",
}
_TABLES_BY_REQUIRED_OPTION = {
    "cut": ["cut", "decisions"],
    "item": ["splitter", "regression"],
    "subject": ["profile"],
    "groups": ["dif", "group_residuals"],
    "anchors": ["equate"],
    "subscales": ["subscales", "subscale_measures"],
    "classes": ["mixtures", "mixture_items", "mixture_subjects", "mixture_effects"],
}
_pattern_counter = count(1)


def generate_unique_scores() -> list[float]:
    """Return 12 scores of 0 or 1, different on every call. Writing them to the data forces a cache miss."""
    return list(map(float, f"{next(_pattern_counter):012b}"))


def _build_repeated_rows(dataset: Dataset) -> list[list[Any]]:
    """Return the data with each two rows as one subject on two occasions."""
    headings, *rows = dataset.labeled_rows
    return [
        [*headings, "Time"],
        *([f"S{index // 2}", *row[1:], 1.0 + index % 2] for index, row in enumerate(rows)),
    ]


def build_function_arguments(dataset: Dataset) -> dict[str, list[Any]]:
    """Return each worksheet function's arguments. Ranges are shared, so callers can deduplicate by id()."""
    abilities = xlrasch.call("RASCH_SUBJ", dataset.labeled_rows)
    difficulties = xlrasch.call("RASCH_ITEM", dataset.labeled_rows)
    thresholds = xlrasch.call("UCON_THRESH", dataset.labeled_rows)
    defaults = _OPTION_VALUES | {
        "R1": dataset.labeled_rows,
        "head": True,
        "groups": [[label] for label in dataset.group_labels],
        "bank": xlrasch.call("RASCH_BANK", dataset.labeled_rows),
        "abilities": abilities,
        "difficulties": difficulties,
        "thresholds": thresholds,
    }
    fixed_parameters = {"R1": dataset.unlabeled_rows, "R2": abilities, "R3": difficulties, "R4": thresholds}
    raw_scores = {"R1": dataset.unlabeled_rows, "R2": [[3.0], [7.0], [11.0]]}
    subscales = {"options": f"subscales={_OPTION_VALUES['subscales']}"}
    repeated_rows = _build_repeated_rows(dataset)
    overrides = {
        "RASCH_EXP": fixed_parameters,
        "RASCH_FIT": fixed_parameters,
        "PROXX_SUBJ": raw_scores,
        "PROXX_ITEM": raw_scores,
        "RASCH_SUBSCALES": subscales,
        "RASCH_SUBSCALE_SUBJ": subscales,
        "RASCH_CHANGE": {"R1": repeated_rows, "options": "occasion=Time"},
        **{
            name: {"R1": repeated_rows, "facets": "Time"}
            for name in ("RASCH_FACETS", "RASCH_FACETSUMMARY", "RASCH_FACETBIAS")
        },
        "RASCH_TESTS": {"groups": None},
        "RASCH_ITEMTESTS": {"groups": None},
    }
    arguments_by_function = {}
    for function in FUNCTION_CATALOG:
        values = defaults | overrides.get(function.name, {})
        arguments_by_function[function.name] = [values.get(argument.name) for argument in function.arguments]
    return arguments_by_function


def build_table_options(groups: Any, anchors: Any) -> dict[str, dict[str, Any]]:
    """Return the required options of each table, by table name."""
    values = _OPTION_VALUES | {"groups": groups, "anchors": anchors}
    return {
        table: {
            option: values[option] for option, tables in _TABLES_BY_REQUIRED_OPTION.items() if table in tables
        }
        for table in TABLES
        if not table.startswith(("change", "facet"))  # these need other data, and are timed as functions
    }


def build_report_options(groups: Any, anchors: Any) -> dict[str, dict[str, Any]]:
    """Return the options of the default report and its variants, by job name."""
    return {
        "report": {},
        "report by CMLE": {"method": "cmle"},
        "report by MML": {"method": "mml"},
        "report with groups and a cut": {"groups": groups, "cut": _OPTION_VALUES["cut"]},
        "report with anchors": {"anchors": anchors},
        "report with interaction": {"sections": "interaction"},
        "report with mixtures": {"sections": "mixture"},
    }
