"""A Winsteps control file as a source of responses and options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from xlrasch.core.arrays import count_codes
from xlrasch.core.errors import RaschError, format_count, format_list
from xlrasch.core.item_patterns import find_matching_labels
from xlrasch.core.normalization import normalize_code, normalize_label, parse_number
from xlrasch.core.options.settings import Settings
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix, encode_cells
from xlrasch.data.read_report import ColumnRole
from xlrasch.data.responses import Responses, select_labels
from xlrasch.data.scoring import score_matrix
from xlrasch.data.selection import match_columns
from xlrasch.data.subject_attributes import MAX_GROUPS
from xlrasch.readers.sources import DataFile
from xlrasch.readers.winsteps import data_records, implied_options
from xlrasch.readers.winsteps.control_file import END_MARKER, ControlFile, strip_comment
from xlrasch.readers.winsteps.data_records import DataRecord, RecordLayout
from xlrasch.readers.winsteps.input_files import InputFiles
from xlrasch.readers.winsteps.item_lists import ItemResolver
from xlrasch.readers.winsteps.scoring_rules import ScoringRules, read_scoring_rules
from xlrasch.readers.winsteps.subject_fields import get_dif_field_name, read_subject_fields
from xlrasch.readers.winsteps.variables import read_variables


@dataclass(eq=False)
class ControlFileData(DataFile):
    input_paths: tuple[Path, ...]
    matrix: CategoricalMatrix  # its values are the characters in the data records
    rules: ScoringRules

    def extract_matrix(self, options: ReadOptions) -> CategoricalMatrix:
        """Return the scores by the file's rules, or the answers where a key or recode can score them."""
        self._check_options(options)
        rules, answer_key = self.rules, self.rules.build_answer_key()
        cell_table = np.full((len(rules.codes) + 1, len(self.matrix.items)), None)  # the last row is invalid
        cell_table[:-1] = rules.scores
        answers = np.array(rules.codes, object)[:, None]
        if answer_key is not None:
            cell_table[:-1, rules.keyed_mask] = answers
        elif not rules.recoding_variable and (options.key or options.recode or np.isnan(rules.scores).all()):
            cell_table[:-1] = answers
        if not (answer_key or options.key or options.unanswered):
            cell_table[-1] = rules.invalid_code_score
        table_codes, values = encode_cells(cell_table.tolist(), (len(cell_table), cell_table.shape[1]))
        index_by_code = {code: index for index, code in enumerate(rules.codes)}
        rows = np.array(
            [index_by_code.get(value.strip(), -1) for value in (*self.matrix.values, "")], np.int16
        )
        codes = table_codes[rows[self.matrix.codes], np.arange(len(self.matrix.items))]
        return replace(self.matrix, codes=codes, values=values, answer_key=answer_key).remove_unused_values()

    def __call__(self, options: ReadOptions) -> Responses:
        matrix = self.extract_matrix(options)
        if options.unanswered is None and (matrix.answer_key or options.key):
            options = replace(
                options, unanswered="wrong" if self.rules.invalid_code_score == 0 else "missing"
            )
        options = replace(_declare_valid_codes(matrix, options), scores=options.scores or "as_given")
        return replace(score_matrix(matrix, options), input_paths=self.input_paths)

    def _check_options(self, options: ReadOptions) -> None:
        is_long_format = options.item_column or options.score_column
        if options.labels or options.items_in == "rows" or options.attempt or is_long_format:
            raise RaschError(
                "labels, items_in, attempt, item_column and score_column have no effect on a control file, "
                "which states its layout.",
                "Omit them, and set NAME1=, NAMLEN= and ITEM1= in the file.",
            )
        if options.key and self.rules.recoding_variable and self.rules.build_answer_key() is None:
            raise RaschError(
                f"key cannot override the scoring that {self.rules.recoding_variable}= defines.",
                "Omit key, and change the control file.",
            )
        match_columns(self.matrix.items, options.keep, "keep")  # all are items, so only names are checked


def _declare_valid_codes(matrix: CategoricalMatrix, options: ReadOptions) -> ReadOptions:
    """CODES= confirms even a rare code. As in Winsteps, the scale spans only the observed scores."""
    # Reversal and recoding depend on the range, which the observed scores need not cover.
    changes_scores = matrix.answer_key or options.key or options.recode or options.reverse or options.rescore
    if changes_scores or (options.lowest, options.highest) != (None, None):
        return options
    dropped_keys = find_matching_labels(matrix.items, options.drop_items)
    included_mask = np.array([normalize_label(label) not in dropped_keys for label in matrix.items])
    used_mask = count_codes(matrix.codes, len(matrix.values))[:, included_mask].any(1)
    scores = {
        score
        for value in select_labels(matrix.values, used_mask)
        if (score := parse_number(value)) is not None and normalize_code(value) not in options.missing
    }
    if len(scores) < 2 or not all(map(float.is_integer, scores)):
        return options
    return replace(options, lowest=int(min(scores)), highest=int(max(scores)))


