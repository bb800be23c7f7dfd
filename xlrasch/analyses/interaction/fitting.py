"""The interaction model (Haberman, 2007) and the Rasch model by booklet, with item-total regressions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlrasch.analyses.common.quantile_bins import compute_score_percentiles
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, divide_or_nan
from xlrasch.core.errors import RaschError
from xlrasch.data.responses import Responses, subset_responses
from xlrasch.estimation.calibrate import build_estimation_sample
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.estimation.cml import CmlFit, SufficientStatistics
from xlrasch.estimation.sample import EstimationSample
from xlrasch.inference.consistent_fits import CML_OPTIONS, fit_cml_to_convergence
from xlrasch.inference.p_values import compute_two_sided_p_value
from xlrasch.model.interaction import InteractionModel, RankDeficientItemModel, iter_esf_batches_by_score
from xlrasch.model.specification import PARTIAL_CREDIT, ModelSpecification

# Limit on item count x maximum score. Run time grows with nearly the fourth power of that product.
MAX_INTERACTION_TOTAL_SCORE = 600
_MAX_BOOKLETS = 50
_MIN_FIRST_BOOKLET_SUBJECTS = 10
_MIN_ADDITIONAL_BOOKLET_SUBJECTS = 30
_MIN_BOOKLET_ITEMS = 3


@dataclass(frozen=True, eq=False)
class ItemTotalRegressions:
    """Mean item scores in the input codes, shape (total scores, booklet items). NaN where undefined."""

    total_scores: IntArray
    subject_counts: IntArray
    observed_means: FloatArray
    interaction_means: FloatArray
    rasch_means: FloatArray
    score_percentiles: FloatArray

    @property
    def means_at_lower_percentile(self) -> FloatArray:
        return self.interaction_means[int(self.score_percentiles[0] - self.total_scores[0])]


@dataclass(frozen=True, eq=False)
class InteractionTest:
    """The likelihood ratio test of the interaction model against the Rasch model in one booklet."""

    sample: EstimationSample
    interaction_model: InteractionModel
    rasch_fit: CmlFit
    interaction_fit: CmlFit

    @property
    def chi_square(self) -> float:
        return max(0.0, 2 * (self.interaction_fit.log_likelihood - self.rasch_fit.log_likelihood))

    @property
    def df(self) -> int:
        return int(self.interaction_model.slope_mask.sum()) - 1

    @property
    def p(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.chi_square))

    @property
    def slope_z_scores(self) -> FloatArray:
        """The Wald z of each booklet item's slope."""
        return np.divide(*self.slope_estimates)

    @property
    def slope_p_values(self) -> FloatArray:
        return compute_two_sided_p_value(self.slope_z_scores)

    @cached_property
    def slope_estimates(self) -> tuple[FloatArray, FloatArray]:
        """Each booklet item's slope, in logits per raw score point, and its standard error."""
        model = self.interaction_model
        slopes, standard_errors = np.full((2, len(self.sample.included_item_mask)), np.nan)
        item_indices = np.flatnonzero(self.sample.included_item_mask)[model.slope_mask]
        slopes[item_indices] = self.interaction_fit.parameters[model.slope_slice]
        standard_errors[item_indices] = np.sqrt(self.interaction_fit.covariance.diagonal()[model.slope_slice])
        return slopes / model.raw_score_sd, standard_errors / model.raw_score_sd

    @cached_property
    def regressions(self) -> ItemTotalRegressions:
        sample = self.sample
        responses = sample.responses
        model = self.interaction_model
        totals = sample.strata.raw_scores[sample.strata.stratum_indices]
        raw_scores = _enumerate_attainable_totals(model.category_mask)
        constant_total = int(sample.constant_item_scores.sum())
        row_count = max(totals.max(), raw_scores[-1] + constant_total) + 1
        subject_counts = np.bincount(totals, minlength=row_count)
        score_sums = np.column_stack(
            [np.bincount(totals, scores, row_count) for scores in responses.scores.T]
        )
        item_indices = np.flatnonzero(sample.included_item_mask)

        def compute_expected_means(eta_by_score: FloatArray) -> FloatArray:
            expected = np.full(score_sums.shape, np.nan)
            expected[raw_scores + constant_total] = sample.constant_item_scores
            for row_indices, esf in iter_esf_batches_by_score(eta_by_score, raw_scores.astype(float)):
                means = np.tensordot(model.category_scores, esf.conditional_probabilities[:, :, 0], 1)
                expected[raw_scores[row_indices, None] + constant_total, item_indices] = means.round(12)
            return expected + responses.min_code

        interaction_eta = model.compute_eta_by_score(
            self.interaction_fit.parameters, raw_scores.astype(float)
        )
        rasch_eta = np.broadcast_to(self.rasch_fit.eta, (len(raw_scores), *self.rasch_fit.eta.shape))
        min_total = responses.min_code * len(responses.items)
        return ItemTotalRegressions(
            np.arange(row_count) + min_total,
            subject_counts,
            divide_or_nan(score_sums, subject_counts[:, None]) + responses.min_code,
            compute_expected_means(interaction_eta),
            compute_expected_means(rasch_eta),
            compute_score_percentiles(totals) + min_total,
        )


