"""The steps that measure new subjects on a bank."""

from dataclasses import replace
from functools import partial

import numpy as np

from xlrasch.analyses.banking import build_bank_scored_subject_table
from xlrasch.core.errors import RaschError, format_count
from xlrasch.core.item_patterns import find_matching_labels
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.settings import Settings
from xlrasch.core.options.stages import ReadOptions
from xlrasch.core.table import Table
from xlrasch.data.bank import Bank
from xlrasch.data.read_report import DROPPED_ITEM_REASON
from xlrasch.data.responses import Responses
from xlrasch.data.stored_scoring import list_stored_scoring
from xlrasch.data.transformations import transform_items
from xlrasch.estimation.bank_scoring import estimate_abilities_on_bank
from xlrasch.pipeline import get_read_options, load_bank
from xlrasch.pipeline.data_sources import check_encoding_applies
from xlrasch.pipeline.options import resolve_options
from xlrasch.readers.sources import ResponseReader

_MAX_ABSOLUTE_CODE = 10**6
_REMEDIES_FOR_UNSUPPORTED_OPTIONS = {
    "release": "Give drop_items instead.",
    "threshold_groups": "Omit it.",
    "weights": "Omit it.",
    "facets": "Analyse the ratings with the bank as anchors.",
    "pass_mark": "Give its measure, from the bank's score table, as cut.",
}


def measure_subjects(read_responses: ResponseReader, settings: Settings) -> tuple[Table, tuple[str, ...]]:
    """Return the subject table on the bank that the option anchors names, and the notes."""
    for name, remedy in _REMEDIES_FOR_UNSUPPORTED_OPTIONS.items():
        if settings.get_or_default(name):
            raise RaschError(f"{name} has no effect: measuring on a bank estimates no item.", remedy)
    check_encoding_applies(read_responses, settings)
    responses, bank = _read_with_bank(read_responses, settings)
    responses = transform_items(responses, settings.get_or_default("groups"))
    options = resolve_options(settings, bank)
    if options.estimation.covariates:
        raise RaschError("covariates has no effect: a bank stores no regression.", "Omit it.")
    if bank.model and settings.get_or_default("model") not in ("auto", bank.model):
        raise RaschError(f"model has no effect: the bank's model is {bank.model}.", "Omit model.")
    measures = estimate_abilities_on_bank(responses, bank, options.estimation)
    notes = (*measures.responses.notes, *filter(None, [measures.excluded_items_note]))
    if subject_count := len(measures.subject_notes):
        notes += (f"{format_count(subject_count, 'subject')} used a category that the bank lacks: see note.",)
    return build_bank_scored_subject_table(measures, options.scale, options.analysis.cut), notes


def _read_with_bank(read_responses: ResponseReader, settings: Settings) -> tuple[Responses, Bank]:
    """Read twice, because with few subjects, layout detection and validation need the bank."""
    options = get_read_options(settings)
    unvalidated = read_responses(
        replace(options, lowest=-_MAX_ABSOLUTE_CODE, highest=_MAX_ABSOLUTE_CODE, reverse=(), rescore=())
    )
    load_cached_bank = options.load_bank or partial(load_bank, settings)
    bank = _infer_bank_min_code(load_cached_bank(unvalidated.items), unvalidated, options)
    # Layout detection can classify a banked item's column as an ID.
    attributes = list(unvalidated.subject_attributes)
    excluded_labels = {
        normalize_label(column.heading)
        for column in unvalidated.column_roles
        if column.reason == DROPPED_ITEM_REASON
    } | find_matching_labels(attributes, (*options.drop_items, *options.labels))
    stored = list_stored_scoring(options)
    testlet_labels = find_matching_labels(
        [*attributes, *unvalidated.items],
        [entry for each in stored for entry in each.get_or_default("testlets")],
    )
    bank_labels = {*map(normalize_label, bank.labels), *testlet_labels} - excluded_labels
    kept_labels = [label for label in map(normalize_label, attributes) if label in bank_labels]
    options = replace(options, keep=(*options.keep, *kept_labels), load_bank=lambda _: bank)
    is_rescored = unvalidated.is_ranked or unvalidated.mark_steps is not None or options.changes_numeric_codes
    is_rescored |= bool(options.testlets) or any(
        {"rescore", "testlets"} & each.specified.keys() for each in stored
    )
    if bank.min_code is not None and not is_rescored and not np.isnan(bank.thresholds).all():
        lowest = bank.min_code if options.lowest is None else options.lowest
        max_code = (lowest if isinstance(lowest, int) else bank.min_code) + len(bank.thresholds) - 1
        # A rare code next to a rating scale affects only its subject: see `replace_unseen_categories`.
        margin = int(len(bank.thresholds) > 2 and not options.reverse)
        options = replace(
            options,
            lowest=bank.min_code - margin if options.lowest is None else options.lowest,
            highest=max_code + margin if options.highest is None else options.highest,
        )
    if options.reverse and not stored and None in (options.lowest, options.highest):
        raise RaschError("reverse needs the range of the codes.", "Give the options lowest and highest.")
    return read_responses(options), bank


def _infer_bank_min_code(bank: Bank, responses: Responses, options: ReadOptions) -> Bank:
    """Thresholds listed without codes start at the lowest code, which these subjects may not have used."""
    if bank.min_code is not None or np.isnan(bank.thresholds).all():
        return bank
    if isinstance(options.lowest, int):
        return replace(bank, min_code=options.lowest)
    if responses.min_code and responses.max_score + 1 < len(bank.thresholds):
        raise RaschError("The anchors do not say which code is the lowest.", "Give the option lowest.")
    return replace(bank, min_code=responses.min_code)
