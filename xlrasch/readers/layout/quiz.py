"""The response matrix of a quiz platform's export."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from xlrasch.core.cells import is_blank
from xlrasch.core.errors import RaschError, format_count, format_list
from xlrasch.core.normalization import normalize_label, normalize_words, parse_number
from xlrasch.core.options.stages import ReadOptions
from xlrasch.data.categorical_matrix import CategoricalMatrix, encode_cells
from xlrasch.data.read_report import ColumnRole
from xlrasch.readers.formats.base import (
    UNGRADED_ANSWER,
    HeadedTable,
    Question,
    QuizExport,
    is_email,
    is_timestamp,
)
from xlrasch.readers.layout.attempts import describe_namesakes, list_identities, select_attempts
from xlrasch.readers.layout.column_overrides import ColumnOverrides
from xlrasch.readers.layout.heading_patterns import AMBIGUOUS_TOTAL_PATTERN, TOTAL_PATTERN
from xlrasch.readers.layout.labels import attach_other_columns, select_label_columns
from xlrasch.readers.oriented_range import InputColumn, extract_numbers, filter_nonblank_cells

_MAX_LABEL_LENGTH = 60
_LABEL_END_LENGTH = 20


def build_quiz_matrix(
    table: HeadedTable, export: QuizExport, options: ReadOptions, expects_headings: bool, notes: list[str]
) -> tuple[CategoricalMatrix, list[int]]:
    """Return the matrix and the sheet row of each subject."""
    questions = [question for question in export.questions if question.is_graded]
    name = export.format_name
    if not questions:
        raise RaschError(f"No question in this {name} export has points.", "Grade it and export it again.")
    has_points = questions[0].points is not None
    if not (has_points or options.key or options.recode):
        alternative = f", or {export.key_remedy}" if export.key_remedy else ""
        raise RaschError(
            f"This {name} export has answers but no points.",
            f"Set key=<the {len(questions)} correct answers, as written>{alternative}.",
        )
    notes.append(f"Read as a {name} export with {format_count(len(questions), 'graded question')}.")
    attempt_indices = _select_attempts(table, export, questions, options, notes)
    row_indices = [export.row_indices[index] for index in attempt_indices]
    labels = _build_item_labels(questions)

    def build_matrix(columns: list[list[Any]]) -> CategoricalMatrix:
        rows = list(zip(*columns))
        return CategoricalMatrix(
            *encode_cells(map(rows.__getitem__, attempt_indices), (len(row_indices), len(labels))),
            range(1, len(row_indices) + 1),
            labels,
            format_address,
        )

    def format_address(row: int, item: int) -> str:
        positions = questions[item].cell_positions
        position = positions[attempt_indices[row]] if positions else None
        return table.sheet.format_cell_address(
            *(position or (row_indices[row], questions[item].column_indices[0]))
        )

    blank_column = [None] * len(export.row_indices)
    answer_columns = [
        question.answers if question.answers and len(question.correct_answers) < 2 else blank_column
        for question in questions
    ]
    if has_points:
        matrix = _normalize_points(build_matrix([question.points or [] for question in questions]), notes)
        matrix = replace(matrix, export_format=name)
        if any(question.answers for question in questions):
            keys = [_get_fallback_key(question, attempt_indices) for question in questions]
            matrix = replace(matrix, answer_matrix=replace(build_matrix(answer_columns), answer_key=keys))
    else:
        matrix = build_matrix(answer_columns)
    if multi_key_labels := [label for label, each in zip(labels, questions) if len(each.correct_answers) > 1]:
        notes.append(
            f"The key of {format_list(multi_key_labels)} differs between students. "
            "If their questions differ too, analyse each version apart."
        )
    columns = table.sheet.build_columns(table.heading_index, row_indices)
    overrides = ColumnOverrides(replace(options, items=(), key=()), columns)
    roles = _assign_column_roles(table, export, columns, labels)
    other_columns = [column for column in columns if column in roles and roles[column][0].role != "item"]
    label_columns = overrides.label_columns or [columns[index] for index in export.label_columns]
    label_columns = label_columns or select_label_columns(
        [
            column
            for column in other_columns
            if roles[column][0].role == "other" and roles[column][0].reason != "not graded"
        ]
    )
    # The answer to an ungraded question can be the only name.
    if not (overrides.label_columns or export.label_columns):
        label_columns = (
            _find_name_answer_column(export, columns) if _are_anonymous(label_columns) else label_columns
        )
    matrix = attach_other_columns(
        matrix, table.sheet, row_indices, roles, label_columns, overrides, expects_headings, notes
    )
    if not (export.identity_columns or options.attempt):
        matrix = replace(matrix, notes=(*matrix.notes, *describe_namesakes(matrix.subjects)))
    return _add_auxiliary_column_roles(matrix, table, export, columns), row_indices


def _select_attempts(
    table: HeadedTable, export: QuizExport, questions: list[Question], options: ReadOptions, notes: list[str]
) -> list[int]:
    """Return indices into the export's attempts, without averages, unfinished attempts and other attempts."""
    rows = [table.sheet.rows[row] for row in export.row_indices]
    leading_count = min(min(question.column_indices) for question in export.questions)
    included_indices = [
        index
        for index, (row_index, is_summary) in enumerate(
            zip(export.row_indices, _flag_summary_rows(rows, leading_count, questions))
        )
        if row_index not in export.excluded_rows and not is_summary
    ]
    if not included_indices:
        raise RaschError(
            f"This {export.format_name} export has no finished attempt.", "Export the finished attempts."
        )
    if excluded_rows := sorted(
        {*export.row_indices} - {export.row_indices[index] for index in included_indices}
    ):
        notes.append(
            f"Left out as unfinished attempts or averages: {table.sheet.format_row_names(excluded_rows)}."
        )
    columns = table.sheet.build_columns(
        table.heading_index, [export.row_indices[index] for index in included_indices]
    )
    identity_columns = [columns[index] for index in export.identity_columns]
    if not identity_columns and options.attempt:  # a name alone identifies a subject only on request
        identity_columns = [columns[index] for index in export.label_columns] or select_label_columns(
            columns[:leading_count]
        )
        if not identity_columns:
            raise RaschError("attempt is given, but no column identifies the subjects.", "Omit attempt.")
    if not identity_columns:
        return included_indices
    totals: list[float] = []
    if options.attempt == "best":
        if questions[0].points is None:
            raise RaschError(
                "attempt=best needs points, which this export lacks.", "Give attempt=first or last."
            )
        totals = [
            sum(extract_numbers([(each.points or [])[index] for each in questions]))
            for index in included_indices
        ]
    order_cells = () if export.order_column is None else columns[export.order_column].cells
    selected = select_attempts(
        _list_subject_keys(identity_columns), order_cells, totals, options.attempt or "first", notes
    )
    return [included_indices[index] for index in selected]


