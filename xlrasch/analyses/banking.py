"""Item bank output (table, page and Winsteps anchor file), and the table of subjects scored by a bank."""

from dataclasses import replace

import numpy as np

from xlrasch.analyses.categories.tables import STEP_HEADING_PREFIX
from xlrasch.analyses.categories.thresholds import mask_lowest_category
from xlrasch.analyses.common.table_columns import (
    build_note_column,
    build_status_column,
    expand_to_full_length,
)
from xlrasch.analyses.common.table_pages import build_table_page
from xlrasch.core.arrays import find_nonzero_bounds
from xlrasch.core.errors import CELL_TEXT_LIMIT, RaschError, format_list, truncate_text
from xlrasch.core.normalization import normalize_label
from xlrasch.core.pages import Page
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.core.table import Column, Table
from xlrasch.data.bank import Bank, Cohort
from xlrasch.data.item_groups import UNGROUPED
from xlrasch.data.responses import select_labels
from xlrasch.data.stored_scoring import format_item_scoring
from xlrasch.estimation.bank_scoring import BankedMeasures
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.consistent_fits import estimate_items_on_scale
from xlrasch.inference.population_fits import fit_cohort
from xlrasch.model.item_model import compute_andrich_steps, compute_locations
from xlrasch.readers.bank import BANK_FORMAT_VERSION, BANK_SHEET_NAME, MARK_STEP_HEADING
from xlrasch.readers.winsteps.writer import format_anchor_file

_DECIMALS = 12  # the correction of a consistent estimate is 0, not rounding error


def build_fitted_bank(calibration: Calibration) -> Bank:
    """Return a bank of the estimated and anchored items. Anchors retain their original standard errors."""
    included_mask, anchors = calibration.included_item_mask, calibration.sample.anchors
    labels = select_labels(calibration.responses.items, included_mask)
    keys = list(map(normalize_label, labels))
    if len(set(keys)) < len(keys):
        duplicate_labels = list(
            dict.fromkeys(label for label, key in zip(labels, keys) if keys.count(key) > 1)
        )
        raise RaschError(
            f"A bank requires unique item labels, but these are duplicated: {format_list(duplicate_labels)}.",
            "Rename the duplicate items.",
        )
    standard_errors = calibration.difficulty_se
    if anchors is not None:
        anchor_standard_errors = anchors.bank.standard_errors[anchors.bank_indices]
        standard_errors = np.where(anchors.anchored_mask, anchor_standard_errors, standard_errors)
    mark_steps = calibration.responses.mark_steps
    return Bank(
        labels,
        calibration.difficulties[included_mask],
        standard_errors[included_mask],
        compute_andrich_steps(calibration.cumulative_thresholds[:, included_mask]),
        calibration.responses.min_code,
        calibration.specification.bank_model_name,
        calibration.options.method,
        calibration.scale.origin,
        calibration.scale.unit,
        None if mark_steps is None else mark_steps[included_mask],
        group_indices=np.where(
            bool(calibration.specification.group_index_by_label),
            calibration.sample.threshold_groups.group_indices[included_mask],
            UNGROUPED,
        ),
        scoring=select_labels(format_item_scoring(calibration.responses), included_mask),
    )


def _build_corrected_bank(calibration: Calibration, bank: Bank) -> Bank:
    """Return the fitted `bank` with consistent estimates over the same categories, and with its cohort."""
    estimates = estimate_items_on_scale(calibration)
    included_mask, category_mask = calibration.included_item_mask, ~np.isnan(bank.thresholds)
    eta = estimates.compute_eta()[:, included_mask]
    comparable_mask = (np.isfinite(eta) | ~category_mask).all(0)
    eta = np.where(category_mask, np.where(comparable_mask, eta, 0), np.inf)
    difficulties = compute_locations(eta, category_mask)
    cumulative_thresholds = eta - np.outer(np.arange(len(eta)), difficulties)
    cumulative_thresholds -= np.take_along_axis(cumulative_thresholds, category_mask.argmax(0)[None], 0)
    variances = estimates.covariance.diagonal()[: estimates.sample.item_model.item_count].clip(0)
    standard_errors = expand_to_full_length(
        np.sqrt(variances), estimates.sample.included_item_mask, len(included_mask)
    )
    if (anchors := estimates.sample.anchors) is not None:
        anchor_standard_errors = anchors.bank.standard_errors[anchors.bank_indices]
        standard_errors = np.where(anchors.anchored_mask, anchor_standard_errors, standard_errors)
    return replace(
        bank,
        difficulties=np.where(comparable_mask, difficulties, np.nan),
        standard_errors=standard_errors[included_mask],
        thresholds=np.where(comparable_mask, compute_andrich_steps(cumulative_thresholds), bank.thresholds),
        cohort=fit_cohort(estimates),
    )


