"""The public Python API. Tables are returned as DataFrames."""

from __future__ import annotations  # inspect.signature would otherwise evaluate the name DataFrame

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from xlrasch.analyses.banking import format_winsteps_anchors
from xlrasch.analyses.categories.tables import build_threshold_table
from xlrasch.core.errors import RaschError
from xlrasch.core.options.parsers import normalize_identifier
from xlrasch.core.options.settings import STANDARD_OPTION_NAMES, Settings
from xlrasch.data.subject_attributes import align_series_to_subjects
from xlrasch.data.transformations import transform_items
from xlrasch.estimation.calibration import Calibration
from xlrasch.pipeline import Fit, check_factors, compute_table, fit_selected_model, read_scores, run_analysis
from xlrasch.pipeline.bank_scoring import measure_subjects
from xlrasch.pipeline.data_sources import open_data
from xlrasch.pipeline.options import TABLE_OPTION_NAMES, resolve_options
from xlrasch.worksheet import call as call

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A fitted model. Tables keep the order of the input and are computed on first access."""

    calibration: Fit
    settings: Settings

    @cached_property
    def items(self) -> DataFrame:
        return self.table("items")

    @cached_property
    def subjects(self) -> DataFrame:
        return self.table("subjects")

    @cached_property
    def thresholds(self) -> DataFrame:
        """Andrich thresholds relative to the item: a row per item, a column per step, NaN if unused."""
        if not isinstance(self.calibration, Calibration):
            return self.table("thresholds")
        return build_threshold_table(self.calibration, label_undefined=False).to_dataframe()

    @property
    def model(self) -> str:
        return self.calibration.specification.name

    @property
    def loglik(self) -> float:
        return self.calibration.log_likelihood

    @property
    def iterations(self) -> int:
        return self.calibration.iteration_count

    @property
    def notes(self) -> list[str]:
        return list(self.calibration.notes)

    def table(self, name: str, **about: Any) -> DataFrame:
        """Return the table `name`, as listed for `xlrasch analyze --table`.

        `about` accepts the options that do not affect estimation, such as `groups`, `item` and `seed`.
        """
        settings = self.settings
        if any(about.get(name) is not None for name in STANDARD_OPTION_NAMES):
            settings = settings.without_options(*STANDARD_OPTION_NAMES)  # either replaces the other
        settings = settings.with_options(_align_subject_options(self.calibration.responses.subjects, about))
        for option_name in about:
            if normalize_identifier(option_name) not in TABLE_OPTION_NAMES:
                raise RaschError(
                    f"{option_name} cannot change once the model is fitted.", "Pass it to fit()."
                )
        return run_analysis(name, self.calibration, settings).to_dataframe()

    def _repr_html_(self) -> str:
        from xlrasch.reporting.notebook import format_summary_html

        return format_summary_html(self.calibration, self.settings)

    def __repr__(self) -> str:
        subject_count, item_count = self.calibration.responses.scores.shape
        if not isinstance(self.calibration, Calibration):
            subject_count = len(self.calibration.measures[0])
        method = self.calibration.options.method
        return f"<Result: {subject_count} subjects, {item_count} items, {self.model}, {method}>"


def fit(data: Any, *, sheet: str | None = None, **options: Any) -> Result:
    """Fit a Rasch model to a DataFrame (index = subjects), a 2-D array (NaN = missing) or a file.

    `sheet` names a sheet of a workbook, or is "*" to stack its sheets.
    `options` are listed in the manual and by `xlrasch analyze --help`.
    """
    read_responses, settings = open_data(data, sheet, Settings().with_options(options))
    responses = read_scores(read_responses, settings)
    settings = settings.with_options(_align_subject_options(responses.subjects, options))
    check_factors(responses, settings.get_or_default("groups"))
    responses = transform_items(responses, settings.get_or_default("groups"))
    return Result(fit_selected_model(responses, settings), settings)


def _align_subject_options(subjects: Sequence[Any], options: dict[str, Any]) -> dict[str, Any]:
    """Return `options` with each pandas column aligned to `subjects`."""
    return options | {
        name: align_series_to_subjects(subjects, name, value)
        for name, value in options.items()
        if name.lower() in ("groups", "covariates", "weights", "occasion")
    }


def _parse_options(data: Any, options: dict[str, Any]) -> Settings:
    return Settings().with_options(
        _align_subject_options(data.index, options) if hasattr(data, "iloc") else options
    )


def compare_runs(results: Mapping[Any, Result]) -> DataFrame:
    """Return a row for each fit in `results`: what changed from the one before, and its main statistics."""
    from xlrasch.pipeline.runs import build_run_table, summarize_run

    if not (isinstance(results, Mapping) and all(isinstance(result, Result) for result in results.values())):
        raise RaschError(
            "compare_runs takes a mapping from names to results.", 'Pass {"first": result, ...}.'
        )
    runs = {name: summarize_run(result.calibration, result.settings) for name, result in results.items()}
    return build_run_table(runs).to_dataframe()


def report(
    result: Result, path: str | PathLike[str], *, overwrite: bool = False, eliminate: bool = False
) -> None:
    """Write the report as an .xlsx workbook. `eliminate` adds the data without zero and perfect scores."""
    from xlrasch.reporting import write_report

    write_report(result.calibration, result.settings, path, overwrite=overwrite, eliminate=eliminate)


def plot_chart(result: Result, name: str) -> Figure:
    """Return the report's chart `name`, such as "wright_map". Requires the extra xlrasch[plot]."""
    from xlrasch.reporting.figures import plot_page

    return plot_page(name, result.calibration, resolve_options(result.settings).analysis)