def _flag_summary_rows(
    rows: list[Sequence[Any]], leading_count: int, questions: list[Question]
) -> list[bool]:
    """A row of averages has a caption, and perhaps a grade, in place of the subject's data."""
    if questions[0].cell_positions:
        return [False] * len(rows)
    leading_cells = [filter_nonblank_cells(row[:leading_count]) for row in rows]
    max_summary_count = min(2, (median(map(len, leading_cells)) - 1) // 2)
    # The first column can also hold the quiz's name, such as Average.
    total_captions = {
        cell
        for cell, count in Counter(row[0] for row in rows).items()
        if 2 * count <= len(rows) and TOTAL_PATTERN.fullmatch(normalize_words(cell))
    }
    return [
        row[0] in total_captions
        or (len(cells) <= max_summary_count > 0 and not any(map(is_timestamp, cells)))
        for row, cells in zip(rows, leading_cells)
    ]


def _list_subject_keys(identity_columns: list[InputColumn]) -> list[Hashable]:
    """Different subjects share a placeholder: the ID 0, or a word such as anonymous among addresses."""
    keys = list_identities(identity_columns)
    if len(identity_columns) > 1:
        return keys
    [column] = identity_columns
    has_addresses = 2 * sum(map(is_email, column.value_counts)) > len(column.value_counts)
    return [
        None if normalize_label(cell) == "0" or (has_addresses and not is_email(cell)) else key
        for key, cell in zip(keys, column.cells)
    ]


def _build_item_labels(questions: list[Question]) -> list[str]:
    """Return distinct labels. A long question is shortened in the middle, the same way in every export."""
    labels, counts = [], Counter[str]()
    for number, question in enumerate(questions, 1):
        label = question.label or f"Q{number}"  # a question can consist of an image
        if question.text and len(label) > _MAX_LABEL_LENGTH:
            head_length = _MAX_LABEL_LENGTH - _LABEL_END_LENGTH - 1
            label = (
                f"{label[:head_length].rstrip()}\N{HORIZONTAL ELLIPSIS}{label[-_LABEL_END_LENGTH:].lstrip()}"
            )
        counts[key := normalize_label(label)] += 1
        labels.append(label if counts[key] == 1 else f"{label} ({counts[key]})")
    return labels


def _normalize_points(matrix: CategoricalMatrix, notes: list[str]) -> CategoricalMatrix:
    """A penalty for a wrong answer would rank it below an omitted one, so it is removed."""
    if UNGRADED_ANSWER in matrix.values:
        ungraded_count = int((matrix.codes == matrix.values.index(UNGRADED_ANSWER)).sum())
        notes.append(f"{format_count(ungraded_count, 'answer')} not yet marked counted as missing.")
    values = [0 if (parse_number(value) or 0) < 0 else value for value in matrix.values]
    if values != matrix.values:
        notes.append("Negative marks counted as 0.")
    return replace(matrix, values=values)


def _get_fallback_key(question: Question, attempt_indices: list[int]) -> Any:
    """Return the stated key if no subject scored points, which otherwise identify the correct answers."""
    points = question.points or []
    if len(question.correct_answers) == 1 and not any(
        parse_number(points[index]) for index in attempt_indices
    ):
        return question.correct_answers[0]
    return None


def _assign_column_roles(
    table: HeadedTable, export: QuizExport, columns: list[InputColumn], labels: list[str]
) -> dict[InputColumn, list[ColumnRole]]:
    """Return the roles of each column that is not a part of a question. A long export's has one per item."""
    roles_by_index: dict[int, list[ColumnRole]] = {}
    part_indices: set[int] = set()
    item_labels = iter(labels)
    for question in export.questions:
        index, *other_indices = question.column_indices
        part_indices.update(other_indices)
        location = table.sheet.format_column_name(index)
        if question.is_graded:
            label = next(item_labels)
            reason = (
                f"a question's {'answers' if question.points is None else 'marks'} in {export.format_name}"
            )
            role = ColumnRole(
                label, location, "item", reason, "" if question.text == label else question.text
            )
        else:
            role = ColumnRole(
                question.label if question.cell_positions else columns[index].heading,
                location,
                "other",
                "not graded",
            )
        roles_by_index.setdefault(index, []).append(role)
    roles = {}
    for column in columns:
        location = table.sheet.format_column_name(column.index)
        words = column.normalized_heading
        if column.index in roles_by_index:
            roles[column] = roles_by_index[column.index]
        elif column.index in part_indices or (is_blank(column.heading) and not column.value_counts):
            continue
        elif TOTAL_PATTERN.fullmatch(words) or AMBIGUOUS_TOTAL_PATTERN.fullmatch(words.rstrip("0123456789 ")):
            roles[column] = [ColumnRole(column.heading, location, "total", "headed as a total")]
        else:
            reason = f"not a question's marks in {export.format_name}"
            roles[column] = [ColumnRole(column.heading, location, "other", reason)]
    return roles


def _add_auxiliary_column_roles(
    matrix: CategoricalMatrix, table: HeadedTable, export: QuizExport, columns: list[InputColumn]
) -> CategoricalMatrix:
    """List the answers, keys and feedback too. They are added last, to keep them out of the attributes."""
    roles_by_location: dict[str, list[ColumnRole]] = {}
    for role in matrix.column_roles:
        roles_by_location.setdefault(role.location, []).append(role)
    auxiliary_indices = {index for question in export.questions for index in question.column_indices}
    roles = []
    for column in columns:
        location = table.sheet.format_column_name(column.index)
        if location in roles_by_location:
            roles += roles_by_location[location]
        elif column.index in auxiliary_indices:
            reason = f"part of a question in {export.format_name}"
            roles.append(ColumnRole(column.heading, location, "other", reason))
    return replace(matrix, column_roles=tuple(roles))


def _are_anonymous(label_columns: list[InputColumn]) -> bool:
    return not label_columns or not label_columns[0].is_text or not label_columns[0].is_mostly_unique


def _find_name_answer_column(export: QuizExport, columns: list[InputColumn]) -> list[InputColumn]:
    """Return the first ungraded question with short, mostly unique answers, or else the IDs."""
    answer_columns = [
        column
        for question in export.questions
        if not question.is_graded and question.answers
        for column in columns
        if column.cells == question.answers
        or normalize_label(column.heading) == normalize_label(question.label)
    ]
    name_columns = [
        column
        for column in answer_columns
        if column.is_mostly_unique and all(len(str(cell)) < 60 for cell in column.value_counts)
    ]
    return name_columns[:1] or select_label_columns(columns[: min(export.questions[0].column_indices)])
