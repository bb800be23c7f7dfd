"""The options of each stage of an analysis. A field defines its option's default, parser and help."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from xlrasch.core.options import parsers
from xlrasch.core.options.parsers import AnchorSource, ColumnSpecification, OptionParser

OPTIONAL_REPORT_SECTIONS = ("diagnostics", "feedback", "interaction", "mixture")

# Each group is a union of patterns such as "Q1..Q3+Q7", or a tuple of patterns.
type ItemGroups = tuple[str | tuple[str, ...], ...]
type ScoreBound = int | tuple[str, ...] | None  # one code, or entries such as "Q1..Q5:4"


def define_option(default: Any, parse: OptionParser, help: str, choices: tuple[str, ...] = ()) -> Any:
    return field(default=default, metadata={"parse": parse, "help": help, "choices": choices})


def _define_choice(choices: tuple[str, ...], help: str, *, has_default: bool = True) -> Any:
    """The default is the first of `choices`, or None if it depends on the data."""
    return define_option(
        choices[0] if has_default else None, parsers.make_choice_parser(*choices), help, choices
    )


@dataclass(frozen=True)
class EstimationOptions:
    method: str = _define_choice(
        ("auto", "ucon", "cmle", "mml", "prox", "penalized"),
        "ucon is joint, cmle conditional and mml marginal maximum likelihood; prox approximates; penalized "
        "is finite for any connected data. auto is ucon, but a Bank's method, or mml for an adaptive test.",
    )
    model: str = _define_choice(
        ("auto", "dichotomous", "rating_scale", "partial_credit"),
        "auto selects partial credit when the items' score ranges evidently differ, "
        "otherwise the rating scale model.",
    )
    threshold_groups: ItemGroups = define_option(
        (),
        parsers.parse_item_groups,
        'Groups of items that each share one rating scale, such as "Q1..Q5, Q6+Q9, mood*". '
        "Other items have their own thresholds.",
    )
    iterations: int = define_option(
        100, parsers.make_number_parser(1, 10_000, is_integer=True), "The maximum number of iterations."
    )
    precision: float = define_option(
        0.00001,
        parsers.make_number_parser(0),
        "Stop when the sum of squared row residuals and the largest step are both under this.",
    )
    abilities: str | None = _define_choice(
        ("ml", "wle", "eap"),
        "Maximum likelihood, Warm's weighted likelihood or the posterior mean. "
        "By default wle under cmle, eap under mml, otherwise ml.",
        has_default=False,
    )
    covariates: tuple[ColumnSpecification, ...] = ()  # defined by MixtureOptions; kept only under mml

    @property
    def subject_estimator(self) -> str:
        return self.abilities or {"cmle": "wle", "mml": "eap"}.get(self.method, "ml")


@dataclass(frozen=True)
class ScoringOptions:
    highest: ScoreBound = define_option(
        None,
        parsers.parse_score_bound,
        'The highest valid score; anything above it is an error. Also by item: "Q1..Q5:4, Q6:10".',
    )
    lowest: ScoreBound = define_option(
        None,
        parsers.parse_score_bound,
        "The lowest valid score; anything below it is an error. Also by item.",
    )
    scores: str | None = _define_choice(
        ("as_given", "ranked"),
        "ranked converts each item's marks, such as 0 and 2.5, to 0, 1, ... "
        "The default for quiz exports and evenly spaced marks.",
        has_default=False,
    )
    missing: tuple[float | str, ...] = define_option(
        (), parsers.parse_codes, "Missing-data codes, such as 9,99 or NA."
    )
    key: tuple[str, ...] = define_option(
        (), parsers.parse_entries, 'The correct answers: "A,C,B/D" in order, or "Q8:C" by item.'
    )
    unanswered: str | None = _define_choice(
        ("wrong", "missing"),
        "How a blank is scored. By default wrong under a key or in a quiz export, otherwise missing.",
        has_default=False,
    )
    reverse: tuple[str, ...] = define_option(
        (),
        parsers.parse_labels,
        "Items to score as lowest + highest - x, each on its own range, such as Q2,Q5.",
    )
    recode: tuple[tuple[float | str, int | None], ...] = define_option(
        (),
        parsers.parse_recode_pairs,
        'Scores for text answers, or to merge categories: "Never:0,Often:1" or "0..1:0,2..4:1".',
    )
    rescore: tuple[str, ...] = define_option(
        (),
        parsers.parse_rescore_entries,
        'An item\'s new score for each of its codes, lowest first: "Q2:0 1 1 2 3".',
    )
    testlets: ItemGroups = define_option(
        (), parsers.parse_item_groups, 'Dependent items to sum into one, such as "Q1+Q2+Q3, Q7+Q8".'
    )
    split: tuple[str, ...] = define_option(
        (), parsers.parse_split_entries, 'Items to replace by one item for each group of a column: "Q4:Sex".'
    )
    requires_two_categories: bool = False  # derived from the option model
    threshold_groups: ItemGroups = ()  # defined by EstimationOptions; a group's items share a score range

    @property
    def changes_numeric_codes(self) -> bool:
        return bool(self.rescore) or any(not isinstance(code, str) for code, _ in self.recode)


@dataclass(frozen=True)
class ReadOptions(ScoringOptions):
    """Extends the scoring options, because layout detection uses `key` and `recode`."""

    items: tuple[str, ...] = define_option(
        (),
        parsers.parse_labels,
        'The columns to analyse, such as "mood*, Q1..Q6". All others are subject attributes.',
    )
    drop_items: tuple[str, ...] = define_option((), parsers.parse_labels, "Items to exclude.")
    drop_subjects: tuple[str, ...] = define_option((), parsers.parse_labels, "Subjects to exclude.")
    keep: tuple[str, ...] = define_option(
        (), parsers.parse_labels, "Columns to treat as items, regardless of layout detection."
    )
    labels: tuple[str, ...] = define_option(
        (), parsers.parse_labels, "The heading of the column that names the subjects."
    )
    items_in: str | None = _define_choice(
        ("columns", "rows"),
        "Whether each item has a column, which is the default, or a row.",
        has_default=False,
    )
    item_column: str | None = define_option(
        None,
        parsers.parse_label,
        "In long format, with one row per response: the heading of the items' column.",
    )
    score_column: str | None = define_option(
        None, parsers.parse_label, "In long format: the heading of the scores' column."
    )
    attempt: str | None = _define_choice(
        ("first", "last", "best", "all"),
        "Which of a subject's several rows is used. In a quiz export, by default the first.",
        has_default=False,
    )
    encoding: str | None = define_option(
        None, parsers.parse_label, "The encoding of a text file, such as cp1250. By default it is detected."
    )
    weights: ColumnSpecification | None = define_option(
        None, parsers.parse_column, "The heading of a column of sampling weights."
    )
    facets: tuple[str, ...] = define_option(
        (), parsers.parse_labels, "The headings of columns, such as Rater, whose elements each get a measure."
    )
    # Defined by the analyses. The columns that they name are subject attributes, not items.
    groups: ColumnSpecification | None = None
    covariates: tuple[ColumnSpecification, ...] = ()
    occasion: ColumnSpecification | None = None
    stored_bounds: tuple[tuple[str, ...], ...] = ((), ())  # a bank's entries for lowest and highest
    # Returns the Bank of the option anchors for the given item labels.
    load_bank: Callable[[Sequence[Any]], Any] | None = None

    @property
    def attribute_columns(self) -> list[tuple[str, ColumnSpecification]]:
        """Each column that is a subject attribute, after the name of the option that gives it."""
        columns: list[tuple[str, ColumnSpecification | None]] = [
            ("groups", column) for column in parsers.list_factor_columns(self.groups)
        ]
        if isinstance(self.groups, str) and columns[1:]:
            columns.append(("groups", self.groups))  # a heading may contain a comma
        columns += [("weights", self.weights), ("occasion", self.occasion)]
        columns += [("split", parsers.split_item_entry(entry)[1]) for entry in self.split]
        columns += [("facets", heading) for heading in self.facets]
        columns += [("covariates", column) for column in self.covariates]
        return [(name, column) for name, column in columns if column is not None]

    def get_scoring_options(self) -> ScoringOptions:
        return ScoringOptions(
            **{option.name: getattr(self, option.name) for option in fields(ScoringOptions)}
        )


@dataclass(frozen=True)
class AnchorOptions:
    anchors: AnchorSource | None = define_option(
        None,
        parsers.parse_anchor_source,
        "Item parameters to fix: a Bank sheet or file, or labels and measures.",
    )
    release: tuple[str, ...] = define_option(
        (),
        parsers.parse_labels,
        "Anchors to estimate freely: their labels, drifted or none. With a Bank, the default is drifted.",
    )


@dataclass(frozen=True)
class MixtureOptions:
    classes: int | None = define_option(
        None,
        parsers.make_number_parser(1, 8, is_integer=True),
        "Latent classes in a mixture. By default BIC chooses from 1 to 4.",
    )
    covariates: tuple[ColumnSpecification, ...] = define_option(
        (),
        parsers.parse_columns,
        "The headings of columns that predict ability in a latent regression, or the class in a mixture.",
    )
    score_model: str = _define_choice(
        ("constant", "meanvar", "restricted", "saturated"),
        "Raw scores in a mixture: constant is equal in all classes; meanvar gives each class a mean and "
        "variance, saturated a probability for every score; restricted is one meanvar for all classes.",
    )
    restarts: int = define_option(
        40, parsers.make_number_parser(1, 1_000, is_integer=True), "Random starts for each mixture."
    )


@dataclass(frozen=True)
class AnalysisOptions:
    """The options that change no estimate, and so can vary between analyses of one calibration."""

    groups: ColumnSpecification | None = define_option(
        None, parsers.parse_factors, "The heading of a column that assigns subjects to groups, or several."
    )
    occasion: ColumnSpecification | None = define_option(
        None,
        parsers.parse_column,
        "The heading of the column that tells a subject's repeated measurements apart.",
    )
    subscales: tuple[str, ...] = define_option(
        (),
        parsers.parse_subscale_entries,
        'Scales or topics to analyse separately too: "Mood:mood*, Sleep:S1..S6".',
    )
    item: str | None = define_option(
        None, parsers.parse_label, "The item's label, for an analysis of one item."
    )
    subject: str | None = define_option(
        None, parsers.parse_label, "The subject's label, for an analysis of one subject."
    )
    cut: float | None = define_option(
        None, parsers.make_number_parser(-1e9, 1e9), "The standard to meet, as a reported measure."
    )
    pass_mark: float | str | None = define_option(
        None, parsers.parse_pass_mark, "The standard as a raw score, such as 13 or 65%, in place of cut."
    )
    grades: tuple[str, ...] = define_option(
        (), parsers.parse_grades, 'The lowest raw score or percentage of each grade: "A:80%, B:65%, C:50%".'
    )
    cutoff: float = define_option(
        1.3, parsers.make_number_parser(0), "Mean squares above this are highlighted. It changes no number."
    )
    sections: tuple[str, ...] = define_option(
        (),
        parsers.make_multiple_choice_parser("section", (*OPTIONAL_REPORT_SECTIONS, "all")),
        f"Further parts of the report: {', '.join(OPTIONAL_REPORT_SECTIONS)}, or all.",
    )
    seed: int = define_option(
        1, parsers.make_number_parser(0, 2**32 - 1, is_integer=True), "The seed of every random procedure."
    )
    mixture: MixtureOptions = MixtureOptions()

    def has_section(self, name: str) -> bool:
        return name in self.sections or "all" in self.sections
