"""The item-trait chi-square: observed against expected item totals in score groups, given the raw scores."""

from typing import NamedTuple

import numpy as np

from xlrasch.analyses.common.table_columns import expand_to_full_length
from xlrasch.analyses.model_tests.score_groups import build_score_groups
from xlrasch.core.arrays import FloatArray
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.cml_fits import get_cml_fit


class ItemTraitStatistics(NamedTuple):
    by_item: FloatArray  # (3, all items): chi-square, df and p
    total: tuple[float, int, float]


def compute_item_trait_statistics(calibration: Calibration) -> ItemTraitStatistics:
    """The total is Q1 (van den Wollenberg, 1982), here with its asymptotic p."""
    from scipy.special import chdtrc

    z, item_mask = build_score_groups(calibration).z, get_cml_fit(calibration)[0].included_item_mask
    chi_squares, df = np.nansum(z**2, 0), np.isfinite(z).sum(0) - 1
    by_item = np.where(df > 0, [chi_squares, df, chdtrc(df.clip(1), chi_squares)], np.nan)
    factor = 1 - 1 / len(df)
    chi_square, total_df = factor * float(chi_squares.sum()), max(round(factor * float(df.clip(0).sum())), 1)
    total = chi_square, total_df, float(chdtrc(total_df, chi_square))
    return ItemTraitStatistics(expand_to_full_length(by_item, item_mask, len(item_mask)), total)
