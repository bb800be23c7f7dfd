"""One finding on all subjects whose responses are erratic."""

from collections.abc import Iterator

import numpy as np

from xlrasch.analyses.common.finding import Finding
from xlrasch.analyses.common.residuals import compute_unconditional_fit_statistics
from xlrasch.core.errors import format_count, format_list
from xlrasch.core.normalization import normalize_label
from xlrasch.core.options.formatting import format_option
from xlrasch.data.responses import get_labels_by_index
from xlrasch.estimation.calibrate import get_jml_calibration
from xlrasch.estimation.calibration import Calibration

_MIN_INFIT_Z = 2.5
_MIN_INFIT = 1.5
_MAX_FALSE_POSITIVE_RATE = 0.012  # of fitting subjects beyond both limits
_SIGNIFICANCE_LEVEL = 0.01
_MAX_SUBJECTS_IN_FIX = 20


def find_subject_misfit_issues(calibration: Calibration) -> Iterator[Finding]:
    from scipy.special import bdtrc

    fit, _ = compute_unconditional_fit_statistics(get_jml_calibration(calibration))
    indices = np.flatnonzero((fit.infit_z > _MIN_INFIT_Z) & (fit.infit > _MIN_INFIT))
    subject_count = int(np.isfinite(fit.infit_z).sum())
    if (
        not len(indices)
        or bdtrc(len(indices) - 1, subject_count, _MAX_FALSE_POSITIVE_RATE) > _SIGNIFICANCE_LEVEL
    ):
        return
    subjects = calibration.responses.subjects
    labels = get_labels_by_index(subjects, indices[np.argsort(-fit.infit_z[indices])])
    has_fix = len(labels) <= _MAX_SUBJECTS_IN_FIX and len(set(map(normalize_label, subjects))) == len(
        subjects
    )
    yield Finding(
        "note",
        "subject_misfit",
        None,
        f"{format_count(len(labels), 'subject')} ({len(labels) / subject_count:.1%}) answered erratically, "
        f"more than chance explains: {format_list(labels)}.",
        "Look at their answers for carelessness or entry errors. Leave them out only if you find a reason.",
        format_option("drop_subjects", *labels) if has_fix else "",
    )
