"""The steps that fit the many-facet model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from xlrasch.core.errors import RaschError, format_list
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.settings import OPTIONS, Settings
from xlrasch.core.scale_transformation import ReportingScale
from xlrasch.data.facets import ITEM_FACET_NAME, FacetBank, build_facets
from xlrasch.data.responses import Responses
from xlrasch.estimation.facets.calibration import FacetCalibration, calibrate_facets, find_drifted_anchor
from xlrasch.estimation.facets.sample import build_facet_sample
from xlrasch.model.model_selection import select_model
from xlrasch.pipeline.options import resolve_options

_UNSUPPORTED_OPTION_NAMES = (
    *("method", "abilities", "weights", "covariates", "occasion", "subscales", "split"),
    *("grades", "item", "subject", "classes", "restarts", "score_model"),
)


def check_facet_options(settings: Settings) -> None:
    for name in _UNSUPPORTED_OPTION_NAMES:
        if settings.get_or_default(name) not in (OPTIONS[name].default, "ucon", "ml"):
            raise RaschError(f"{name} is not valid with facets.", f"Omit {name}.")
    if sections := settings.get_or_default("sections"):
        raise RaschError(
            f"sections={min(sections)} is not valid with facets.", "Omit it: the report is complete."
        )


def fit_facet_model(responses: Responses, settings: Settings) -> FacetCalibration:
    check_facet_options(settings)
    options = resolve_options(settings)
    bank, scale = FacetBank({}, {}, options.scale.origin, options.scale.unit), options.scale
    if (source := options.anchor.anchors) is not None:
        from xlrasch.readers.facet_bank import read_facet_bank

        bank = read_facet_bank(source, scale)
        scale = settings.build_stage(ReportingScale, origin=bank.origin, unit=bank.unit)
        if isinstance(source, str):
            responses = replace(responses, input_paths=(*responses.input_paths, Path(source).resolve()))
    estimation = replace(options.estimation, method="ucon")
    facets = build_facets(responses, options.read.facets, source is not None)
    specification = select_model(responses, estimation)
    bank_names = {name for name, _ in bank.measures} - {ITEM_FACET_NAME}
    if unused_names := sorted(bank_names.difference(normalize_label(facet.name) for facet in facets[1:])):
        raise RaschError(
            f"The anchors have the facet {format_list(unused_names)}, which facets does not name.",
            "Use the same headings as in the bank, or delete those rows of the bank.",
        )
    release = set(map(normalize_label, options.anchor.release))
    if unknown := sorted(release - {"drifted", "none"} - {label for _, label in bank.measures}) or (
        source is None and sorted(release)
    ):
        raise RaschError(
            f"release names no anchor: {format_list(unknown)}.", "List anchors, or omit release."
        )
    measures = {key: value for key, value in bank.measures.items() if key[1] not in release}
    drifted_labels: list[Any] = []
    while True:
        sample = build_facet_sample(responses, facets, specification, bank._replace(measures=measures))
        calibration = calibrate_facets(sample, estimation, scale)
        if (release and "drifted" not in release) or not (drifted := find_drifted_anchor(calibration)):
            return replace(calibration, drifted_labels=tuple(drifted_labels))
        del measures[normalize_label(drifted[0]), normalize_label(drifted[1])]
        drifted_labels.append(drifted[1])
