"""The realistic files in ../shared, whose expected scores and log-likelihoods come with them."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import xlrasch
from xlrasch import RaschError

# The answer that means "not an item", "transposed" or "missing" in each kind of question.
ADVICE_PATTERN = re.compile(r"(drop_items|items_in|missing)=(.+?) (?:for|if) ")


def test_every_layout_gives_its_scores_directly_or_after_following_the_advice(shared):
    cases = json.loads((shared / "layouts" / "cases.json").read_text(encoding="utf-8"))
    assert len(cases) >= 60
    for case in cases:
        path, options = shared / "layouts" / case["file"], case["options"]
        try:
            scores = xlrasch.score(path, **options)
        except RaschError as error:
            assert case["question_allowed"], f"{case['file']}: {error}"
            scores = xlrasch.score(path, **options, **dict(ADVICE_PATTERN.findall(error.remedy)[:1]))
        expected = pd.read_csv(shared / "layouts" / case["scored"], index_col=0)
        np.testing.assert_array_equal(scores, expected, err_msg=case["file"])
        if "key" in options:
            with pytest.raises(RaschError, match="key"):
                xlrasch.score(path)


@pytest.mark.parametrize(
    ("file_name", "options", "log_likelihood"),
    [
        ("background_column.csv", {}, -864.5401),
        ("pick_one_scale.csv", {"items": "mood*"}, -486.4578),
        ("answer_and_mark_columns.csv", {}, -65.9096),
        ("long.csv", {}, -160.9426),
        ("statistics_file.sav", {}, -394.5023),
    ],
)
def test_conditional_log_likelihood_matches_reference(shared, file_name, options, log_likelihood):
    result = xlrasch.fit(shared / "faults" / file_name, method="cmle", **options)
    assert result.loglik == pytest.approx(log_likelihood, abs=1e-4)


def test_legacy_encoding_is_decoded(shared):
    assert "Sueño" in xlrasch.score(shared / "faults" / "windows_1252.csv").columns


def test_rater_data_raises_a_question(shared):
    with pytest.raises(RaschError, match="facets=rater"):
        xlrasch.score(shared / "faults" / "raters.csv")
    for path in (shared / "reference" / "facets" / "data").glob("*.csv"):
        with pytest.raises(RaschError, match="several rows each"):
            xlrasch.score(path)


def test_reference_data_is_read_whole(shared):
    paths = [path for path in (shared / "reference" / "data").glob("*.csv") if "covariates" not in path.name]
    assert paths
    for path in paths:
        np.testing.assert_array_equal(xlrasch.score(path), pd.read_csv(path, index_col=0), err_msg=path.name)
