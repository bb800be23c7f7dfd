"""Form validation and preferences, which need no display."""

import re

import pandas as pd
import pytest
from hypothesis import given, strategies

from tests.support import synthetic_data
from xlrasch.core.options.settings import OPTIONS, Settings
from xlrasch.core.options.stages import ReadOptions
from xlrasch.hosts.dialog.fields import FILE_FORM_SECTIONS, SPREADSHEET_FORM_SECTIONS
from xlrasch.hosts.dialog.form import Form
from xlrasch.pipeline.options import resolve_options


@pytest.fixture(scope="module")
def input_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "王 quiz.xlsx"
    with pd.ExcelWriter(path) as writer:
        for item_count in (5, 7):
            synthetic_data.simulate_score_frame(item_count=item_count).to_excel(
                writer, sheet_name=f"Form {item_count}", index_label="Subject"
            )
    return path


def create_form(input_path, **overrides):
    form = Form(file=input_path)
    values = form.get_initial_values()
    return form, values | {"output": form.suggest_output_path(values)} | overrides


def test_initial_values_resolve_to_default_options(input_path):
    form, values = create_form(input_path)
    assert not form.validate_fields(values)
    settings = form.create_job(values).settings
    assert resolve_options(settings) == resolve_options(Settings())
    assert settings.get_or_default("method") == "auto"


@pytest.mark.parametrize("name", ["model", "method"])
def test_combobox_lists_every_choice(input_path, name):
    form, values = create_form(input_path)
    jobs = [form.create_job(values | {name: choice}) for choice in form.fields[name].choices if choice]
    assert tuple(job.settings.specified[name] for job in jobs) == OPTIONS[name].metadata["choices"]


def test_quoted_path_and_sheet_name_are_read(input_path):
    form, values = create_form(input_path, file=f'"{input_path}"', sheet="Form 7")
    assert form.create_job(values).read_responses(ReadOptions()).scores.shape == (40, 7)


@pytest.mark.parametrize(
    ("overrides", "field", "expected_text"),
    [
        ({"highest": "2.5"}, "highest", "whole number"),
        ({"cutoff": "-1"}, "cutoff", "0 or more"),
        ({"more": "mising=9"}, "more", "Did you mean missing?"),
        ({"more": "missing"}, "more", "name=value"),
        ({"more": " Iterations =5"}, "more", "its own field"),
        ({"more": "lowest=4", "highest": "3"}, "more", "lowest=4 must be less than highest=3"),
        ({"file": ""}, "file", "No file"),
        ({"file": "nowhere.csv"}, "file", 'no file "nowhere.csv"'),
        ({"output": ""}, "output", "no file name"),
        ({"output": "report.csv"}, "output", ".xlsx"),
        ({"output": "nowhere/report.xlsx"}, "output", "no directory"),
    ],
)
def test_invalid_value_is_reported_only_for_its_field(input_path, overrides, field, expected_text):
    form, values = create_form(input_path, **overrides)
    errors = form.validate_fields(values)
    assert list(errors) == [field]
    assert expected_text in errors[field]


@given(
    strategies.sampled_from(["iterations", "precision", "highest", "cutoff", "more"]),
    strategies.text("019.,-e=; "),
)
def test_valid_values_create_a_job(input_path, name, text):
    form, values = create_form(input_path, **{name: text})
    errors = form.validate_fields(values)
    if errors:
        assert list(errors) == [name]
    else:
        assert form.create_job(values).settings.get_or_default("iterations") >= 1


@pytest.mark.parametrize("content", [b"", b"\xff{", b"[1]", b'{"highest": 4}'])
def test_corrupt_preferences_give_defaults(preferences_path, content):
    defaults = Form().get_initial_values()
    preferences_path.parent.mkdir()
    preferences_path.write_bytes(content)
    assert Form().get_initial_values() == defaults


@pytest.mark.parametrize("sections", [FILE_FORM_SECTIONS, SPREADSHEET_FORM_SECTIONS])
def test_access_keys_are_unique(sections):
    captions = [field.caption + field.button_caption for fields in sections.values() for field in fields]
    letters = re.findall("&(.)", " ".join(["&Analyze", *captions]).lower())
    assert len(set(letters)) == len(letters)
