"""The model of the ability distribution: normal, with a linear mean and an SD for each variance group."""

from dataclasses import dataclass

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray
from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.options.parsers import ColumnSpecification
from xlrasch.data.bank import Cohort
from xlrasch.data.covariates import build_covariate_terms
from xlrasch.data.responses import Responses
from xlrasch.model.ability import PRIOR_PRECISION

_LOG_SD_PRIOR_PRECISION = 4.0
_COLLINEARITY_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class LatentDesign:
    """Subjects with equal predictors share a row of `matrix`."""

    row_indices: IntArray  # (subjects,)
    matrix: FloatArray  # (rows, coefficients): the group indicators, then standardized covariates
    variance_indices: IntArray  # (rows,)
    prior_precisions: FloatArray  # of normal priors on each coefficient, then each log(sd)
    prior_means: FloatArray
    term_names: tuple[str, ...] = ()  # of the covariates, as are the next two
    term_means: FloatArray | float = 0.0
    term_sds: FloatArray | float = 1.0

    @classmethod
    def from_groups(
        cls, group_indices: IntArray, small_group_mask: BoolArray | None = None, cohort: Cohort | None = None
    ) -> LatentDesign:
        """Give each group a mean and an SD. Weak priors hold a small group's near those of any `cohort`."""
        group_count = int(group_indices.max()) + 1 if small_group_mask is None else len(small_group_mask)
        mask = np.zeros(group_count, bool) if small_group_mask is None else small_group_mask
        prior_precisions = np.concatenate([mask * PRIOR_PRECISION, mask * _LOG_SD_PRIOR_PRECISION])
        prior_means = np.repeat([cohort.mean, np.log(cohort.sd)] if cohort else [0.0, 0.0], group_count)
        return cls(group_indices, np.eye(group_count), np.arange(group_count), prior_precisions, prior_means)

    def add_covariates(
        self, responses: Responses, columns: tuple[ColumnSpecification, ...], skips_redundant: bool = False
    ) -> LatentDesign:
        """Return this design of groups with the terms of `columns`."""
        if not columns:
            return self
        names, values = _add_blank_indicators(*build_covariate_terms(responses, columns))
        means, sds = values.mean(0), np.maximum(values.std(0), 1e-100)
        group_count = len(self.matrix)
        rows, row_indices = _find_unique_rows(np.column_stack([self.row_indices, (values - means) / sds]))
        variance_indices = rows[:, 0].astype(int)
        matrix = np.hstack([self.matrix[variance_indices], rows[:, 1:]])
        independent_mask = _mark_independent_columns(matrix, group_count)
        term_mask = independent_mask[group_count:]
        if not (skips_redundant or term_mask.all()):
            raise RaschError(
                f"The covariate {truncate_text(names[int(term_mask.argmin())], 40)} is a linear function of "
                "the covariates before it.",
                "Remove it from covariates.",
            )
        return LatentDesign(
            row_indices,
            matrix[:, independent_mask],
            variance_indices,
            np.insert(self.prior_precisions, group_count, np.zeros(term_mask.sum())),
            np.insert(self.prior_means, group_count, np.zeros(term_mask.sum())),
            tuple(name for name, is_independent in zip(names, term_mask) if is_independent),
            means[term_mask],
            sds[term_mask],
        )


def _add_blank_indicators(names: list[str], values: FloatArray) -> tuple[list[str], FloatArray]:
    """Replace blanks by 0, with a term for each distinct set of subjects, so that nobody is left out."""
    blank_mask = np.isnan(values)
    blank_indices = {
        blank_mask[:, index].tobytes(): index for index in np.flatnonzero(blank_mask.any(0))[::-1]
    }
    indices = sorted(blank_indices.values())
    blank_names = [f"{names[index].partition(': ')[0]}: (blank)" for index in indices]
    return [*names, *blank_names], np.hstack([np.nan_to_num(values), blank_mask[:, indices]])


def _find_unique_rows(values: FloatArray) -> tuple[FloatArray, IntArray]:
    keys = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}").ravel()
    _, first_indices, row_indices = np.unique(keys, return_index=True, return_inverse=True)
    return values[first_indices], row_indices


def _mark_independent_columns(matrix: FloatArray, group_count: int) -> BoolArray:
    products = matrix.T @ matrix / len(matrix)
    mask = np.arange(len(products)) < group_count
    for index in range(group_count, len(products)):
        slopes = np.linalg.lstsq(products[np.ix_(mask, mask)], products[mask, index])[0]
        mask[index] = products[index, index] - products[mask, index] @ slopes > _COLLINEARITY_TOLERANCE
    return mask