def dif(result: Result, groups: Any) -> DataFrame:
    """Return DIF statistics per item. `groups` is a column heading, a Series, or one value per subject."""
    return result.table("dif", groups=groups)


def equate(result: Result) -> DataFrame:
    """Return the link of an anchored fit: displacement and drift per anchor, and the linking constant."""
    return result.table("equate")


def score(data: Any, *, sheet: str | None = None, **options: Any) -> DataFrame:
    """Return the scores that `fit` would analyse, after the key, recoding and reversal. Fits no model."""
    table, _ = compute_table("scored", *open_data(data, sheet, _parse_options(data, options)))
    return table.to_dataframe().astype(float)


def bank(result: Result) -> DataFrame:
    """Return the item parameters and their scale, for the option anchors of a later `fit`."""
    return result.table("bank")


def measure(data: Any, bank: Any, *, sheet: str | None = None, **options: Any) -> DataFrame:
    """Return the measures of new subjects on a bank's scale. `bank` is any value of the option anchors."""
    settings = _parse_options(data, options).with_options({"anchors": bank})
    return measure_subjects(*open_data(data, sheet, settings, estimates_items=False))[0].to_dataframe()


def winsteps_anchors(result: Result) -> str:
    """Return the text of a Winsteps anchor file: item measures and any thresholds."""
    if not isinstance(result.calibration, Calibration):
        raise RaschError("A Winsteps anchor file is not valid with facets.", "Use the table bank.")
    return format_winsteps_anchors(result.calibration)


def distractors(result: Result) -> DataFrame:
    """Return the distractor analysis: frequency and relation to the rest score, per response option."""
    return result.table("distractors")


def item_fit(result: Result, **about: Any) -> DataFrame:
    """Return conditional infit and outfit, with parametric bootstrap critical values."""
    return result.table("item_fit", **about)


def tests(result: Result, groups: Any = None, **about: Any) -> DataFrame:
    """Return the global tests of model fit. Without `groups`, subjects are split at the median score."""
    return result.table("tests", groups=groups, **about)


def item_tests(result: Result, groups: Any = None) -> DataFrame:
    """Return item difficulties per group, with Fischer and Scheiblechner's H and Wald's z."""
    return result.table("item_tests", groups=groups)


def splitter(result: Result, item: Any) -> DataFrame:
    """Return Molenaar's splitter test: difficulties among subjects with low and high scores on `item`."""
    return result.table("splitter", item=item)


def interaction(result: Result) -> DataFrame:
    """Return Haberman's interaction model: slope and Wald test per item, and the test against Rasch."""
    return result.table("interaction")


