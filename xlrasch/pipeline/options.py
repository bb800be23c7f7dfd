"""The resolution of options: a specified value, else the bank's value, else the default."""

from dataclasses import replace
from typing import NamedTuple

from xlrasch.core.errors import RaschError
from xlrasch.core.options.settings import Settings, collect_options
from xlrasch.core.options.stages import (
    AnalysisOptions,
    AnchorOptions,
    EstimationOptions,
    MixtureOptions,
    ReadOptions,
)
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.bank import Bank
from xlrasch.data.responses import Responses
from xlrasch.model.specification import ModelSpecification

# The options that can change between the tables of one calibration.
TABLE_OPTION_NAMES = collect_options(AnalysisOptions, MixtureOptions).keys() - {"sections"}


class ResolvedOptions(NamedTuple):
    read: ReadOptions
    anchor: AnchorOptions
    estimation: EstimationOptions
    scale: ReportingScale
    analysis: AnalysisOptions


def resolve_read_options(settings: Settings) -> ReadOptions:
    requires_two_categories = ModelSpecification(settings.get_or_default("model")).is_dichotomous
    return settings.build_stage(ReadOptions, requires_two_categories=requires_two_categories)


def resolve_options(
    settings: Settings, bank: Bank | None = None, responses: Responses | None = None
) -> ResolvedOptions:
    """`bank` and `responses` affect only the estimation options and the scale."""
    bank_scale = {"origin": bank.origin, "unit": bank.unit} if bank else {}
    return ResolvedOptions(
        resolve_read_options(settings),
        settings.build_stage(AnchorOptions),
        _resolve_estimation_options(settings.build_stage(EstimationOptions), bank, responses),
        settings.build_stage(ReportingScale, **bank_scale),
        settings.build_stage(AnalysisOptions, mixture=settings.build_stage(MixtureOptions)),
    )


def _resolve_estimation_options(
    options: EstimationOptions, bank: Bank | None, responses: Responses | None
) -> EstimationOptions:
    method, bank_method = options.method, bank and bank.method
    if method == "auto":
        if not (bank or responses):
            return options
        method = bank_method or ("mml" if responses and responses.item_selection_evidence else "ucon")
    if bank_method not in (None, method):
        raise RaschError(
            f"The bank was estimated by {bank_method}, and method={method} gives another scale.",
            f"Give method={bank_method}, or make the bank again by {method}.",
        )
    if options.abilities == "eap" and method != "mml":
        raise RaschError(
            f"abilities=eap needs a distribution of ability, which method={method} does not estimate.",
            "Give abilities=wle." if bank_method else "Give method=mml, or abilities=wle.",
        )
    if responses and responses.weights is not None and method in ("prox", "penalized"):
        raise RaschError(
            f"method={method} cannot use sampling weights.", "Omit weights, or use ucon, cmle or mml."
        )
    return replace(options, method=method, covariates=options.covariates if method == "mml" else ())
