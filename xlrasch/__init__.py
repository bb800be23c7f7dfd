"""Rasch measurement for people whose data lives in Excel."""

from typing import TYPE_CHECKING, Any

from xlrasch.core.errors import RaschError
from xlrasch.core.progress import watching
from xlrasch.version import __version__

if TYPE_CHECKING:
    from xlrasch.api import (
        Result,
        bank,
        compare_runs,
        cut_score,
        decisions,
        dif,
        distractors,
        equate,
        exact_items,
        exact_pairs,
        findings,
        fit,
        group_residuals,
        interaction,
        item_fit,
        item_tests,
        item_trends,
        leunbach,
        measure,
        mixture_effects,
        mixture_items,
        mixture_subjects,
        mixtures,
        patterns,
        pca,
        plot_chart,
        profile,
        q3,
        regression,
        report,
        residuals,
        score,
        score_groups,
        splitter,
        subject_fit,
        subject_trends,
        tests,
        unexpected,
        winsteps_anchors,
    )
    from xlrasch.worksheet import call

__all__ = [
    "RaschError",
    "Result",
    "__version__",
    "bank",
    "call",
    "compare_runs",
    "cut_score",
    "decisions",
    "dif",
    "distractors",
    "equate",
    "exact_items",
    "exact_pairs",
    "findings",
    "fit",
    "group_residuals",
    "interaction",
    "item_fit",
    "item_tests",
    "item_trends",
    "leunbach",
    "measure",
    "mixture_effects",
    "mixture_items",
    "mixture_subjects",
    "mixtures",
    "patterns",
    "pca",
    "plot_chart",
    "profile",
    "q3",
    "regression",
    "report",
    "residuals",
    "score",
    "score_groups",
    "splitter",
    "subject_fit",
    "subject_trends",
    "tests",
    "unexpected",
    "watching",
    "winsteps_anchors",
]


def __getattr__(name: str) -> Any:
    # The API is imported on first use, so that `xlrasch --help` does not import numpy.
    if name in __all__:
        from xlrasch import api

        return getattr(api, name)
    raise AttributeError(f"module 'xlrasch' has no attribute {name!r}")
