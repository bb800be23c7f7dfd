"""The errors for rating designs that are disconnected, or have no finite estimates."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from xlrasch.core.arrays import FloatArray
from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.data.facets import ITEM_FACET_NAME
from xlrasch.data.responses import select_labels
from xlrasch.estimation.facets.sample import FacetSample

_MAX_LISTED_SUBSETS = 4


def _iter_parameter_blocks(sample: FacetSample) -> Iterator[tuple[str, list[Any], slice]]:
    for facet, mask, selection in zip(sample.facets[1:], sample.element_masks[1:], sample.parameter_slices):
        yield facet.name, select_labels(facet.labels, mask), selection
    yield (
        ITEM_FACET_NAME,
        select_labels(sample.responses.items, sample.item_mask),
        slice(sample.item_model.item_count),
    )


def build_disconnection_error(sample: FacetSample, null_space: FloatArray) -> RaschError:
    """Two elements are comparable if they move together in every direction of `null_space`."""
    for facet_index, (name, labels, selection) in enumerate(_iter_parameter_blocks(sample), 1):
        labels_by_position: dict[bytes, list[Any]] = {}
        for label, position in zip(labels, (null_space[selection] - null_space[selection][0]).round(6) + 0.0):
            labels_by_position.setdefault(position.tobytes(), []).append(label)
        subsets = list(labels_by_position.values())
        if len(subsets) == 1:
            continue
        listed_subsets = subsets[:_MAX_LISTED_SUBSETS]
        remedy = "Have some subjects rated on criteria of several subsets."
        if facet_index < len(sample.facets):
            subjects, facet = sample.facets[0], sample.facets[facet_index]
            ratings = []
            for first, second in pairwise(listed_subsets):
                row_index = (sample.row_mask & (facet.indices == facet.labels.index(first[0]))).argmax()
                ratings.append(
                    f"{truncate_text(subjects.labels[subjects.indices[row_index]])} by "
                    f"{truncate_text(second[0])}"
                )
            remedy = (
                f"Add ratings that cross the subsets, such as {', '.join(ratings)}, "
                "with the other facets unchanged. "
                "Several such ratings make a better link. Or omit the facet, if it only groups the subjects."
            )
        return RaschError(
            f"The ratings are disconnected: {truncate_text(name)} has {len(subsets)} subsets "
            "that cannot be compared, "
            f"{' '.join(f'({format_list(subset)})' for subset in listed_subsets)}.",
            remedy,
        )
    return RaschError(
        "The ratings do not determine the thresholds.",
        "Use model=rating_scale, or merge categories with rescore.",
    )


def build_divergence_error(sample: FacetSample, step: FloatArray) -> RaschError:
    """`step` points in the direction in which the likelihood rises without a maximum."""
    name, labels, selection = max(_iter_parameter_blocks(sample), key=lambda block: np.ptp(step[block[2]]))
    movements, cause = step[selection], "some thresholds can move apart without limit"
    if np.ptp(movements) > 0.1 * np.abs(step).max():
        upper_labels = select_labels(labels, movements > (movements.min() + movements.max()) / 2)
        cause = f"{truncate_text(name)} {format_list(upper_labels)} can move away from the rest without limit"
    return RaschError(
        f"The ratings have no finite estimates: {cause}, because no rating contradicts that.",
        "Add ratings, use model=rating_scale, or merge rare categories with rescore.",
    )
