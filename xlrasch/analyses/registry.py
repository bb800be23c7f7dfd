"""Every analysis. The table names, worksheet functions, report pages and findings are generated from this.

Tables are declared on import. An analysis's code is imported on first use, in its `_load_*` function.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NoReturn

from xlrasch.analyses.definition import (
    AnalysisBuilders,
    AnalysisDefinition,
    FindingSource,
    TableDefinition,
    ignore_options,
)
from xlrasch.core.errors import RaschError, build_unknown_name_error
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.pages import Page
from xlrasch.estimation.calibration import Calibration

_ANALYSES: list[AnalysisDefinition] = []


def _register_analysis(*tables: TableDefinition) -> Callable[[Callable[[], AnalysisBuilders]], None]:
    return lambda load_builders: _ANALYSES.append(AnalysisDefinition(tables, cache(load_builders)))


@_register_analysis(
    TableDefinition("findings", "RASCH_FINDINGS", "What is wrong, where, and what to do, in plain words.")
)
def _load_findings() -> AnalysisBuilders:
    from xlrasch.analyses.findings import build_findings_table
    from xlrasch.analyses.keys.findings import find_key_issues, find_missing_code_issues

    return AnalysisBuilders(
        accepts_weights=True,
        tables={
            "findings": lambda calibration, options: build_findings_table(
                calibration, options, list_finding_sources()
            )
        },
        finding_sources=(
            FindingSource(10, "the key", find_key_issues),
            FindingSource(20, "missing codes", find_missing_code_issues),
        ),
    )


@_register_analysis(
    TableDefinition("scored", "RASCH_SCORE", "The scores, after the key, recoding and reversal.")
)
def _load_scored_responses() -> AnalysisBuilders:
    from xlrasch.analyses import matrices

    return AnalysisBuilders(response_tables={"scored": matrices.build_scored_response_table})


@_register_analysis(
    TableDefinition(
        "reading", "RASCH_READING", "How the data was read: each column's role and each code's score."
    ),
)
def _load_reading() -> AnalysisBuilders:
    from xlrasch.analyses import reading

    return AnalysisBuilders(
        response_tables={"reading": reading.build_reading_table},
    )


@_register_analysis(
    TableDefinition(
        "items", "RASCH_ITEMSTATS", "Each item's difficulty, standard error, fit, score and status."
    ),
    TableDefinition(
        "subjects", "RASCH_SUBJSTATS", "Each subject's ability, standard error, fit, score and status."
    ),
)
def _load_measures() -> AnalysisBuilders:
    from xlrasch.analyses import subject_misfit, targeting
    from xlrasch.analyses.measures import tables, wright_map

    return AnalysisBuilders(
        accepts_weights=True,
        tables={
            "items": ignore_options(tables.build_item_table),
            "subjects": tables.build_subject_table,
        },
        pages={
            "items": tables.build_item_page,
            "subjects": tables.build_subject_page,
            "wright_map": ignore_options(wright_map.build_wright_map_page),
        },
        finding_sources=(
            FindingSource(90, "targeting", ignore_options(targeting.find_targeting_issues)),
            FindingSource(
                105, "the fit of subjects", ignore_options(subject_misfit.find_subject_misfit_issues)
            ),
            FindingSource(110, "the number of subjects", ignore_options(targeting.find_sample_size_issues)),
        ),
    )


@_register_analysis(
    TableDefinition(
        "distractors",
        "RASCH_DISTRACTORS",
        "Who chose each option, with proportion correct and item-rest and option-rest correlations.",
    )
)
def _load_distractors() -> AnalysisBuilders:
    from xlrasch.analyses.distractors import findings, pages, tables

    return AnalysisBuilders(
        tables={"distractors": ignore_options(tables.build_distractor_table)},
        pages={
            "distractors": ignore_options(pages.build_distractor_page),
            "distractor_plots": pages.build_distractor_plot_page,
        },
        finding_sources=(FindingSource(100, "distractors", ignore_options(findings.find_distractor_issues)),),
    )


@_register_analysis(
    TableDefinition(
        "item_fit", "RASCH_ITEMFIT", "Infit and outfit given the raw score, with simulated limits."
    )
)
def _load_item_fit() -> AnalysisBuilders:
    from xlrasch.analyses.item_fit import findings, pages, tables

    return AnalysisBuilders(
        tables={"item_fit": tables.build_item_fit_table},
        pages={"item_fit": pages.build_item_fit_page, "fit_map": pages.build_fit_map_page},
        finding_sources=(FindingSource(40, "item fit", findings.find_item_fit_issues),),
    )


@_register_analysis()
def _load_item_curves() -> AnalysisBuilders:
    from xlrasch.analyses.curves import pages

    return AnalysisBuilders(accepts_weights=True, pages={"item_curves": pages.build_item_curve_page})


@_register_analysis(
    TableDefinition(
        "categories", "RASCH_CATEGORIES", "How each category is used, with its thresholds and fit."
    ),
    TableDefinition("thresholds", "RASCH_THRESH", "Andrich thresholds: a row per item, a column per step."),
)
def _load_categories() -> AnalysisBuilders:
    from xlrasch.analyses.categories import findings, pages, tables

    return AnalysisBuilders(
        accepts_weights=True,
        tables={
            "categories": ignore_options(tables.build_category_table),
            "thresholds": ignore_options(tables.build_threshold_table),
        },
        pages={
            "categories": pages.build_category_page,
            "thresholds": ignore_options(pages.build_threshold_page),
            "category_curves": ignore_options(pages.build_category_curve_page),
        },
        finding_sources=(
            FindingSource(60, "the order of thresholds", ignore_options(findings.find_threshold_issues)),
            FindingSource(70, "the choice of model", findings.find_model_selection_issues),
        ),
    )


@_register_analysis()
def _load_information() -> AnalysisBuilders:
    from xlrasch.analyses.curves import pages

    return AnalysisBuilders(
        accepts_weights=True, pages={"information": ignore_options(pages.build_information_page)}
    )


@_register_analysis(
    TableDefinition(
        "scoretable",
        "RASCH_SCORETABLE",
        "The measure and standard error for each raw score, for each form if there are several.",
    )
)
def _load_score_table() -> AnalysisBuilders:
    from xlrasch.analyses import score_table

    return AnalysisBuilders(
        accepts_weights=True,
        tables={"scoretable": ignore_options(score_table.build_score_table)},
        pages={"scoretable": ignore_options(score_table.build_score_table_page)},
    )


@_register_analysis(
    TableDefinition(
        "cut",
        "RASCH_CUT",
        "The lowest raw score that meets a standard, and the expected accuracy of the decisions.",
        ("cut",),
    ),
    TableDefinition(
        "decisions",
        "RASCH_DECISIONS",
        "Whether each subject meets a standard, and the probability of being above it.",
        ("cut",),
    ),
)
def _load_cut_scores() -> AnalysisBuilders:
    from xlrasch.analyses.cut_scores import tables

    return AnalysisBuilders(
        tables={"cut": tables.build_cut_score_table, "decisions": tables.build_decision_table},
        pages={"cut": tables.build_cut_score_page, "decisions": tables.build_decision_page},
    )


@_register_analysis(
    TableDefinition(
        "equate",
        "RASCH_EQUATE",
        "The link to a bank: each anchor's drift, the link constant, and the change in mean ability.",
        ("bank",),
    )
)
def _load_equating() -> AnalysisBuilders:
    from xlrasch.analyses.equating import findings, pages, tables

    return AnalysisBuilders(
        accepts_weights=True,
        tables={"equate": ignore_options(tables.build_equating_table)},
        pages={
            "equate": ignore_options(pages.build_equating_page),
            "link_plot": ignore_options(pages.build_equating_plot_page),
        },
        finding_sources=(
            FindingSource(30, "drift of the anchors", ignore_options(findings.find_drift_issues)),
        ),
    )


@_register_analysis(
    TableDefinition("bank", "RASCH_BANK", "The items' values and their scale, to anchor a later analysis on.")
)
def _load_banking() -> AnalysisBuilders:
    from xlrasch.analyses import banking

    return AnalysisBuilders(
        accepts_weights=True,
        tables={"bank": ignore_options(banking.build_bank_table)},
        pages={"bank": ignore_options(banking.build_bank_page)},
    )


@_register_analysis(
    TableDefinition(
        "population",
        "RASCH_POPULATION",
        "The mean ability with its SE, and the SD, overall and by group, with extreme scores included.",
    ),
    TableDefinition(
        "latent_regression",
        "RASCH_LATENT",
        "The regression of ability on the option covariates, free of measurement error.",
    ),
    TableDefinition(
        "plausible_values",
        "RASCH_PV",
        "Ten draws of each subject's ability, given any groups and covariates, for population statistics.",
    ),
)
def _load_population() -> AnalysisBuilders:
    from xlrasch.analyses.population import distribution, plausible_values, regression

    return AnalysisBuilders(
        accepts_weights=True,
        tables={
            "population": distribution.build_population_table,
            "latent_regression": regression.build_latent_regression_table,
            "plausible_values": plausible_values.build_plausible_value_table,
        },
        pages={
            "population": distribution.build_population_page,
            "latent_regression": regression.build_latent_regression_page,
        },
    )


@_register_analysis(
    TableDefinition(
        "dif",
        "RASCH_DIF",
        "Items that are harder for one group than for equally able subjects of another.",
        ("groups",),
    )
)
def _load_dif() -> AnalysisBuilders:
    from xlrasch.analyses.dif import findings, pages, tables

    return AnalysisBuilders(
        tables={"dif": tables.build_dif_table},
        pages={
            "dif": pages.build_dif_page,
            "dif_plot": pages.build_dif_plot_page,
            "group_curves": pages.build_group_curve_page,
        },
        finding_sources=(FindingSource(50, "differences between groups", findings.find_dif_issues),),
    )


@_register_analysis(
    TableDefinition(
        "tests",
        "RASCH_TESTS",
        "Each global test of the model: statistic, df and p, or why it does not apply.",
        ("optional_groups",),
    ),
    TableDefinition(
        "item_tests",
        "RASCH_ITEMTESTS",
        "Each item's difficulty in each group, with Fischer and Scheiblechner's H and Wald's z.",
        ("optional_groups",),
    ),
    TableDefinition(
        "splitter",
        "RASCH_SPLITTER",
        "Molenaar's splitter: the other items' difficulties for those low and high on one item.",
        ("item",),
    ),
    TableDefinition("score_groups", "RASCH_SCOREGROUPS", "Observed and expected item totals by score group."),
)
def _load_model_tests() -> AnalysisBuilders:
    from xlrasch.analyses.model_tests import pages, tables

    return AnalysisBuilders(
        requires_fixed_design=True,
        tables={
            "tests": tables.build_global_test_table,
            "item_tests": tables.build_item_test_table,
            "splitter": tables.build_splitter_table,
            "score_groups": ignore_options(tables.build_score_group_table),
        },
        pages={"tests": pages.build_global_test_page, "cross_plot": pages.build_cross_plot_page},
    )


@_register_analysis(
    TableDefinition(
        "item_trends", "RASCH_ITEMTRENDS", "Mead's slope and guessing, and Andrich's fit residual, by item."
    ),
    TableDefinition(
        "subject_trends",
        "RASCH_SUBJTRENDS",
        "Mead's slope and guessing, and Andrich's fit residual, by subject.",
    ),
    TableDefinition(
        "subject_fit",
        "RASCH_SUBJFIT",
        "Person fit: the probability of each subject's responses given the raw score, and its p.",
    ),
    TableDefinition("patterns", "RASCH_PATTERNS", "Observed and expected counts of the response patterns."),
    TableDefinition(
        "leunbach",
        "RASCH_LEUNBACH",
        "Two tests' raw scores and their fit. The option item starts the second.",
    ),
    TableDefinition("exact_items", "RASCH_EXACT_ITEM", "Rasch's exact test of each item's discrimination."),
    TableDefinition("exact_pairs", "RASCH_EXACT_PAIR", "Rasch's exact test of each pair of items."),
)
def _load_pattern_tests() -> AnalysisBuilders:
    from xlrasch.analyses.model_tests import pattern_tables

    return AnalysisBuilders(
        requires_fixed_design=True,
        tables={
            "item_trends": ignore_options(pattern_tables.build_item_trend_table),
            "subject_trends": ignore_options(pattern_tables.build_subject_trend_table),
            "subject_fit": pattern_tables.build_subject_fit_table,
            "patterns": ignore_options(pattern_tables.build_pattern_table),
            "leunbach": pattern_tables.build_leunbach_table,
            "exact_items": pattern_tables.build_exact_item_table,
            "exact_pairs": pattern_tables.build_exact_pair_table,
        },
    )


@_register_analysis(
    TableDefinition(
        "q3", "RASCH_Q3", "Local dependence: residual correlations of item pairs, with simulated limits."
    ),
    TableDefinition("pca", "RASCH_PCA", "Principal components of the residuals, with simulated limits."),
    TableDefinition(
        "dimensionality",
        "RASCH_DIMENSIONALITY",
        "Variance explained, the first contrast, and Smith's t-test of unidimensionality.",
    ),
)
def _load_local_dependence() -> AnalysisBuilders:
    from xlrasch.analyses.local_dependence import dimensionality, findings, pages, tables

    return AnalysisBuilders(
        tables={
            "q3": tables.build_q3_table,
            "pca": tables.build_pca_table,
            "dimensionality": dimensionality.build_dimensionality_table,
        },
        pages={
            "q3": pages.build_q3_page,
            "pca": pages.build_pca_page,
            "dimensionality": pages.build_dimensionality_page,
            "first_contrast": ignore_options(pages.build_contrast_plot_page),
        },
        finding_sources=(
            FindingSource(80, "dependence between items", findings.find_local_dependence_issues),
        ),
    )


@_register_analysis(
    TableDefinition(
        "subscales",
        "RASCH_SUBSCALES",
        "The reliability of each of the option subscales, and their disattenuated correlations.",
    ),
    TableDefinition(
        "subscale_measures",
        "RASCH_SUBSCALE_SUBJ",
        "Each subject's measure and SE on each of the option subscales.",
    ),
)
def _load_subscales() -> AnalysisBuilders:
    from xlrasch.analyses import subscales

    return AnalysisBuilders(
        tables={
            "subscales": subscales.build_subscale_table,
            "subscale_measures": subscales.build_subscale_measure_table,
        },
        pages={"subscales": subscales.build_subscale_page},
    )


@_register_analysis(
    TableDefinition(
        "change",
        "RASCH_CHANGE",
        "Each subject's change between the first and last of the option occasion, with its SE and p.",
    )
)
def _load_change() -> AnalysisBuilders:
    from xlrasch.analyses import change

    return AnalysisBuilders(
        accepts_weights=True,
        tables={"change": change.build_change_table},
        pages={"change": change.build_change_page},
    )


@_register_analysis(
    TableDefinition("residuals", "RASCH_RESIDUALS", "The standardised residual of every response."),
    TableDefinition(
        "unexpected", "RASCH_UNEXPECTED", "The unexpected responses, largest residual first: at most 1,000."
    ),
    TableDefinition("profile", "RASCH_PROFILE", "One subject's observed and expected scores.", ("subject",)),
    TableDefinition(
        "group_residuals",
        "RASCH_GROUPRESIDUALS",
        "Each item's mean standardised residual in each group.",
        ("groups",),
    ),
)
def _load_residuals() -> AnalysisBuilders:
    from xlrasch.analyses import residuals

    return AnalysisBuilders(
        accepts_weights=True,
        tables={
            "residuals": ignore_options(residuals.build_residual_table),
            "unexpected": ignore_options(residuals.build_unexpected_response_table),
            "profile": residuals.build_subject_profile_table,
            "group_residuals": residuals.build_group_residual_table,
        },
        pages={
            "unexpected": ignore_options(residuals.build_unexpected_response_page),
            "profile": residuals.build_subject_profile_page,
        },
    )


@_register_analysis(
    TableDefinition(
        "summary", "RASCH_SUMMARY", "Sizes, model, convergence, reliability, targeting and notes."
    )
)
def _load_summary() -> AnalysisBuilders:
    from xlrasch.analyses.summary import findings, tables

    return AnalysisBuilders(
        accepts_weights=True,
        tables={"summary": ignore_options(tables.build_summary_table)},
        pages={"summary": ignore_options(tables.build_statistics_page)},
        finding_sources=(FindingSource(35, "reliability", ignore_options(findings.find_reliability_issues)),),
    )


@_register_analysis(
    TableDefinition(
        "expectation", None, "Expected scores, with abilities, difficulties and their standard errors."
    ),
    TableDefinition("fit", None, "Squared standardised residuals, with outfit and infit."),
    TableDefinition("init", None, "The data with zero and perfect scores removed until none is left."),
)
def _load_matrices() -> AnalysisBuilders:
    from xlrasch.analyses import matrices

    return AnalysisBuilders(
        accepts_weights=True,
        tables={
            "expectation": ignore_options(matrices.build_expectation_table),
            "fit": ignore_options(matrices.build_fit_matrix_table),
            "init": ignore_options(matrices.build_nonextreme_response_table),
        },
        pages={
            "expectation": ignore_options(matrices.build_expectation_page),
            "fit": matrices.build_fit_matrix_page,
        },
    )


@_register_analysis(
    TableDefinition(
        "interaction",
        "RASCH_INTERACTION",
        "Haberman's interaction model: is each item steeper or flatter than the Rasch model allows?",
    ),
    TableDefinition(
        "regression",
        "RASCH_REGRESSION",
        "One item's mean score at each total: observed, and under the interaction and Rasch models.",
        ("item",),
    ),
)
def _load_interaction() -> AnalysisBuilders:
    from xlrasch.analyses.interaction import pages, tables

    return AnalysisBuilders(
        requires_fixed_design=True,
        tables={
            "interaction": ignore_options(tables.build_interaction_table),
            "regression": tables.build_item_total_regression_table,
        },
        pages={
            "interaction": ignore_options(pages.build_interaction_page),
            "item_total_regressions": ignore_options(pages.build_item_total_regression_page),
        },
    )


@_register_analysis(
    TableDefinition(
        "mixtures",
        "RASCH_MIX",
        "Rasch mixtures of 1 up to this many classes, compared by AIC and BIC.",
        ("classes", "covariates"),
    ),
    TableDefinition(
        "mixture_items",
        "RASCH_MIX_ITEM",
        "Each item's difficulty in each latent class.",
        ("classes", "covariates"),
    ),
    TableDefinition(
        "mixture_subjects",
        "RASCH_MIX_SUBJ",
        "Each subject's most probable latent class, and the probability of each.",
        ("classes", "covariates"),
    ),
    TableDefinition(
        "mixture_effects", None, "The log odds of each latent class against the first, by covariate."
    ),
)
def _load_mixtures() -> AnalysisBuilders:
    from xlrasch.analyses.mixtures import pages, tables

    return AnalysisBuilders(
        requires_fixed_design=True,
        tables={
            "mixtures": tables.build_mixture_table,
            "mixture_items": tables.build_mixture_item_table,
            "mixture_subjects": tables.build_mixture_subject_table,
            "mixture_effects": tables.build_mixture_effect_table,
        },
        pages={
            "mixtures": pages.build_mixture_page,
            "mixture_charts": pages.build_mixture_chart_page,
            "mixture_subjects": pages.build_mixture_subject_page,
        },
    )


@_register_analysis(
    TableDefinition(
        "facets", "RASCH_FACETS", "Each rater's and criterion's measure, fit and fair average.", ("facets",)
    ),
    TableDefinition(
        "facet_summary",
        "RASCH_FACETSUMMARY",
        "Each facet's separation and chi-square, and the raters' agreement.",
        ("facets",),
    ),
    TableDefinition(
        "facet_bias",
        "RASCH_FACETBIAS",
        "Each rater's bias on each criterion, other facet and group.",
        ("facets",),
    ),
)
def _load_facets() -> AnalysisBuilders:
    """With the option facets, every table comes from `analyses.facets` instead."""

    def reject_table(*_: object) -> NoReturn:
        raise RaschError("No facets are given.", "Give a row for each rating, and set facets=<heading>.")

    return AnalysisBuilders(tables=dict.fromkeys(("facets", "facet_summary", "facet_bias"), reject_table))


TABLES = {table.name: table for analysis in _ANALYSES for table in analysis.tables}
_ANALYSES_BY_TABLE_NAME = {table.name: analysis for analysis in _ANALYSES for table in analysis.tables}


def get_table_definition(name: str) -> TableDefinition:
    """`name` is case-insensitive."""
    if (definition := TABLES.get(str(name).lower())) is None:
        raise build_unknown_name_error("table", name, TABLES)
    return definition


def load_table_builders(table: TableDefinition) -> AnalysisBuilders:
    """Return the builders of the analysis that has `table`."""
    return _ANALYSES_BY_TABLE_NAME[table.name].load_builders()


def list_finding_sources() -> tuple[FindingSource, ...]:
    return tuple(source for analysis in _ANALYSES for source in analysis.load_builders().finding_sources)


def build_page(name: str, calibration: Calibration, options: AnalysisOptions) -> Page | None:
    """Return None if the page does not apply."""
    builders = next(each for analysis in _ANALYSES if name in (each := analysis.load_builders()).pages)
    page = builders.run(builders.pages[name], calibration, options)
    if page and calibration.responses.weights is not None and not builders.accepts_weights:
        return replace(page, caption=f"Unweighted. {page.caption}")
    return page
