"""The steps that every host runs: load the responses, fit the model, run an analysis."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from xlrasch.analyses.registry import get_table_definition, load_table_builders
from xlrasch.core.errors import RaschError
from xlrasch.core.options.parsers import ColumnSpecification
from xlrasch.core.options.settings import Settings
from xlrasch.core.options.stages import ReadOptions
from xlrasch.core.progress import track_progress_stage
from xlrasch.core.table import Table
from xlrasch.data.bank import Bank
from xlrasch.data.item_groups import match_subscales
from xlrasch.data.responses import Responses, find_label_index
from xlrasch.data.sampling_weights import attach_weights
from xlrasch.data.subject_attributes import list_factors, resolve_attribute_column
from xlrasch.data.transformations import transform_items
from xlrasch.estimation.calibration import Calibration, require_convergence
from xlrasch.estimation.facets.calibration import FacetCalibration
from xlrasch.pipeline.data_sources import check_encoding_applies
from xlrasch.pipeline.facets import check_facet_options, fit_facet_model
from xlrasch.pipeline.options import resolve_options, resolve_read_options
from xlrasch.readers.sources import ResponseReader

_FITTING_PROGRESS_SHARE = 0.3

type Fit = Calibration | FacetCalibration


def load_responses(read_responses: ResponseReader, settings: Settings) -> Responses:
    return transform_items(read_scores(read_responses, settings), settings.get_or_default("groups"))


def read_scores(read_responses: ResponseReader, settings: Settings) -> Responses:
    """Return the responses before testlets and splits."""
    check_encoding_applies(read_responses, settings)
    return read_responses(get_read_options(settings))


def get_read_options(settings: Settings) -> ReadOptions:
    """Return the read options, with access to any bank, which supplies the items' score ranges."""
    options = resolve_read_options(settings)
    if settings.get_or_default("anchors") is None or options.facets:
        return options
    load_for_labels = cache(partial(load_bank, settings))
    return replace(options, load_bank=lambda items: load_for_labels(tuple(items)))


def load_bank(settings: Settings, items: Sequence[Any]) -> Bank:
    """Read the option anchors. The entry numbers of a Winsteps file index `items`."""
    from xlrasch.readers.bank import read_bank

    options = resolve_options(settings)
    if options.anchor.anchors is None:
        raise RaschError("No anchors are given.", "Give a Bank sheet, or labels with their measures.")
    return read_bank(
        options.anchor.anchors, options.scale, items, has_dropped_items=bool(options.read.drop_items)
    )


def fit_model(responses: Responses, settings: Settings, *, use_cache: bool = False) -> Calibration:
    """Calibrate `responses`. The result may not have converged: see `require_convergence`."""
    if settings.get_or_default("facets"):
        raise RaschError(
            "This analysis is not valid with facets.", "Use RASCH_FACETS, RASCH_SUBJSTATS or the report."
        )
    source = settings.get_or_default("anchors")
    if source is None and settings.get_or_default("release"):
        raise RaschError("release has no effect without anchors.", "Give anchors, or omit release.")
    _check_analysis_labels(responses, settings)
    if (weights := settings.get_or_default("weights")) is not None:
        responses = attach_weights(responses, weights)
    if isinstance(source, str):
        responses = replace(responses, input_paths=(*responses.input_paths, Path(source).resolve()))
    bank = None if source is None else load_bank(settings, responses.items)
    options = resolve_options(settings, bank, responses)
    if use_cache:
        from xlrasch.pipeline.calibration_cache import get_or_fit_calibration as calibrate
    else:
        from xlrasch.estimation.calibrate import calibrate_responses as calibrate
    if bank is None:
        return calibrate(responses, options.estimation, options.scale, None)
    from xlrasch.pipeline.linking import fit_anchored_model

    return fit_anchored_model(responses, bank, options, calibrate)


def _check_analysis_labels(responses: Responses, settings: Settings) -> None:
    """Raise RaschError for a misspelled label, which a table that does not use the option would ignore."""
    for name, labels in (("item", responses.items), ("subject", responses.subjects)):
        if name in settings.specified:
            find_label_index(labels, name, settings.specified[name])
    # A formula over the scores alone may share its options with others, whose range has the groups.
    if isinstance(groups := settings.get_or_default("groups"), str) and responses.subject_attributes:
        check_factors(responses, groups)
    if (occasion := settings.get_or_default("occasion")) is not None:
        resolve_attribute_column(responses, "occasion", occasion)
    match_subscales(responses, settings.get_or_default("subscales"))


def check_factors(responses: Responses, groups: ColumnSpecification | None) -> None:
    for factor in list_factors(responses, groups):
        resolve_attribute_column(responses, "groups", factor.column)


def load_and_fit(
    read_responses: ResponseReader, settings: Settings, *, use_cache: bool = False
) -> Calibration:
    """Return a converged calibration, or raise RaschError."""
    responses = load_responses(read_responses, settings)
    with track_progress_stage(0.5, 0.5, "Measuring"):
        return require_convergence(fit_model(responses, settings, use_cache=use_cache))


def fit_selected_model(responses: Responses, settings: Settings, *, use_cache: bool = False) -> Fit:
    """Return a converged calibration, of the many-facet model if the option facets is given."""
    with track_progress_stage(0.5, 0.5, "Measuring"):
        if settings.get_or_default("facets"):
            return fit_facet_model(responses, settings)
        return require_convergence(fit_model(responses, settings, use_cache=use_cache))


def run_analysis(table_name: str, calibration: Fit, settings: Settings) -> Table:
    table = get_table_definition(table_name)
    builders = load_table_builders(table)
    if build_from_responses := builders.response_tables.get(table.name):
        return build_from_responses(calibration.responses)
    if isinstance(calibration, FacetCalibration):
        from xlrasch.analyses.facets.tables import build_facet_table

        check_facet_options(settings)
        return build_facet_table(table.name, calibration, resolve_options(settings).analysis)
    if calibration.responses.weights is not None and not builders.accepts_weights:
        raise RaschError(
            f"The {table.name} table cannot use sampling weights.", "Omit weights to get it unweighted."
        )
    return builders.run(builders.tables[table.name], calibration, resolve_options(settings).analysis)


def compute_table(
    table_name: str, read_responses: ResponseReader, settings: Settings, *, use_cache: bool = False
) -> tuple[Table, tuple[str, ...]]:
    """Run every step that the table needs, and return the table and the notes on the data and the fit."""
    table = get_table_definition(table_name)
    if build_from_responses := load_table_builders(table).response_tables.get(table.name):
        responses = load_responses(read_responses, settings)
        return build_from_responses(responses), responses.notes
    with track_progress_stage(0, _FITTING_PROGRESS_SHARE):
        calibration = fit_selected_model(
            load_responses(read_responses, settings), settings, use_cache=use_cache
        )
    with track_progress_stage(_FITTING_PROGRESS_SHARE, 1 - _FITTING_PROGRESS_SHARE, "Computing the table"):
        return run_analysis(table_name, calibration, settings), calibration.notes
