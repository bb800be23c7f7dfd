"""The facets of rated data. A row of the responses is one rating: an element of each facet, on all items."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray
from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.limits import check_limit
from xlrasch.core.normalization import normalize_label
from xlrasch.data.long_format import index_labels
from xlrasch.data.responses import Responses
from xlrasch.data.subject_attributes import resolve_attribute_column

ITEM_FACET_NAME = "criterion"
_MAX_ELEMENTS = 2_000
_RATER_PATTERN = re.compile(r"rater|judge|marker|examiner|assessor|scorer|grader|reader|interviewer|teacher")


class Facet(NamedTuple):
    name: str
    labels: list[Any]  # of the elements
    indices: IntArray  # each row's element

    def sum_by_element(self, values: Any) -> FloatArray:
        return np.bincount(self.indices, values, len(self.labels)).astype(float)


class FacetBank(NamedTuple):
    """Anchors in logits, by normalized labels."""

    measures: Mapping[tuple[str, str], float]  # by facet and element
    thresholds: Mapping[str, Mapping[int, float]]  # by item, then by code; 0 for the lowest code
    origin: float
    unit: float


def build_facets(responses: Responses, headings: Sequence[str], has_anchors: bool) -> list[Facet]:
    """Return the subjects, then the facet of each of `headings`."""
    facets = [Facet("subject", *index_labels(responses.subjects)[:2])]
    if unnamed := [label for label in facets[0].labels if is_blank(label) or str(label).startswith("(cell ")]:
        raise RaschError(
            f"A rating has no subject: {truncate_text(unnamed[0])}.", "Name the subject on every row."
        )
    heading_by_key = {
        normalize_label(each): str(each)
        for each in responses.subject_attributes
        if not isinstance(each, tuple)
    }
    for key, heading in {normalize_label(heading): heading for heading in headings}.items():
        cells = resolve_attribute_column(responses, "facets", heading)
        labels, indices, first_rows = index_labels(cells)
        if blank_rows := [row for row in first_rows if is_blank(cells[row])]:
            raise RaschError(
                f"A row of subject {truncate_text(responses.subjects[blank_rows[0]])} has no "
                f"{truncate_text(heading)}.",
                "Enter it, or remove the row.",
            )
        facets.append(Facet(heading_by_key.get(key, heading), labels, indices))
    element_count = sum(len(facet.labels) for facet in facets[1:])
    check_limit("The facets have", element_count, _MAX_ELEMENTS, "elements", "Analyse fewer at a time.")
    _check_repeated_ratings(facets, has_anchors)
    return facets


def _check_repeated_ratings(facets: list[Facet], has_anchors: bool) -> None:
    subjects, keys = facets[0], facets[0].indices
    if len(subjects.labels) == len(keys) and len(facets[1].labels) > 1 and not has_anchors:
        raise RaschError(
            "No subject has several rows, so the raters cannot be compared.",
            "Name the subjects' column in labels, or have some subjects rated twice.",
        )
    for facet in facets[1:]:
        keys = np.unique(keys * len(facet.labels) + facet.indices, return_inverse=True)[1]
    if (counts := np.bincount(keys)[keys]).max() > 1:
        subject, *elements = (truncate_text(each.labels[each.indices[counts.argmax()]]) for each in facets)
        raise RaschError(
            f"Subject {subject} has {counts.max()} rows for {', '.join(elements)}.",
            "Delete any duplicates. If a column such as Task tells the rows apart, add it to facets.",
        )


def find_rater_index(facets: Sequence[Facet]) -> int:
    """The raters are the first facet with a heading such as Judge, or else the first after the subjects."""
    return next(
        (
            index
            for index in range(1, len(facets))
            if _RATER_PATTERN.search(normalize_label(facets[index].name))
        ),
        1,
    )