def open_control_file(path: Path, settings: Settings, estimates_items: bool) -> tuple[DataFile, Settings]:
    """Return the data, and `settings` with the options that the file implies and the user did not specify."""
    specified = settings.specified
    files = InputFiles(path, settings.get_or_default("encoding"))
    text = files.read_file(path)
    end_indices = (
        index for index, line in enumerate(text.lines) if strip_comment(line).upper() == END_MARKER
    )
    end_index = next(end_indices, len(text.lines))
    overridden = implied_options.list_overridden_variables(specified)
    control = read_variables(text.lines[:end_index], files, tuple(overridden))
    notes = ["Read as a Winsteps control file."]
    notes += (f"{overridden[name]} overrides {name}=." for name in overridden if name in control.variables)

    layout = data_records.read_record_layout(control)
    label_lines, data_start = data_records.find_data_start(control, text.lines, end_index + 1)
    labels = data_records.build_item_labels(control, label_lines, layout.item_count, notes)
    resolver = ItemResolver(labels)
    rules = read_scoring_rules(control, resolver, layout.width)
    records = data_records.read_data_records(control, text, data_start, files, layout, set(rules.codes))
    matrix = _build_matrix(control, records, layout, labels, notes)
    notes += _describe_invalid_codes(matrix, rules)

    options = implied_options.build_scale_options(control, resolver)
    options |= implied_options.build_deletion_options(control, labels)
    if estimates_items and not {"model", "threshold_groups"} & specified.keys():
        options |= implied_options.build_model_options(control, resolver, rules)
    if estimates_items and "DIF" in control.variables and "groups" not in specified:
        options |= _build_group_options(control, matrix, notes)
    data = ControlFileData(tuple(files.paths), replace(matrix, notes=tuple(notes)), rules)
    # An empty list is not a specified value.
    return data, settings.with_parsed_values(
        **{name: value for name, value in options.items() if specified.get(name, ()) == ()}
    )


def _build_matrix(
    control: ControlFile, records: list[DataRecord], layout: RecordLayout, labels: list[str], notes: list[str]
) -> CategoricalMatrix:
    names = data_records.extract_field(records, layout.label_slice)
    subjects: Sequence[Any] = [name or entry for entry, name in enumerate(names, 1)]
    # Not drop_subjects, because labels need not be unique.
    deleted_mask = implied_options.read_deleted_mask(control, ("PDFILE", "PDELETE"), len(records))
    if deleted_labels := select_labels(subjects, deleted_mask):
        count_text = format_count(len(deleted_labels), "subject")
        notes.append(f"Left out by PDFILE= or PDELETE=: {count_text}, {format_list(deleted_labels)}.")
        records, subjects = select_labels(records, ~deleted_mask), select_labels(subjects, ~deleted_mask)

    def format_column(item_index: int) -> str:
        return f"column {layout.response_start + item_index * layout.width + 1}"

    def format_cell_address(row: int, item_index: int) -> str:
        return f'line {records[row].line_number}, {format_column(item_index)} of "{records[row].file_name}"'

    attributes = read_subject_fields(control, records, layout, labels)
    roles = [
        ColumnRole(label, format_column(index), "item", "within NI=") for index, label in enumerate(labels)
    ]
    roles += (ColumnRole(name, "", "other", "a field of the subject's label") for name in attributes)
    rows = (layout.split_responses(record.text) for record in records)
    return CategoricalMatrix(
        *encode_cells(rows, (len(records), len(labels))),
        subjects,
        labels,
        format_cell_address,
        subject_attributes=attributes,
        column_roles=tuple(roles),
    )


def _describe_invalid_codes(matrix: CategoricalMatrix, rules: ScoringRules) -> list[str]:
    """Such codes reveal a wrong CODES= or ITEM1=, which would otherwise lose responses silently."""
    invalid_mask = np.array([value.strip() not in rules.codes for value in matrix.values], bool)
    if not (cell_count := int(np.append(invalid_mask, False)[matrix.codes].sum())):
        return []
    codes = format_list([f'"{value}"' for value in select_labels(matrix.values, invalid_mask)], 6)
    return [f"Not in CODES=, and so treated like blanks: {format_count(cell_count, 'response')} ({codes})."]


def _build_group_options(control: ControlFile, matrix: CategoricalMatrix, notes: list[str]) -> dict[str, str]:
    """DIF= changes no measure, so an unusable one is a note rather than an error."""
    name = get_dif_field_name(control, matrix.items)
    if (
        2
        <= len({normalize_code(cell) for cell in matrix.subject_attributes.get(name, ()) if cell})
        <= MAX_GROUPS
    ):
        return {"groups": name}
    notes.append(f"DIF= was not applied: it must select label columns that form 2 to {MAX_GROUPS} groups.")
    return {}
