"""The likelihood ratio test of the rating scale model, or of the threshold groups, against partial credit."""

from xlrasch.analyses.model_tests.result import GlobalTestResult
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.common_scale import compare_with_partial_credit

COMMON_SCALE_TEST_NAME = "Rating scale against partial credit"


def run_common_scale_test(calibration: Calibration) -> GlobalTestResult:
    test = compare_with_partial_credit(calibration)
    has_groups = bool(calibration.specification.group_index_by_label)
    note = "one rating scale for each threshold group" if has_groups else ""
    return GlobalTestResult(COMMON_SCALE_TEST_NAME, test.statistic, test.df, test.p, note)
