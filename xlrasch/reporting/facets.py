"""The report of a many-facet analysis."""

from collections.abc import Iterator, Sequence

import numpy as np

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.common.table_pages import build_excerpt_page, build_table_page
from xlrasch.analyses.facets import statistics, tables
from xlrasch.analyses.facets.findings import collect_facet_findings
from xlrasch.analyses.measures.wright_map import build_facet_map
from xlrasch.core.errors import format_count, format_list, truncate_text
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import (
    Chart,
    ChartGrid,
    Heading,
    Page,
    PageBlock,
    PageBreak,
    Paragraph,
    Report,
    TableBlock,
    merge_pages,
)
from xlrasch.core.table import Table
from xlrasch.data.facets import ITEM_FACET_NAME, find_rater_index
from xlrasch.estimation.facets.calibration import FacetCalibration
from xlrasch.reporting.methods import iter_scoring_sentences
from xlrasch.reporting.overview import MAX_GROUP_COUNT, build_verdict, describe_group, group_findings
from xlrasch.reporting.summary import iter_finding_blocks
from xlrasch.version import __version__

_MAX_RATER_PAGES = 1_000  # a sheet takes 1,023 page breaks
_MAX_RATER_SURPRISES = 10
_SHEET_NAME_BY_KIND = {
    "rater_severity": "Facets",
    "rater_misfit": "Facets",
    "rater_bias": "Bias",
    "item_misfit": "Items",
    "drift": "Facets",
}


def build_facet_chart(calibration: FacetCalibration) -> Chart:
    columns = [
        (facet.name, facet.labels, values)
        for facet, values in zip(calibration.sample.facets[1:], calibration.measures[1:])
    ]
    columns.append((ITEM_FACET_NAME, list(calibration.responses.items), calibration.difficulties))
    return build_facet_map(calibration.measures[0], columns, calibration.scale)


def plan_facet_report(
    calibration: FacetCalibration, options: AnalysisOptions, final_pages: Sequence[Page]
) -> Report:
    def build_page(name: str, caption: str) -> Page:
        return build_table_page(
            name, tables.build_facet_table(name, calibration, options), caption, options.cutoff
        )

    findings = collect_facet_findings(calibration, options)
    unexpected = tables.build_unexpected_table(calibration, options)
    fair_average = "The fair average is the score expected with every other facet at its mean."
    facet_pages = [
        build_page("facets", f"A higher measure is more severe, or harder. {fair_average}"),
        build_page(
            "facet_summary", "For raters, a high reliability means that they differ, not that they agree."
        ),
    ]
    item_pages = [
        build_page("items", "A higher measure is a harder criterion."),
        build_page("thresholds", "Each should be higher than the one before."),
    ]
    pages = [
        build_page("subjects", f"The measure allows for who rated the subject. {fair_average}"),
        merge_pages("Facets", facet_pages),
        merge_pages("Items", item_pages),
        build_page(
            "facet_bias",
            "A positive size is a higher score than the rater's severity and the subject's level imply.",
        ),
        build_excerpt_page(unexpected, "The most surprising ratings. Some are bound to occur by chance."),
        Page(
            "Raters",
            "How your ratings compare.",
            tuple(_iter_rater_blocks(calibration, findings, unexpected))[:-1],
            title="Rater feedback",
        ),
        build_page(
            "bank", "Keep this sheet: as the anchors of the next sitting, it puts that on this scale."
        ),
    ]
    return Report((_build_summary_page(calibration, options, findings), *pages, *final_pages))


def _build_summary_page(
    calibration: FacetCalibration, options: AnalysisOptions, findings: list[Finding]
) -> Page:
    facets, responses = calibration.sample.facets, calibration.responses
    index = find_rater_index(facets)
    summary = tables.build_facet_summary_table(calibration, options)
    reliability = summary.get_column("reliability")[0]
    agreement, expected_agreement = (column[index] for column in summary.columns[-2:])
    fair_averages = statistics.compute_fair_averages(calibration, index)
    rows = [
        (
            "Subjects, raters, criteria",
            f"{len(facets[0].labels):,}, {len(facets[index].labels):,}, {len(responses.items):,}",
            "",
        ),
        ("Reliability", f"{reliability:.2f}", "0.8 or more is usual for decisions about individuals"),
        (
            "Range of raters",
            f"{np.nanmax(fair_averages) - np.nanmin(fair_averages):.2f}",
            "Points per criterion, from the most severe to the most lenient",
        ),
    ]
    if np.isfinite(agreement):
        rows.append(
            (
                "Exact agreement",
                f"{agreement:.0%}",
                f"Independent raters would agree on {expected_agreement:.0%}",
            )
        )
    methods = (
        f"{format_count(int(responses.category_counts.sum()), 'rating')} were analysed in xlrasch "
        f"{__version__} with a many-facet "
        f"form of {calibration.specification.description}, "
        "by joint maximum likelihood without bias correction. The facets "
        f"were subjects, criteria and {format_list([facet.name for facet in facets[1:]], 12)}."
    )
    blocks = (
        build_verdict("This assessment", findings, reliability),
        TableBlock(Table.from_rows("", ("key_figure", "value", "meaning"), rows)),
        Heading("What to do"),
        *(
            describe_group(group, _SHEET_NAME_BY_KIND.get(group[0].kind, ""))
            for group in group_findings(findings)[:MAX_GROUP_COUNT]
        ),
        Heading("Wright map"),
        ChartGrid((build_facet_chart(calibration),)),
        PageBreak(),
        *iter_finding_blocks(findings),
        *([Heading("Notes")] if calibration.notes else []),
        *map(Paragraph, calibration.notes),
        Heading("Methods"),
        Paragraph(" ".join([methods, *iter_scoring_sentences(responses)])),
    )
    return Page(
        "Summary",
        f"Fitted with facets and {calibration.specification.description}.",
        blocks,
        title="Rasch analysis",
    )


def _iter_rater_blocks(
    calibration: FacetCalibration, findings: list[Finding], unexpected: Table
) -> Iterator[PageBlock]:
    """Yield a printed page for each rater, which names no other rater."""
    index = find_rater_index(calibration.sample.facets)
    raters, fair_averages = (
        statistics.compute_facet_statistics(calibration, index),
        statistics.compute_fair_averages(calibration, index),
    )
    unexpected_rows = unexpected.to_rows(include_headings=False)
    for position, label in enumerate(raters.labels[:_MAX_RATER_PAGES]):
        yield Heading(f"{truncate_text(raters.name)} {truncate_text(label, 120)}")
        if raters.included_mask[position]:
            yield Paragraph(
                f"You gave {format_count(int(raters.counts[position]), 'score')}, "
                f"averaging {raters.observed_averages[position]:.2f}. "
                f"On an average subject you would give {fair_averages[position]:.2f}, "
                "and the raters together "
                f"{fair_averages[raters.included_mask].mean():.2f}. "
                f"Your infit is {raters.fit.infit[position]:.2f}: near 1 is as consistent as expected."
            )
        own_findings = [each for each in findings if each.where == label and each.kind.startswith("rater")]
        yield from (Paragraph(each.finding, each.severity) for each in own_findings)
        if not own_findings:
            yield Paragraph("There is no finding on your ratings.")
        if rows := [row[:5] for row in unexpected_rows if row[4 + index] == label][:_MAX_RATER_SURPRISES]:
            yield from (
                Heading("Ratings to look at again"),
                TableBlock(Table.from_rows("", unexpected.headings[:5], rows)),
            )
        yield PageBreak()
