"""The pages on Q3 and on the principal components of the residuals."""

from xlrasch.analyses.common.plotting import build_item_label_series
from xlrasch.analyses.common.table_pages import MAX_EXCERPT_ROWS, build_excerpt_page, build_table_page
from xlrasch.analyses.local_dependence.dimensionality import build_dimensionality_table, select_contrast_ends
from xlrasch.analyses.local_dependence.residual_correlations import (
    compute_residual_correlations,
    get_correlated_item_indices,
)
from xlrasch.analyses.local_dependence.tables import build_pca_table, build_q3_table
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import BLUE, GRAY, RED, Axis, Chart, Page, Series, TableBlock
from xlrasch.data.responses import get_labels_by_index
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.cml_fits import check_fixed_design

_DEFAULT_PAIR_COUNT = 12


def build_q3_page(calibration: Calibration, options: AnalysisOptions) -> Page:
    row_count = MAX_EXCERPT_ROWS if options.has_section("diagnostics") else _DEFAULT_PAIR_COUNT
    guide = (
        f"Up to {row_count} pairs whose residuals agree most. A correlation above its limit is beyond chance."
    )
    return build_excerpt_page(build_q3_table(calibration, options), guide, row_count)


def build_pca_page(calibration: Calibration, options: AnalysisOptions) -> Page:
    table = build_pca_table(calibration, options)
    guide = "A first eigenvalue above its limit suggests a second dimension. The items' loadings follow."
    return Page(table.title, guide, (TableBlock(table),))


def build_dimensionality_page(calibration: Calibration, options: AnalysisOptions) -> Page:
    guide = (
        "Smith's test measures each subject on the items at either end of the first contrast. "
        "More significant "
        "t-tests than the simulated limit suggest two dimensions."
    )
    return build_table_page("dimensionality", build_dimensionality_table(calibration, options), guide)


def build_contrast_plot_page(calibration: Calibration) -> Page:
    check_fixed_design(calibration)
    item_indices, scale = get_correlated_item_indices(calibration), calibration.scale
    x = scale.transform_location(calibration.difficulties[item_indices])
    y = compute_residual_correlations(calibration).loadings[:, 0]
    x_axis = Axis.from_values(
        scale.format_axis_title("Difficulty"), [x.min() - 0.2 * scale.unit, x.max() + 0.6 * scale.unit]
    )
    y_axis = Axis.from_values("Loading", [y.min() - 0.05, y.max() + 0.05])
    positive_mask, negative_mask = select_contrast_ends(y)
    labels = get_labels_by_index(calibration.responses.items, item_indices)
    sets = (
        ("Positive end", positive_mask, BLUE),
        ("Negative end", negative_mask, RED),
        ("Other items", ~(positive_mask | negative_mask), GRAY),
    )
    series = (
        Series("Zero", x_axis.bounds, [0, 0], "thin", GRAY, in_legend=False),
        *(Series(name, x[mask], y[mask], "points", color) for name, mask, color in sets if mask.any()),
        build_item_label_series(labels, positive_mask | negative_mask, x, y, x_axis, y_axis),
    )
    guide = "If the items at the top differ in content from those at the bottom, they may measure two things."
    return Page(
        "First contrast",
        guide,
        charts=(Chart("The first contrast of the residuals", x_axis, y_axis, series),),
    )
