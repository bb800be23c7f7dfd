"""Findings on test targeting and sample size."""

from collections.abc import Iterator

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.common.wording import get_subject_noun
from xlrasch.core.errors import format_count
from xlrasch.data.responses import compute_item_totals
from xlrasch.estimation.calibration import Calibration

# Mean scores, as proportions of the maximum score.
_EASY_TEST_SCORE_PROPORTION = 0.85
_HARD_TEST_SCORE_PROPORTION = 0.25
_MIN_RECOMMENDED_SAMPLE_SIZE = 100


def find_targeting_issues(calibration: Calibration) -> Iterator[Finding]:
    responses = calibration.responses
    counts = responses.category_counts
    min_total, max_total = (responses.item_ranges - responses.min_code) @ counts.sum(0)
    proportion = (compute_item_totals(counts).sum() - min_total) / max(max_total - min_total, 1)
    if _HARD_TEST_SCORE_PROPORTION < proportion < _EASY_TEST_SCORE_PROPORTION:
        return
    is_easy = proportion >= _EASY_TEST_SCORE_PROPORTION
    if calibration.specification.is_rating_scale:
        description = (
            f"Answers crowd the {'top' if is_easy else 'bottom'} of the scale: "
            f"the average is {proportion:.0%} of the way up"
        )
        remedy = f"Add items that {'fewer' if is_easy else 'more'} people would rate highly"
    else:
        description = (
            f"The test is too {'easy' if is_easy else 'hard'} for this group: "
            f"the average is {proportion:.0%} of full marks"
        )
        remedy = f"Add {'harder' if is_easy else 'easier'} questions"
    yield Finding(
        "check",
        "too_easy" if is_easy else "too_hard",
        None,
        f"{description}, so the {'highest' if is_easy else 'lowest'} scorers are hard to tell apart.",
        f"{remedy}, if you need to tell them apart. The Wright map shows the gap.",
    )


def find_sample_size_issues(calibration: Calibration) -> Iterator[Finding]:
    included_mask = calibration.sample.included_subject_mask
    subject_count = int(included_mask.sum())
    if subject_count < _MIN_RECOMMENDED_SAMPLE_SIZE:
        qualifier = "" if included_mask.all() else " (zero and perfect scores aside)"
        yield Finding(
            "note",
            "small_sample",
            None,
            f"With {format_count(subject_count, get_subject_noun(calibration.responses))}{qualifier} only "
            "glaring faults can show, "
            "so few findings mean little evidence, not a sound test.",
            f"Add other classes or years to reach {_MIN_RECOMMENDED_SAMPLE_SIZE} or more.",
        )
