"""The equating table page and plot page. Both require the option anchors."""

from collections.abc import Iterator

import numpy as np

from xlrasch.analyses.common.plotting import build_item_label_series
from xlrasch.analyses.equating.link import compute_equating_links
from xlrasch.analyses.equating.tables import build_equating_table
from xlrasch.core.pages import BLUE, DARK_GRAY, ORANGE, RED, Axis, Chart, Page, Paragraph, Series, TableBlock
from xlrasch.core.table import Table
from xlrasch.estimation.calibration import Calibration
from xlrasch.inference.p_values import CRITICAL_Z_95


def build_equating_page(calibration: Calibration) -> Page | None:
    if calibration.sample.anchors is None:
        return None
    table = build_equating_table(calibration)
    column_count = table.headings.index("link") + 2 * (len(compute_equating_links(calibration)) > 1)
    anchor_table = Table("", table.headings[:column_count], table.columns[:column_count])
    guide = "A positive displacement is an item that is harder now than in the bank."
    return Page(
        "Link",
        guide,
        (*_iter_link_paragraphs(calibration, table), TableBlock(anchor_table)),
        title=table.title,
    )


def _iter_link_paragraphs(calibration: Calibration, table: Table) -> Iterator[Paragraph]:
    links, anchors = compute_equating_links(calibration), calibration.sample.anchors
    assert anchors is not None
    if not all(link.has_majority for link in links):
        yield Paragraph(
            "No majority of the anchors agrees with the bank, so none is stable. "
            "The link rests on all of them, "
            "and its error includes their scatter. Do not report a change until you know why they differ.",
            "problem",
        )
    constant, link_se, lower, upper, change, change_se = (
        column[0] for column in table.columns[table.headings.index("link") :]
    )
    if np.isfinite(change):
        half_width = CRITICAL_Z_95 * change_se
        yield Paragraph(
            f"Against the bank's cohort, mean ability has changed by {change:+.2f} "
            f"{calibration.scale.unit_label}, "
            f"with a 95% interval from {change - half_width:.2f} to {change + half_width:.2f}. The interval "
            "covers the sampling of both cohorts and the error of the link."
        )
    else:
        yield Paragraph(
            "The change in mean ability is unknown. It needs a Bank table with its cohort columns."
        )
    text = (
        f"The link constant is {constant:.2f}, with standard error {link_se:.3f} and a 95% interval from "
        f"{lower:.2f} to {upper:.2f}. It turns a free measure into a linked one."
        if len(links) == 1
        else f"Only the anchors connect the {len(links)} forms, so each form has its own link constant."
    )
    if anchors.consistent is not None and calibration.options.method == "ucon":
        text += " This sheet compares consistent estimates, which lack the stretch of the UCON measures."
    if np.isnan(anchors.bank.standard_errors).all():
        text += " The bank gives no standard errors, so its values are taken as exact."
    yield Paragraph(text)


def build_equating_plot_page(calibration: Calibration) -> Page | None:
    if calibration.sample.anchors is None:
        return None
    table = build_equating_table(calibration)
    row_indices = np.flatnonzero(np.isfinite(table.get_column("linked")))
    row_indices = row_indices[np.argsort(np.asarray(table.get_column("bank"))[row_indices])]
    x, y, standard_errors, statuses = (
        np.asarray(table.get_column(name))[row_indices] for name in ("bank", "linked", "se", "status")
    )
    half_widths = CRITICAL_Z_95 * np.nan_to_num(standard_errors)
    margin = 0.3 * calibration.scale.unit
    x_axis = Axis.from_values("Measure in the bank", [x[0] - margin, x[-1] + margin])
    x_bounds = x_axis.bounds
    y_axis = Axis.from_values("Measure now, linked", np.r_[x_bounds, y, x - half_widths, x + half_widths])
    labels = [table.columns[0][row_index] for row_index in row_indices.tolist()]
    series = [
        Series("No change", x_bounds, x_bounds, "thin", DARK_GRAY),
        Series(
            "95% band",
            np.r_[x, np.nan, x],
            np.r_[x - half_widths, np.nan, x + half_widths],
            "dashed",
            DARK_GRAY,
        ),
        build_item_label_series(labels, statuses != "stable", x, y, x_axis, y_axis),
    ]
    for status, color in (("stable", BLUE), ("drifted", RED), ("released", ORANGE), ("inconsistent", RED)):
        status_mask = statuses == status
        if status_mask.any():
            series.append(
                Series(
                    status.title(),
                    x[status_mask],
                    y[status_mask],
                    "points" if status == "stable" else "diamonds",
                    color,
                )
            )
    guide = "Anchors above the line have become harder. About one in twenty lies outside the band by chance."
    chart = Chart("The anchors", x_axis, y_axis, tuple(series), height=560)
    return Page("Link plot", guide, charts=(chart,))
