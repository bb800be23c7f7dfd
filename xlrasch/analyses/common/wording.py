"""Whether the data is a test or a questionnaire, and the words that suit it."""

from xlrasch.data.responses import Responses


def is_questionnaire(responses: Responses) -> bool:
    """Ratings share one scale of three or more categories, and come from no key and no marks."""
    source = responses.origins.source if responses.origins else responses
    if source.reversed_items or source.scoring_options.rescore:
        return True
    has_marks = source.is_ranked or source.mark_steps is not None
    has_marks |= source.has_mixed_ranges and source.min_code == 0
    return source.max_score > 1 and not (has_marks or any(source.choices))


def get_subject_noun(responses: Responses) -> str:
    return "respondent" if is_questionnaire(responses) else "student"