def regression(result: Result, item: Any) -> DataFrame:
    """Return the item-total regression of `item`: observed, interaction model and Rasch model."""
    return result.table("regression", item=item)


def score_groups(result: Result) -> DataFrame:
    """Return observed and expected item totals by score group."""
    return result.table("score_groups")


def item_trends(result: Result, **about: Any) -> DataFrame:
    """Return Mead's slope and guessing statistics and Andrich's fit residual, per item."""
    return result.table("item_trends", **about)


def subject_trends(result: Result, **about: Any) -> DataFrame:
    """Return Mead's slope and guessing statistics and Andrich's fit residual, per subject."""
    return result.table("subject_trends", **about)


def subject_fit(result: Result, **about: Any) -> DataFrame:
    """Return person fit: the probability of each response pattern given the raw score, and its p-value."""
    return result.table("subject_fit", **about)


def patterns(result: Result, **about: Any) -> DataFrame:
    """Return observed and expected counts of the response patterns."""
    return result.table("patterns", **about)


def leunbach(result: Result, **about: Any) -> DataFrame:
    """Return Leunbach's test of two subtests' raw scores. The option item starts the second subtest."""
    return result.table("leunbach", **about)


def exact_items(result: Result, **about: Any) -> DataFrame:
    """Return Rasch's exact test of each item's discrimination."""
    return result.table("exact_items", **about)


def exact_pairs(result: Result, **about: Any) -> DataFrame:
    """Return Rasch's exact test of each item pair."""
    return result.table("exact_pairs", **about)


def residuals(result: Result) -> DataFrame:
    """Return the standardised residual of every response."""
    return result.table("residuals")


def unexpected(result: Result) -> DataFrame:
    """Return at most 1,000 unexpected responses, the most extreme first."""
    return result.table("unexpected")


def profile(result: Result, subject: Any) -> DataFrame:
    """Return the observed and expected responses of `subject`."""
    return result.table("profile", subject=subject)


def group_residuals(result: Result, groups: Any) -> DataFrame:
    """Return each item's mean standardised residual in each group."""
    return result.table("group_residuals", groups=groups)


def findings(result: Result) -> DataFrame:
    """Return the diagnostic findings, each with its location and a recommended action."""
    return result.table("findings").reset_index()


def mixtures(result: Result, classes: int | None = None, covariates: Any = None, **about: Any) -> DataFrame:
    """Return the comparison by AIC and BIC of Rasch mixtures with 1 to `classes` latent classes."""
    return result.table("mixtures", classes=classes, covariates=covariates, **about)


def mixture_subjects(
    result: Result, classes: int | None = None, covariates: Any = None, **about: Any
) -> DataFrame:
    """Return each subject's most probable latent class and posterior class probabilities."""
    return result.table("mixture_subjects", classes=classes, covariates=covariates, **about)


def mixture_items(
    result: Result, classes: int | None = None, covariates: Any = None, **about: Any
) -> DataFrame:
    """Return each item's difficulty in each latent class."""
    return result.table("mixture_items", classes=classes, covariates=covariates, **about)


def mixture_effects(
    result: Result, classes: int | None = None, covariates: Any = None, **about: Any
) -> DataFrame:
    """Return the log odds of each latent class against the first, per covariate."""
    return result.table("mixture_effects", classes=classes, covariates=covariates, **about)


def cut_score(result: Result, cut: float | None = None, *, pass_mark: float | str | None = None) -> DataFrame:
    """Return the minimum raw score that meets `cut`, a reported measure, and the classification accuracy."""
    return result.table("cut", cut=cut, pass_mark=pass_mark)


def decisions(result: Result, cut: float | None = None, *, pass_mark: float | str | None = None) -> DataFrame:
    """Return whether each subject meets `cut`, a reported measure, and the probability of exceeding it."""
    return result.table("decisions", cut=cut, pass_mark=pass_mark)


def q3(result: Result) -> DataFrame:
    """Return Yen's Q3 residual correlations of item pairs, with parametric bootstrap critical values."""
    return result.table("q3")


def pca(result: Result) -> DataFrame:
    """Return the principal components of the residuals, with parametric bootstrap critical values."""
    return result.table("pca")