def build_merged_bank(calibration: Calibration) -> Bank:
    """Return the fitted bank, followed by the items of the anchor bank that it does not contain."""
    bank, anchors = build_fitted_bank(calibration), calibration.sample.anchors
    try:
        corrected = _build_corrected_bank(calibration, bank)
    except RaschError:  # the data has no consistent estimates, and the findings say why
        corrected = _erase_estimates(bank)
    if anchors is not None:
        anchor_bank = anchors.consistent.bank if anchors.consistent else _erase_estimates(anchors.bank)
        bank, corrected = (
            _append_items(calibration, bank, anchors.bank),
            _append_items(calibration, corrected, anchor_bank),
        )
    return replace(bank, corrected=corrected, cohort=corrected.cohort)


def _erase_estimates(bank: Bank) -> Bank:
    return replace(
        bank, difficulties=bank.difficulties * np.nan, standard_errors=bank.standard_errors * np.nan
    )


def _append_items(calibration: Calibration, fitted_bank: Bank, anchor_bank: Bank) -> Bank:
    min_code = calibration.responses.min_code
    bank_indices = anchor_bank.find_indices(fitted_bank.labels)
    appended_mask = ~np.isin(np.arange(len(anchor_bank.labels)), bank_indices)
    # An appended item joins the fitted threshold group of the anchors with which it shared one.
    group_indices = np.full(len(appended_mask), UNGROUPED)
    if anchor_bank.group_indices is not None and fitted_bank.group_indices is not None:
        group_indices = np.where(
            anchor_bank.group_indices < 0, UNGROUPED, anchor_bank.group_indices + len(bank_indices)
        )
        for index in np.flatnonzero(
            calibration.sample.anchored_mask[calibration.included_item_mask]
        ).tolist():
            old_group_index = anchor_bank.group_indices[bank_indices[index]]
            if UNGROUPED not in (old_group_index, fitted_bank.group_indices[index]):
                group_indices[anchor_bank.group_indices == old_group_index] = fitted_bank.group_indices[index]

    # Threshold rows are categories, so align the two banks on the lower of their minimum codes.
    code_offset = 0 if anchor_bank.min_code is None else anchor_bank.min_code - min_code
    fitted_start, anchor_start = max(-code_offset, 0), max(code_offset, 0)
    fitted_stop = fitted_start + len(fitted_bank.thresholds)
    anchor_stop = anchor_start + len(anchor_bank.thresholds)
    item_count = len(fitted_bank.labels) + int(appended_mask.sum())
    thresholds = np.full((max(fitted_stop, anchor_stop), item_count), np.nan)
    fitted_view, appended_view = np.split(thresholds, [len(fitted_bank.labels)], axis=1)
    fitted_view[fitted_start:fitted_stop] = fitted_bank.thresholds
    appended_view[anchor_start:anchor_stop] = anchor_bank.thresholds[:, appended_mask]
    if calibration.specification.has_common_thresholds:
        appended_view[:, np.isnan(appended_view).all(0)] = fitted_view[:, :1]
    return replace(
        fitted_bank,
        labels=[*fitted_bank.labels, *select_labels(anchor_bank.labels, appended_mask)],
        difficulties=np.append(fitted_bank.difficulties, anchor_bank.difficulties[appended_mask]),
        standard_errors=np.append(fitted_bank.standard_errors, anchor_bank.standard_errors[appended_mask]),
        thresholds=thresholds,
        min_code=min_code - fitted_start,
        scoring=[
            *fitted_bank.scoring,
            *select_labels(anchor_bank.scoring or [""] * len(appended_mask), appended_mask),
        ],
        group_indices=np.r_[fitted_bank.group_indices, group_indices[appended_mask]],
        mark_steps=np.append(
            fitted_bank.get_mark_steps(fitted_bank.labels),
            anchor_bank.get_mark_steps(anchor_bank.labels)[appended_mask],
        ),
    )


def format_winsteps_anchors(calibration: Calibration) -> str:
    """Return a Winsteps anchor file of the included items. Entry numbers are 1-based item indices."""
    entry_numbers = (np.flatnonzero(calibration.included_item_mask) + 1).tolist()
    return format_anchor_file(build_fitted_bank(calibration), entry_numbers)


