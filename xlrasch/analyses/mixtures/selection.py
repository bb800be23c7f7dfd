"""Fitting of Rasch mixtures with increasing class counts, and model selection by BIC."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from xlrasch.analyses.mixtures.cases import build_mixture_cases, compute_constant_score_log_likelihood
from xlrasch.analyses.mixtures.information import (
    compute_class_weight_covariance,
    compute_class_weight_information,
    compute_complete_data_information,
    is_nearly_singular,
)
from xlrasch.analyses.mixtures.likelihood import ClassMembership, MixtureCases, compute_class_membership
from xlrasch.analyses.mixtures.search import run_multistart
from xlrasch.core.arrays import BoolArray, FloatArray, IntArray
from xlrasch.core.errors import RaschError, format_count, format_list, truncate_text
from xlrasch.core.options.stages import MixtureOptions
from xlrasch.core.progress import report_progress
from xlrasch.data.covariates import build_covariate_terms
from xlrasch.data.responses import subset_responses
from xlrasch.estimation.calibration import Calibration, cache_per_calibration
from xlrasch.inference.cml_fits import get_cml_fit, refit_cml

DEFAULT_MAX_CLASS_COUNT = 4
MAX_MIXTURE_PARAMETERS = 2_000
_MAX_MULTISTART_SUBJECTS = 2_000


@dataclass(frozen=True, eq=False)
class MixtureFit:
    """The best solution for one class count. Classes are ordered by descending weight."""

    cases: MixtureCases
    parameter_matrix: FloatArray  # (classes, columns); the module likelihood defines the columns
    converged: bool
    score_model: str
    shared_log_likelihood: float  # of the raw scores, if their distribution is equal in all classes
    shared_parameter_count: int

    @cached_property
    def class_membership(self) -> ClassMembership:
        return compute_class_membership(self.cases, self.parameter_matrix[None])

    @property
    def class_count(self) -> int:
        return len(self.parameter_matrix)

    @property
    def log_likelihood(self) -> float:
        return float(self.class_membership.log_likelihood[0]) + self.shared_log_likelihood

    @property
    def parameter_count(self) -> int:
        null_space_dimension = 1 + (self.score_model == "saturated")
        return (
            self.parameter_matrix.size
            + self.shared_parameter_count
            - null_space_dimension * self.class_count
            - self.cases.covariate_matrix.shape[1]
        )

    @property
    def aic(self) -> float:
        return 2 * self.parameter_count - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        subject_count = self.cases.frequency_weights.sum()
        return float(np.log(subject_count)) * self.parameter_count - 2 * self.log_likelihood

    @property
    def class_weights(self) -> FloatArray:
        frequency_weights = self.cases.frequency_weights
        return self.class_membership.posterior[0] @ frequency_weights / frequency_weights.sum()

    @property
    def difficulties(self) -> FloatArray:
        """The centered difficulties, shape (classes, included items)."""
        difficulties = self.parameter_matrix[:, : self.cases.item_model.item_count]
        return difficulties - difficulties.mean(1, keepdims=True)

    @cached_property
    def warnings(self) -> list[str]:
        return list(self._iter_warnings())

    def _iter_warnings(self) -> Iterator[str]:
        cases = self.cases
        membership = self.class_membership
        if not self.converged:
            yield "Not converged."
        if self.parameter_count >= cases.frequency_weights.sum():
            yield "Too few subjects for so many parameters."
        case_counts = np.bincount(membership.posterior[0].argmax(0), minlength=self.class_count)
        if empty_classes := (np.flatnonzero(case_counts == 0) + 1).tolist():
            yield f"Empty class: no subject is likeliest to be in class {format_list(empty_classes, 8)}."
        class_information = compute_complete_data_information(cases, self.parameter_matrix, membership)
        boundary_classes = [
            number
            for number, (item_information, _) in enumerate(class_information, 1)
            if is_nearly_singular(item_information, 1)
        ]
        if boundary_classes:
            yield f"Boundary: an item parameter is infinite in class {format_list(boundary_classes, 8)}."
        if any(
            is_nearly_singular(score_information, self.score_model == "saturated")
            for _, score_information in class_information
        ):
            yield "Boundary: a class has no chance of some raw score."
        weight_information = compute_class_weight_information(cases, membership)[1:, :, 1:]
        coefficient_count = len(weight_information) * cases.covariate_matrix.shape[1]
        if is_nearly_singular(weight_information.reshape(coefficient_count, coefficient_count)):
            yield "Boundary: a class weight is 0 for some subjects."


@dataclass(frozen=True, eq=False)
class MixtureSelection:
    mixtures: list[MixtureFit]  # with 1, 2, ... classes
    reported_mixture: MixtureFit
    best_bic_mixture: MixtureFit
    subject_indices: IntArray  # of the included subjects, into Responses.subjects
    case_indices: IntArray  # for each included subject
    item_mask: BoolArray
    term_labels: list[str]
    unstandardization_matrix: FloatArray  # maps standardized coefficients to the input units
    notes: list[str]

    def compute_covariate_effects(self) -> tuple[FloatArray, FloatArray]:
        """Return the log odds coefficients against class 1 and their standard errors.

        Both have shape (classes - 1, terms).
        """
        mixture = self.reported_mixture
        term_count = len(self.term_labels)
        coefficients = mixture.cases.split_parameters(mixture.parameter_matrix)[2]
        contrast_count = mixture.class_count - 1
        covariance = compute_class_weight_covariance(
            mixture.cases, mixture.parameter_matrix, mixture.class_membership
        )
        class_covariances = covariance.reshape(contrast_count, term_count, contrast_count, term_count)
        variances = np.einsum(
            "ta,kakb,tb->kt", self.unstandardization_matrix, class_covariances, self.unstandardization_matrix
        )
        return (coefficients[1:] - coefficients[0]) @ self.unstandardization_matrix.T, np.sqrt(variances)


@cache_per_calibration
def select_mixture_model(calibration: Calibration, options: MixtureOptions, seed: int) -> MixtureSelection:
    """Fit mixtures with 1 to `options.classes` classes and report the last.

    If `options.classes` is None, fit up to `DEFAULT_MAX_CLASS_COUNT` classes and report the lowest BIC.
    """
    responses = calibration.responses
    term_labels, covariates = build_covariate_terms(responses, options.covariates)
    complete_mask = np.isnan(covariates).sum(1) == 0
    notes = []
    if complete_mask.all():
        sample, pooled_fit = get_cml_fit(calibration)
    elif not complete_mask.any():
        raise RaschError(
            f"All {len(complete_mask):,} subjects have a missing value in covariates.",
            "Remove the incomplete columns from covariates=.",
        )
    else:
        complete_responses = subset_responses(responses, complete_mask, np.ones(len(responses.items), bool))
        sample, pooled_fit = refit_cml(complete_responses, calibration.specification)
        excluded_count = int((~complete_mask).sum())
        notes.append(f"Left out for a blank covariate: {format_count(excluded_count, 'subject')}.")
    subject_indices = np.flatnonzero(complete_mask)[sample.included_subject_mask]
    subject_count = len(subject_indices)
    max_class_count = options.classes or DEFAULT_MAX_CLASS_COUNT
    covariate_matrix, unstandardization_matrix = _standardize_covariates(
        term_labels, covariates[subject_indices]
    )
    build_cases = partial(build_mixture_cases, sample, pooled_fit.parameters, covariate_matrix)
    class_score_model = options.score_model
    cases, case_indices = build_cases(class_score_model, np.arange(subject_count))
    parameter_count = max_class_count * (
        cases.item_model.parameter_count + cases.score_design_matrix.shape[1]
    )
    if parameter_count > MAX_MIXTURE_PARAMETERS:
        raise RaschError(
            f"The mixture with classes={max_class_count} has {parameter_count:,} parameters; "
            f"the limit is {MAX_MIXTURE_PARAMETERS:,}.",
            "Lower classes=, or use fewer items.",
        )
    shared_log_likelihood = 0.0
    shared_parameter_count = 0
    if options.score_model == "constant":
        shared_log_likelihood = compute_constant_score_log_likelihood(sample)
    elif options.score_model == "restricted":
        shared_log_likelihood, shared_parameter_count = _fit_pooled_score_model(
            cases, np.random.default_rng(seed)
        )
        class_score_model = "constant"
        cases, case_indices = build_cases(class_score_model, np.arange(subject_count))
    screening_cases = cases
    if subject_count > _MAX_MULTISTART_SUBJECTS:
        sampled_indices = np.random.default_rng(seed).choice(
            subject_count, _MAX_MULTISTART_SUBJECTS, replace=False
        )
        screening_cases = build_cases(class_score_model, np.argsort(case_indices)[sampled_indices])[0]
    mixtures = []
    for class_count in range(1, max_class_count + 1):
        rng = np.random.default_rng([seed, class_count])
        start_count = options.restarts if class_count > 1 else 1
        on_progress = partial(_report_mixture_progress, class_count, max_class_count)
        parameter_matrix, converged = run_multistart(
            screening_cases, cases, class_count, start_count, rng, on_progress
        )
        posterior = compute_class_membership(cases, parameter_matrix[None]).posterior[0]
        sort_indices = np.argsort(-posterior @ cases.frequency_weights, kind="stable")
        mixtures.append(
            MixtureFit(
                cases,
                parameter_matrix[sort_indices],
                converged,
                options.score_model,
                shared_log_likelihood,
                shared_parameter_count,
            )
        )
    candidates = [
        mixture for mixture in mixtures if mixture.class_count == 1 or mixture.parameter_count < subject_count
    ]
    best_bic_mixture = min(candidates, key=lambda mixture: mixture.bic)
    return MixtureSelection(
        mixtures=mixtures,
        reported_mixture=mixtures[-1] if options.classes else best_bic_mixture,
        best_bic_mixture=best_bic_mixture,
        subject_indices=subject_indices,
        case_indices=case_indices,
        item_mask=sample.included_item_mask,
        term_labels=["intercept", *term_labels],
        unstandardization_matrix=unstandardization_matrix,
        notes=notes,
    )


def _fit_pooled_score_model(cases: MixtureCases, rng: np.random.Generator) -> tuple[float, int]:
    """Return the log-likelihood and parameter count of a single raw score distribution.

    A distribution that all classes share factors out of the mixture likelihood.
    """
    parameter_matrix, _ = run_multistart(cases, cases, 1, 1, rng, lambda _: None)
    score_probabilities = compute_class_membership(cases, parameter_matrix[None]).score_probabilities[0, 0]
    case_probabilities = score_probabilities[cases.score_indices[cases.stratum_indices]]
    return float(cases.frequency_weights @ np.log(case_probabilities)), cases.score_design_matrix.shape[1]


def _report_mixture_progress(class_count: int, max_class_count: int, fraction: float) -> None:
    """Report overall progress, assuming that a fit's run time is proportional to `class_count`."""
    total_fraction = (
        class_count * (class_count - 1 + 2 * fraction) / (max_class_count * (max_class_count + 1))
    )
    report_progress(total_fraction, f"Fitting a {class_count}-class mixture")


def _standardize_covariates(term_labels: list[str], covariates: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return an intercept column with the z-scores, and the matrix that unstandardizes coefficients."""
    # Sorting makes the rounding errors independent of the order of the subjects.
    sorted_values = np.sort(covariates, 0)
    means = sorted_values.mean(0)
    sds = np.where(sorted_values[-1] > sorted_values[0], sorted_values.std(0), np.inf)
    covariate_matrix = np.column_stack([np.ones(len(covariates)), (covariates - means) / sds])
    for column_count, label in enumerate(term_labels, 2):
        if np.linalg.matrix_rank(covariate_matrix[:, :column_count], rtol=1e-8) < column_count:
            raise RaschError(
                f'The covariate "{truncate_text(label)}" is constant or collinear with other covariates '
                "among the included subjects.",
                "Remove it from covariates=, or merge its rare categories.",
            )
    unstandardization_matrix = np.diag(np.append(1, 1 / sds))
    unstandardization_matrix[0, 1:] = -means / sds
    return covariate_matrix, unstandardization_matrix
