"""Ability estimation with all item parameters fixed by a bank."""

from dataclasses import dataclass, replace

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, find_nonzero_bounds
from xlrasch.core.errors import RaschError, format_list, truncate_text
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.stages import EstimationOptions
from xlrasch.data.bank import Bank
from xlrasch.data.responses import Responses, select_labels
from xlrasch.data.score_strata import stratify_subjects
from xlrasch.estimation.anchoring import align_with_bank
from xlrasch.estimation.extremes import estimate_adjusted_measures
from xlrasch.estimation.sample import Status
from xlrasch.estimation.unseen_categories import replace_unseen_categories
from xlrasch.model.ability import ABILITY_ESTIMATORS, AbilityEstimator, compute_score_bounds, estimate_map
from xlrasch.model.item_model import compute_eta
from xlrasch.model.posterior import PosteriorMeanEstimator


@dataclass(frozen=True, eq=False)
class BankedMeasures:
    """Each array has an entry for every subject. Measures are in logits."""

    responses: Responses  # restricted to the items in the bank
    abilities: FloatArray
    standard_errors: FloatArray
    raw_scores: IntArray  # sums of the original codes
    response_counts: IntArray
    status: IntArray
    excluded_items_note: str | None  # names the items that the bank lacks
    subject_notes: dict[int, str]  # by subject index


def estimate_abilities_on_bank(
    responses: Responses, bank: Bank, options: EstimationOptions
) -> BankedMeasures:
    responses, bank_indices, cumulative_thresholds = align_with_bank(responses, bank)
    matched_mask = bank_indices >= 0
    excluded_items_note = _describe_excluded_items(responses, bank, matched_mask)
    testlet_mask = responses.testlet_mask[matched_mask]
    responses = replace(
        responses,
        scores=responses.scores[:, matched_mask],
        category_counts=responses.category_counts[:, matched_mask],
        items=select_labels(responses.items, matched_mask),
        item_ranges=responses.item_ranges[:, matched_mask],
        origins=None,
    )
    cumulative_thresholds = cumulative_thresholds[:, matched_mask]
    # Every sum of valid codes is valid on a testlet, and the measure depends only on the total.
    allowed_thresholds = np.where(testlet_mask & np.isinf(cumulative_thresholds), 0, cumulative_thresholds)
    responses, subject_notes = replace_unseen_categories(responses, allowed_thresholds)
    _check_scores(responses, allowed_thresholds)
    eta = compute_eta(bank.difficulties[bank_indices[matched_mask]], cumulative_thresholds)
    strata = stratify_subjects(responses)
    nonempty_mask = strata.response_counts > 0
    estimator = _select_estimator(bank, options)
    abilities, standard_errors = np.full((2, len(nonempty_mask)), np.nan)
    if nonempty_mask.any():
        raw_scores = strata.raw_scores[nonempty_mask]
        abilities[nonempty_mask], standard_errors[nonempty_mask] = estimate_adjusted_measures(
            estimator,
            eta,
            strata.observed_mask[nonempty_mask],
            raw_scores.astype(float),
            raw_scores,
            strata.pattern_indices[nonempty_mask],
        )
    min_scores, max_scores = compute_score_bounds(eta, strata.observed_mask)
    status = np.select(
        [~nonempty_mask, strata.raw_scores <= min_scores, strata.raw_scores >= max_scores],
        [Status.NO_ANSWERS, Status.MINIMUM, Status.MAXIMUM],
        Status.ESTIMATED,
    )
    stratum_indices = strata.stratum_indices
    return BankedMeasures(
        responses,
        abilities[stratum_indices],
        standard_errors[stratum_indices],
        (strata.raw_scores + strata.response_counts * responses.min_code)[stratum_indices],
        strata.response_counts[stratum_indices],
        status[stratum_indices],
        excluded_items_note,
        subject_notes,
    )


def _describe_excluded_items(responses: Responses, bank: Bank, matched_mask: BoolArray) -> str | None:
    if not (labels := select_labels(responses.items, ~matched_mask)):
        return None
    keys = set(map(normalize_label, labels))
    testlets = [
        label
        for label, scoring in zip(bank.labels, bank.scoring)
        if "testlets=" in scoring and not keys.isdisjoint(map(normalize_label, str(label).split("+")))
    ]
    suffix = f" The data lacks part of the testlet {format_list(testlets)}." * bool(testlets)
    return f"Not in the bank, so left out: {format_list(labels, 8)}.{suffix}"


def _select_estimator(bank: Bank, options: EstimationOptions) -> AbilityEstimator:
    if options.method == "penalized" and options.subject_estimator == "ml":
        return estimate_map
    if options.subject_estimator != "eap":
        return ABILITY_ESTIMATORS[options.subject_estimator]
    if bank.cohort is None:
        raise RaschError(
            "EAP measures need the distribution of the bank's cohort, which these anchors lack.",
            "Give abilities=wle, or a complete Bank table.",
        )
    return PosteriorMeanEstimator(bank.cohort.mean, bank.cohort.sd)


def _check_scores(responses: Responses, cumulative_thresholds: FloatArray) -> None:
    """Raise RaschError unless every observed score maps to a category of the bank."""
    if labels := select_labels(responses.items, np.isnan(cumulative_thresholds[0])):
        raise RaschError(
            f"The bank has no thresholds for {format_list(labels)}.",
            "Use a Bank sheet, or add the thresholds.",
            items=labels,
        )
    used_mask = responses.category_counts > 0
    category_mask = np.isfinite(cumulative_thresholds)
    invalid_mask = used_mask & ~category_mask
    if (invalid_item_mask := np.any(invalid_mask, axis=0)).any():
        labels = select_labels(responses.items, invalid_item_mask)
        code = int(invalid_mask[:, invalid_item_mask.argmax()].argmax()) + responses.min_code
        raise RaschError(
            f"{truncate_text(labels[0])} has a score of {code}, which is not a category in the bank.",
            "Recode the data to the bank's codes, or list the item in drop_items.",
            items=labels,
        )
    if responses.is_ranked and responses.mark_steps is None:
        min_categories, max_categories = find_nonzero_bounds(category_mask)
        incomplete_mask = used_mask.any(0) & (used_mask != category_mask).any(0)
        # The ranks of an item with an unused category are unambiguous only if it is dichotomous and at least
        # two categories occur in the data.
        polytomous_mask = max_categories - min_categories > 1
        ambiguous_mask = incomplete_mask & (polytomous_mask | (used_mask.any(1).sum() < 2))
        if labels := select_labels(responses.items, ambiguous_mask):
            raise RaschError(
                f"Too few different marks occur on {format_list(labels)} to rank them (scores=ranked).",
                'Use scores=as_given with a score for each mark, as in recode="2.5:1".',
                items=labels,
            )
