"""Findings on miskeyed items, unreversed items and undeclared missing-data codes."""

from collections.abc import Iterator

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.common.fixes import format_reverse_fix
from xlrasch.analyses.distractors.statistics import get_response_options
from xlrasch.analyses.keys.miskeys import detect_miskeyed_items, is_rating_item
from xlrasch.analyses.keys.missing_key import is_key_missing
from xlrasch.analyses.keys.undeclared_missing_codes import detect_undeclared_missing_scores
from xlrasch.core.errors import format_count, format_list, truncate_text
from xlrasch.core.options.formatting import format_option
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.data.responses import select_labels
from xlrasch.estimation.calibration import Calibration


def find_key_issues(calibration: Calibration, options: AnalysisOptions) -> Iterator[Finding]:
    if is_key_missing(calibration, options.seed):
        yield Finding(
            "problem",
            "missing_key",
            None,
            "The codes look like the numbers of the options chosen, not like scores: on each item, one code "
            "goes with success on the others. Until they are scored, the measures mean nothing.",
            'Give the right answers in a row labelled KEY, or as in key="1,4,3", and run again.',
            is_cause=True,
        )
        return
    for item_index, suggested_key_index, _ in detect_miskeyed_items(calibration, options.seed):
        label = calibration.responses.items[item_index]
        short_label = truncate_text(label, 60)
        response_options = get_response_options(calibration, item_index)
        if suggested_key_index is not None:
            suggested_key = truncate_text(response_options.labels[suggested_key_index], 40)
            current_key = format_list(select_labels(response_options.labels, response_options.key_mask), 2)
            yield Finding(
                "problem",
                "miskey",
                label,
                f"{short_label} looks miskeyed: your strongest students chose {suggested_key}, "
                f"but the key says {current_key}.",
                f"Reread the question. If {suggested_key} is right, correct the key and run again: "
                "until then, students lose a mark for the right answer.",
                format_option(
                    "key",
                    f"{calibration.responses.get_source_labels(item_index)[0]}:{response_options.labels[suggested_key_index]}",
                ),
                is_cause=True,
            )
        elif not is_rating_item(calibration, item_index):
            yield Finding(
                "problem",
                "miskey",
                label,
                f"{short_label} looks miskeyed: "
                "your strongest students got it wrong more often than your weakest.",
                "Check its key, correct the marks and run again. "
                "If it is a yes/no statement worded the other way round, name it in the option reverse.",
                ""
                if response_options.is_multiple_choice
                else format_reverse_fix(calibration.responses, item_index),
                is_cause=True,
            )
        else:
            yield Finding(
                "problem",
                "unreversed",
                label,
                f"{short_label} runs backwards: "
                "people who score high on the other items score low on this one.",
                "If it is worded the other way round, name it in the option reverse and run again. "
                "If it is named there already, take it out: it may have been reversed twice.",
                format_reverse_fix(calibration.responses, item_index),
                is_cause=True,
            )


def find_missing_code_issues(calibration: Calibration, options: AnalysisOptions) -> Iterator[Finding]:
    responses = calibration.responses
    is_recoded = (
        responses.scoring_options.changes_numeric_codes or responses.reversed_items or responses.origins
    )
    for score in detect_undeclared_missing_scores(calibration, options.seed):
        code = score + responses.min_code
        extreme = "highest" if score == responses.max_score else "lowest"
        cell_count = int(responses.category_counts[score].sum())
        yield Finding(
            "problem",
            "missing_code",
            None,
            f'{code} may mean "no answer" or "does not apply". It counts as the {extreme} score, in '
            f"{format_count(cell_count, 'cell')}, but those who gave it are not the {extreme} "
            "on the other items.",
            f"If it is not a point on the scale, give the option missing={code} and run again.",
            "" if is_recoded else f"missing={code}",
            is_cause=True,
        )
