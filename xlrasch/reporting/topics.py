"""The report's sheets: the pages that each one holds, and when it is included."""

from typing import Literal, NamedTuple


class Topic(NamedTuple):
    """A sheet is included under sections=diagnostics, if `scope` applies, or for one of `finding_kinds`."""

    sheet_name: str
    page_names: tuple[str, ...]  # a page that does not apply is left out, as is a sheet without pages
    scope: Literal["always", "keyed", "ratings", "diagnostics", "interaction", "mixture"] = "always"
    finding_kinds: tuple[str, ...] = ()


TOPICS = (
    Topic("Items", ("items",)),
    Topic("Subjects", ("subjects",)),
    Topic(
        "Distractors",
        ("distractor_plots", "distractors"),
        "keyed",
        ("miskey", "missing_key", "unused_distractor"),
    ),
    Topic(
        "Item fit",
        ("item_fit", "item_curves", "fit_map"),
        "ratings",
        ("item_misfit", "unreversed", "low_reliability"),
    ),
    Topic(
        "Categories",
        ("categories", "thresholds", "category_curves"),
        "ratings",
        ("disordered_thresholds", "scale_differs", "too_many_categories", "missing_code"),
    ),
    Topic("Dimensionality", ("dimensionality", "first_contrast", "q3", "pca"), "ratings", ("dependence",)),
    Topic("DIF", ("dif", "dif_plot", "group_curves"), "always", ("dif", "nonuniform_dif", "threshold_dif")),
    Topic("Score table", ("scoretable", "information"), "always", ("too_easy", "too_hard")),
    Topic("Cut score", ("cut",)),
    Topic("Decisions", ("decisions",)),
    Topic("Link", ("equate", "link_plot"), "always", ("drift",)),
    Topic("Subscales", ("subscales",)),
    Topic("Change", ("change",)),
    Topic("Profile", ("profile",)),
    Topic("Bank", ("bank",)),
    Topic("Tests", ("tests", "cross_plot"), "diagnostics"),
    Topic("Unexpected answers", ("unexpected",), "diagnostics", ("subject_misfit",)),
    Topic("Statistics", ("summary",), "diagnostics"),
    Topic("Expectation", ("expectation",)),
    Topic("Fit", ("fit",)),
    Topic("Interaction model", ("interaction", "item_total_regressions"), "interaction"),
    Topic("Mixtures", ("mixtures", "mixture_charts"), "mixture"),
    Topic("Class membership", ("mixture_subjects",), "mixture"),
)
SUMMARY_PAGE_NAMES = ("population", "latent_regression")
DIAGNOSTIC_PAGE_NAMES = ("fit_map", "pca")  # left out of their sheets without sections=diagnostics
CHART_PAGE_NAMES = (
    *("wright_map", "item_curves", "fit_map", "distractor_plots", "category_curves", "information"),
    *("first_contrast", "dif_plot", "group_curves", "link_plot", "cross_plot"),
    *("item_total_regressions", "mixture_charts"),
)
SHEET_NAME_BY_FINDING_KIND = {kind: topic.sheet_name for topic in TOPICS for kind in topic.finding_kinds}