def build_bank_table(calibration: Calibration) -> Table:
    """Return the merged bank. Every row repeats the metadata, so any subset of rows is a valid bank."""
    bank = build_merged_bank(calibration)
    scale = ReportingScale(bank.origin, bank.unit)
    min_code = bank.min_code or 0
    category_mask = ~np.isnan(bank.thresholds)
    has_thresholds_mask = category_mask.any(0)
    min_categories, max_categories = find_nonzero_bounds(category_mask)
    columns: dict[str, Column] = {
        "item": bank.labels,
        "measure": scale.transform_location(bank.difficulties),
        "se": scale.transform_distance(bank.standard_errors),
    }
    for heading, categories in (("lowest", min_categories), ("highest", max_categories)):
        columns[heading] = [
            int(category) + min_code if has_thresholds else None
            for category, has_thresholds in zip(categories, has_thresholds_mask)
        ]
    metadata = {
        "model": bank.model,
        "method": bank.method,
        "origin": bank.origin,
        "unit": bank.unit,
        "format": BANK_FORMAT_VERSION,
    }
    columns |= {heading: [value] * len(bank.labels) for heading, value in metadata.items()}
    is_polytomous = (max_categories - min_categories)[has_thresholds_mask].max() > 1
    step_headings = [
        f"{STEP_HEADING_PREFIX}{step + min_code}" for step in range(1, len(bank.thresholds))
    ] * int(is_polytomous)
    thresholds = scale.transform_distance(mask_lowest_category(bank.thresholds))[1:]
    columns |= dict(zip(step_headings, thresholds))
    if bank.mark_steps is not None and (bank.mark_steps != 1).any():
        columns[MARK_STEP_HEADING] = bank.mark_steps
    if bank.group_indices is not None and (grouped_mask := bank.group_indices != UNGROUPED).any():
        group_numbers = np.unique(bank.group_indices, return_inverse=True)[1] + grouped_mask.all()
        columns["threshold_group"] = np.where(grouped_mask, group_numbers, np.array(None))
    corrected = bank.corrected
    assert corrected is not None
    columns["correction"] = scale.transform_distance(corrected.difficulties - bank.difficulties).round(
        _DECIMALS
    )
    columns["corrected_se"] = scale.transform_distance(corrected.standard_errors)
    corrections = scale.transform_distance(corrected.thresholds[1:]) - thresholds + 0 * corrected.difficulties
    columns |= {
        f"{heading}_correction": row.round(_DECIMALS) for heading, row in zip(step_headings, corrections)
    }
    mean, se, sd = bank.cohort or (np.nan,) * 3
    cohort_values = scale.transform_location(mean), scale.transform_distance(se), scale.transform_distance(sd)
    for name, value in zip(Cohort._fields, cohort_values):
        columns[f"cohort_{name}"] = np.full(len(bank.labels), value)
    if any(bank.scoring):
        columns["scoring"] = [text or None for text in bank.scoring]
    return Table.from_columns(BANK_SHEET_NAME, columns)


def build_bank_scored_subject_table(
    measures: BankedMeasures, scale: ReportingScale, cut: float | None
) -> Table:
    notes = list(build_note_column(measures.excluded_items_note, len(measures.raw_scores)))
    for index, note in measures.subject_notes.items():
        notes[index] = truncate_text(f"{note} {notes[index] or ''}".strip(), CELL_TEXT_LIMIT)
    columns: dict[str, Column] = {
        "subject": measures.responses.subjects,
        "measure": scale.transform_location(measures.abilities),
        "se": scale.transform_distance(measures.standard_errors),
        "score": measures.raw_scores,
        "count": measures.response_counts,
        "status": build_status_column(measures.status),
        "note": notes,
    }
    if cut is not None:
        # Compared as displayed, so that a measure copied from a score table meets itself.
        reported_measures = scale.transform_location(measures.abilities)
        meets_cut_mask = np.fmax(reported_measures, reported_measures.round(2)) >= cut - 1e-9
        decisions = np.where(meets_cut_mask, "meets", "below")
        columns["decision"] = np.where(np.isnan(reported_measures), np.array(None), decisions)
    return Table.from_columns("Subjects", columns)


def build_bank_page(calibration: Calibration) -> Page:
    caption = "Keep this sheet: as the anchors of a later analysis, it puts that on this scale."
    return build_table_page("bank", build_bank_table(calibration), caption)