@dataclass(frozen=True, eq=False)
class Booklet:
    """The subjects with one missing-data pattern, and their test or the error that prevented it."""

    number: int
    item_indices: IntArray
    responses: Responses
    test_or_error: InteractionTest | RaschError


@cache_per_calibration
def fit_booklets(calibration: Calibration) -> list[Booklet]:
    """Return the booklets by descending subject count. Raises RaschError if none can be fitted."""
    responses = calibration.responses
    strata = calibration.strata
    specification = calibration.specification
    # Unless the user specified a model, use partial credit: threshold misfit could be mistaken for a slope.
    if responses.max_score > 1 and specification.is_inferred:
        specification = PARTIAL_CREDIT
    booklets = []
    for number, stratum_index in enumerate(_select_booklet_strata(calibration), 1):
        item_mask = strata.observed_mask[stratum_index]
        stratum_mask = strata.pattern_indices == strata.pattern_indices[stratum_index]
        booklet_responses = subset_responses(responses, stratum_mask[strata.stratum_indices], item_mask)
        test_or_error: InteractionTest | RaschError
        try:
            test_or_error = _run_interaction_test(booklet_responses, specification)
        except RaschError as error:
            test_or_error = error
        booklets.append(Booklet(number, np.flatnonzero(item_mask), booklet_responses, test_or_error))
    errors = [booklet.test_or_error for booklet in booklets if isinstance(booklet.test_or_error, RaschError)]
    if len(errors) == len(booklets):
        raise errors[0]
    return booklets


def _select_booklet_strata(calibration: Calibration) -> list[int]:
    """Return the index of one stratum for each missing-data pattern that qualifies as a booklet."""
    strata = calibration.strata
    stratum_indices = np.unique(strata.pattern_indices, return_index=True)[1]
    item_counts = strata.response_counts[stratum_indices]
    subject_counts = np.bincount(strata.pattern_indices, strata.subject_counts)
    subject_counts *= item_counts >= _MIN_BOOKLET_ITEMS
    sort_indices = np.lexsort((strata.representative_indices[stratum_indices], -item_counts, -subject_counts))
    selected_indices: list[int] = []
    for pattern_index in sort_indices.tolist():
        subject_count = subject_counts[pattern_index]
        min_count = _MIN_ADDITIONAL_BOOKLET_SUBJECTS if selected_indices else _MIN_FIRST_BOOKLET_SUBJECTS
        if subject_count < min_count:
            break
        # A subset of a booklet with over twice the subjects is treated as that booklet with omissions.
        item_mask = strata.observed_mask[stratum_indices[pattern_index]]
        superset_mask = (item_mask <= strata.observed_mask[stratum_indices[selected_indices]]).all(1)
        if not (superset_mask & (subject_counts[selected_indices] > 2 * subject_count)).any():
            selected_indices.append(pattern_index)
    if not selected_indices:
        raise RaschError(
            f"The interaction model requires {_MIN_FIRST_BOOKLET_SUBJECTS} subjects with the same "
            f"missing-data pattern on {_MIN_BOOKLET_ITEMS} or more items; "
            f"the most frequent such pattern has {subject_counts.max():.0f}.",
            "Add subjects, or list the items with the most missing responses in drop_items=.",
        )
    return stratum_indices[selected_indices[:_MAX_BOOKLETS]].tolist()


