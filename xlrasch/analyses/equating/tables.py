"""The equating table, in reporting units, with a row for each item that is in the bank."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from xlrasch.analyses.equating.link import EquatingLink, compute_equating_links, estimate_cohort_change
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.core.table import Table
from xlrasch.data.responses import get_labels_by_index
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.p_values import CRITICAL_Z_95


def build_equating_table(calibration: Calibration) -> Table:
    links, scale = compute_equating_links(calibration), calibration.scale
    item_indices = np.concatenate([link.item_indices for link in links])
    sort_indices = np.argsort(item_indices)
    link_columns = [_build_link_columns(link, scale) for link in links]
    change, change_se = map(scale.transform_distance, estimate_cohort_change(calibration))
    return Table.from_columns(
        "The link to the bank",
        {
            "item": get_labels_by_index(calibration.responses.items, item_indices[sort_indices]),
            **{
                heading: np.concatenate([columns[heading] for columns in link_columns])[sort_indices]
                for heading in link_columns[0]
            },
            "change": np.full(len(item_indices), change),
            "change_se": np.full(len(item_indices), change_se),
        },
    )


def _build_link_columns(link: EquatingLink, scale: ReportingScale) -> dict[str, NDArray[Any]]:
    constants = np.full(len(link.item_indices), scale.transform_distance(link.constant))
    standard_errors = np.full(len(constants), scale.transform_distance(link.constant_se))
    status_masks = {
        "not comparable": ~link.comparable_mask,
        "released": link.released_mask,
        "drifted": link.drifted_mask,
    }
    other_status = "stable" if link.has_majority else "inconsistent"
    return {
        "bank": scale.transform_location(link.bank_difficulties),
        "free": scale.transform_location(link.free_difficulties),
        "linked": scale.transform_location(link.free_difficulties + link.constant),
        "displacement": scale.transform_distance(link.displacement),
        "se": scale.transform_distance(link.displacement_se),
        "corrected_p": link.corrected_p,
        "status": np.select(list(status_masks.values()), list(status_masks), other_status).astype(object),
        "weight": link.anchor_weights,
        "link": constants,
        "link_se": standard_errors,
        "link_lower": constants - CRITICAL_Z_95 * standard_errors,
        "link_upper": constants + CRITICAL_Z_95 * standard_errors,
    }
