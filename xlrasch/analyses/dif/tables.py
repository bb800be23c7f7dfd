"""The DIF table, with a row for each item in each focal group."""

from functools import partial

from xlrasch.analyses.dif.contrasts import compute_dif_contrasts, run_mantel_tests
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.table import Table
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.p_values import apply_bonferroni_correction

_DIF_HEADINGS = (
    *("item", "group", "reference", "contrast", "se", "lower", "upper", "p", "corrected_p"),
    *("mantel_chisq", "mantel_p", "odds_ratio", "ets_class", "note"),
    *(
        "factor",
        "nonuniform_p",
        "nonuniform_corrected_p",
        "slope_difference",
        "threshold_p",
        "threshold_corrected_p",
    ),
)


def build_dif_table(calibration: Calibration, options: AnalysisOptions) -> Table:
    from scipy.special import chdtrc

    rows = []
    for comparison in compute_dif_contrasts(calibration, options.groups, options.occasion):
        chi_squares, odds_ratios = run_mantel_tests(calibration, comparison)
        logit_columns = (comparison.contrast, comparison.standard_errors, *comparison.confidence_interval)
        numeric_columns = (
            *map(calibration.scale.transform_distance, logit_columns),
            comparison.p,
            comparison.corrected_p,
            chi_squares,
            chdtrc(1, chi_squares),
            odds_ratios,
        )
        columns = [*(column.tolist() for column in numeric_columns), comparison.ets_classes, comparison.notes]
        correct_p = partial(apply_bonferroni_correction, test_count=comparison.test_count)
        shape_columns = (
            comparison.nonuniform_p,
            correct_p(comparison.nonuniform_p),
            comparison.slope_differences,
            comparison.threshold_p,
            correct_p(comparison.threshold_p),
        )
        columns += [[comparison.factor] * len(chi_squares), *(column.tolist() for column in shape_columns)]
        for item_label, *cells in zip(calibration.responses.items, *columns):
            rows.append((item_label, comparison.focal_label, comparison.reference_label, *cells))
    return Table.from_rows("Differential item functioning", _DIF_HEADINGS, rows)
