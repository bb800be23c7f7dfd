"""The methods paragraph of the summary page, worded for publication."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from xlrasch.analyses.item_fit.statistics import compute_conditional_item_fit
from xlrasch.analyses.local_dependence.residual_correlations import simulate_null_distribution
from xlrasch.core.cells import to_label
from xlrasch.core.errors import RaschError, format_count, format_list
from xlrasch.core.normalization import format_label
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.covariates import build_covariate_terms
from xlrasch.data.read_report import DROPPED_ITEM_REASON
from xlrasch.data.responses import Responses, get_labels_by_index, select_labels
from xlrasch.data.subject_attributes import list_factors
from xlrasch.estimation.calibrate import get_jml_calibration
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.common_scale import are_shared_thresholds_rejected
from xlrasch.version import __version__

_MAX_LISTED_LABELS = 12
_ESTIMATION_METHOD_DESCRIPTIONS = {
    "ucon": "joint maximum likelihood (UCON) without bias correction",
    "cmle": "conditional maximum likelihood (CMLE)",
    "mml": "marginal maximum likelihood (MML) with a normal distribution of ability",
    "penalized": "joint maximum likelihood with a weak penalty (a normal prior with an SD of 4 logits)",
    "prox": "the normal approximation (PROX)",
}
_ABILITY_ESTIMATOR_DESCRIPTIONS = {
    "ml": "maximum likelihood",
    "wle": "Warm's weighted likelihood",
    "eap": "expected a posteriori (EAP)",
}


def _format_labels(labels: Sequence[object]) -> str:
    return format_list(labels, _MAX_LISTED_LABELS)


def _iter_scale_sentences(calibration: Calibration) -> Iterator[str]:
    anchors, scale = calibration.sample.anchors, calibration.scale
    method = _ESTIMATION_METHOD_DESCRIPTIONS[calibration.options.method]
    if anchors is None:
        yield f"Item parameters were estimated by {method}, centred on zero logits."
    else:
        labels = calibration.responses.items
        anchored_items = select_labels(labels, anchors.anchored_mask)
        released_items = select_labels(labels, (anchors.bank_indices >= 0) & ~anchors.anchored_mask)
        yield (
            f"The scale was set by holding {format_count(len(anchored_items), 'anchor item')} "
            f"({_format_labels(anchored_items)}) at banked values; any other item parameters were "
            f"estimated by {method}."
        )
        if released_items:
            yield f"Banked values were not used for {_format_labels(released_items)}."
        if anchors.drifted_mask.any():
            yield "Anchors were released if they had drifted significantly, by 0.43 logits or more."
        yield "Standard errors leave out the error of the link, and tests of the model use an unanchored fit."
    if calibration.responses.item_selection_evidence:
        yield "Item selection depended on the responses, so all diagnostics rest on the marginal likelihood."
    if covariates := calibration.options.covariates:
        terms = build_covariate_terms(calibration.responses, covariates)[0]
        yield f"Ability was regressed on {_format_labels(terms)}."
    if calibration.responses.weights is not None:
        yield "Estimation used sampling weights, with sandwich standard errors; diagnostics are unweighted."
    if not scale.is_logits:
        yield (
            f"Measures are reported as {scale.origin:g} + {scale.unit:g} \N{MULTIPLICATION SIGN} logits; "
            "standard errors, thresholds and differences are in the same unit."
        )


def iter_scoring_sentences(responses: Responses) -> Iterator[str]:
    """State every change to the data in full, since a reader must be able to repeat it."""
    scoring, origins = responses.scoring_options, responses.origins
    recodings = [
        f"{to_label(code)} = {'missing' if score is None else score}" for code, score in scoring.recode
    ]
    dropped_items = [
        column.heading for column in responses.column_roles if column.reason == DROPPED_ITEM_REASON
    ]
    testlets: list[Any] = []
    splits: list[str] = []
    if origins:
        unsplit_labels = get_labels_by_index(origins.unsplit.items, origins.unsplit_indices)
        testlets = select_labels(unsplit_labels, responses.testlet_mask)
        splits = [
            f"{label} by {group.factor}"
            for label, group in zip(unsplit_labels, origins.split_groups)
            if group
        ]
    for description, entries in (
        ("These columns were excluded", dropped_items),
        ("These codes were treated as missing", scoring.missing),
        ("These items were reverse scored", responses.reversed_items),
        ("Answers were recoded", recodings),
        ("Items were rescored, from their lowest code up", scoring.rescore),
        ("Locally dependent items were summed into testlets", list(dict.fromkeys(testlets))),
        ("Items were split, to allow for differential functioning", list(dict.fromkeys(splits))),
    ):
        if entries:
            yield f"{description}: {'; '.join(map(format_label, entries))}."
    if responses.dropped_subject_mask is not None:
        dropped_count = int(responses.dropped_subject_mask.sum())
        yield f"The sample excludes {format_count(dropped_count, 'subject')} removed before the analysis."


def iter_methods_sentences(
    calibration: Calibration, options: AnalysisOptions, statistics: dict[Any, Any], page_names: list[str]
) -> Iterator[str]:
    """Yield the sentences. An analysis can fail, so it is mentioned only if its page is in `page_names`."""
    estimation = calibration.options
    score_ranges = f"{statistics['lowest score']} to {statistics['highest score']}"
    responses = calibration.responses
    source = responses.origins.source if responses.origins else responses
    if source.has_mixed_ranges:
        score_ranges = source.describe_item_ranges()
    elif responses.origins:
        score_ranges = f"{source.item_ranges.min()} to {source.item_ranges.max()}"
    subject_count, item_count = statistics["subjects"], statistics["items"]
    yield (
        f"The responses of {format_count(subject_count, 'subject')} to "
        f"{format_count(len(source.items), 'item')}, "
        f"scored {score_ranges}, were analysed with "
        f"{calibration.specification.description} in xlrasch {__version__}."
    )
    if calibration.specification.group_index_by_label:
        groups = [
            _format_labels(select_labels(calibration.responses.items, member_mask))
            for member_mask in calibration.sample.threshold_groups.iter_member_masks()
        ]
        yield f"Thresholds were shared within these groups of items: {'; '.join(groups)}."
    yield from _iter_scale_sentences(calibration)
    if estimation.method != "prox":
        precision = np.format_float_positional(estimation.precision, trim="-")
        estimator = _ABILITY_ESTIMATOR_DESCRIPTIONS[estimation.subject_estimator]
        if (estimation.method, estimation.subject_estimator) == ("penalized", "ml"):
            estimator = f"penalized {estimator}"
        yield (
            f"Estimation converged in {format_count(calibration.iteration_count, 'iteration')} at a "
            f"precision of {precision}, and abilities are {estimator} estimates."
        )
    yield from iter_scoring_sentences(calibration.responses)
    is_adaptive = bool(calibration.responses.item_selection_evidence)
    if "DIF" in page_names:
        likelihood = "marginal" if is_adaptive else "conditional"
        factors = _format_labels(
            [name for name, _ in list_factors(calibration.responses, options.groups, options.occasion)]
        )
        yield (
            f"Differential item functioning by {factors} was tested on {likelihood} estimates in each "
            "group, with a Bonferroni correction."
        )
    if "Change" in page_names:
        yield "All occasions were stacked and calibrated together."
    if "Cut score" in page_names:
        standard = f"Measures of {options.cut:g}" if options.pass_mark is None else "Raw scores of "
        if options.pass_mark is not None:
            standard += format_label(options.pass_mark)
        yield (
            f"{standard} or more met the standard; the accuracy of those decisions was "
            "estimated under a normal distribution of ability fitted to the group."
        )
    cell_count = calibration.responses.unsplit.scores.size
    omitted_count = sum(
        mapping.cell_count
        for mapping in calibration.responses.code_mappings
        if mapping.code is None and mapping.score is not None
    )
    if omitted_count:
        yield f"Omitted answers ({omitted_count / cell_count:.1%} of cells) were scored as wrong."
    if statistics["blanks"]:
        yield f"Blanks ({statistics['blanks'] / cell_count:.1%} of cells) were treated as missing."
    excluded_counts = (
        subject_count - statistics["subjects estimated"],
        item_count - statistics["items estimated"],
    )
    if any(excluded_counts):
        excluded = " and ".join(
            format_count(count, noun) for count, noun in zip(excluded_counts, ("subject", "item")) if count
        )
        yield f"Zero, perfect and empty records ({excluded}) were left out of estimation and fit."
    if are_shared_thresholds_rejected(calibration):
        yield (
            "A likelihood ratio test rejected the shared thresholds, so conditional item fit, differential "
            "item functioning and the limits for local dependence rest on the partial credit model."
        )
    criterion = "against family-wise limits from simulation"
    if is_adaptive:
        yield "Infit, outfit and Yen's Q3 were averaged over the posterior, with Bonferroni's limits."
    else:
        with suppress(RaschError):
            compute_conditional_item_fit(calibration, options.seed)
            yield f"Item fit was judged by infit and outfit conditional on the raw score, {criterion}."
        with suppress(RaschError):
            simulate_null_distribution(calibration, options.seed)
            yield f"Local dependence was judged by Yen's Q3 and the residuals' first component, {criterion}."
        if "Dimensionality" in page_names:
            yield "Unidimensionality was also assessed by Smith's t-test, against a simulated limit."
    solution = {"ucon": "joint maximum likelihood", "mml": "marginal", "penalized": "penalized"}
    yield (
        "Classic infit and outfit mean squares come from the "
        f"{solution[get_jml_calibration(calibration).options.method]} solution, and "
        f"values above {options.cutoff:g} are highlighted. Subject separation reliability was "
        f"{statistics['subject reliability']:.2f} and item reliability "
        f"{statistics['item reliability']:.2f}."
    )
