"""Category intersections on a scale with an unused category, against the category probability curves."""

import numpy as np
import pandas as pd
import pytest

import xlrasch
from xlrasch.analyses.measures.wright_map import _list_item_points, build_wright_map_page
from xlrasch.model.probabilities import compute_probabilities

ABILITY_GRID = np.linspace(-8, 8, 16_001)
USED_CATEGORIES = np.array([0, 1, 2, 4])


def fit_scale_with_unused_category(intersections):
    """Fit simulated scores whose adjacent USED_CATEGORIES are equally probable at `intersections`."""
    rng = np.random.default_rng(0)
    cumulative_thresholds = np.cumsum([0, *(np.diff(USED_CATEGORIES) * intersections)])
    logits = rng.normal(-0.5, 1.5, (3000, 1, 1)) * USED_CATEGORIES - cumulative_thresholds
    scores = USED_CATEGORIES[(logits + rng.gumbel(size=(3000, 12, 4))).argmax(2)]
    return xlrasch.fit(pd.DataFrame(scores), model="rating_scale", method="cmle", highest=4)


def test_wright_map_plots_intersections_of_adjacent_categories():
    calibration = fit_scale_with_unused_category([-2, -0.5, 1]).calibration
    probabilities = compute_probabilities(ABILITY_GRID, calibration.eta)[USED_CATEGORIES]
    expected = ABILITY_GRID[(probabilities[1:] > probabilities[:-1]).argmax(1)]
    item_indices, _, locations = _list_item_points(calibration)
    assert locations == pytest.approx(expected.ravel(), abs=0.002)
    assert item_indices == list(range(12)) * 3

    # The chart shows each intersection at the center of one of 24 bins.
    chart = build_wright_map_page(calibration).charts[0]
    actual = next(series.y for series in chart.series if series.name.startswith("Thresholds"))
    half_bin_width = (chart.y_axis.maximum - chart.y_axis.minimum) / 24 / 2
    assert np.sort(actual) == pytest.approx(np.sort(expected.ravel()), abs=half_bin_width + 0.002)


@pytest.mark.parametrize(
    ("intersections", "is_disordered"), [([-2, 0.9, 0.55], True), ([-2, -0.5, 1], False)]
)
def test_thresholds_are_disordered_if_and_only_if_category_is_never_modal(intersections, is_disordered):
    result = fit_scale_with_unused_category(intersections)
    modal_categories = compute_probabilities(ABILITY_GRID, result.calibration.eta[:, :1]).argmax(0)
    assert (2 not in modal_categories) == is_disordered
    assert result.table("categories").remark.str.contains("threshold out of order").any() == is_disordered