def _run_interaction_test(responses: Responses, specification: ModelSpecification) -> InteractionTest:
    if (max_total := responses.max_score * len(responses.items)) > MAX_INTERACTION_TOTAL_SCORE:
        raise RaschError(
            f"The interaction model supports a total score (items x maximum score) of at most "
            f"{MAX_INTERACTION_TOTAL_SCORE}; this booklet has {max_total:,}.",
            "Analyse subsets of the items.",
        )
    sample = build_estimation_sample(responses, specification, CML_OPTIONS)
    rasch_model = RankDeficientItemModel.from_raw_scores(sample.item_model, sample.raw_scores)
    statistics = replace(SufficientStatistics.from_sample(sample), item_model=rasch_model)
    scores = sample.extract_scores()
    raw_scores = sample.raw_scores[sample.stratum_indices]
    slope_mask = _find_finite_slope_items(scores, sample.stratum_indices)
    interaction_model = InteractionModel(
        rasch_model.category_mask,
        rasch_model.threshold_groups,
        rasch_model.null_space_basis,
        slope_mask,
        float(raw_scores.mean()),
        float(raw_scores.std()),
    )
    alternative_remedy = "" if specification.has_common_thresholds else ", or set model=rating_scale"
    if not interaction_model.category_mask.any(1).all():
        alternative_remedy = ", or close the gaps between scores with scores=ranked"
    estimation_error = RaschError(
        "The interaction model has no finite estimate: "
        "responses vary too little among subjects with similar totals.",
        f"Add subjects or items{alternative_remedy}.",
    )
    if slope_mask.sum() < 2:
        raise estimation_error
    slope_statistics = np.einsum("s,si->i", interaction_model.standardize_raw_scores(raw_scores), scores)[
        slope_mask
    ]
    try:
        rasch_fit = fit_cml_to_convergence(statistics)
        interaction_fit = fit_cml_to_convergence(
            replace(statistics, item_model=interaction_model, slope_statistics=slope_statistics),
            np.append(rasch_fit.parameters, np.zeros(slope_mask.sum())),
        )
    except RaschError:
        raise estimation_error from None
    return InteractionTest(sample, interaction_model, rasch_fit, interaction_fit)


def _find_finite_slope_items(scores: IntArray, stratum_indices: IntArray) -> BoolArray:
    """Return the mask of items with a finite slope: those whose scores are not monotonic in the raw score."""
    max_index = stratum_indices.max()
    sort_indices = np.argsort(stratum_indices.astype(np.min_scalar_type(max_index)), kind="stable")
    sorted_scores = scores[sort_indices]
    start_indices = np.searchsorted(stratum_indices[sort_indices], np.arange(max_index + 1))
    minima = np.minimum.reduceat(sorted_scores, start_indices)
    maxima = np.maximum.reduceat(sorted_scores, start_indices)
    return np.asarray((maxima[:-1] > minima[1:]).any(0) & (minima[:-1] < maxima[1:]).any(0))


def _enumerate_attainable_totals(category_mask: BoolArray) -> IntArray:
    """Return the attainable total scores. Item scores such as 0, 2 and 5 do not yield every total."""
    attainable_mask = np.ones(1, bool)
    for item_category_mask in category_mask.T:
        attainable_mask = np.convolve(attainable_mask, item_category_mask)
    return np.flatnonzero(attainable_mask)
