"""The option encoding in every interface."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import xlrasch
from xlrasch import RaschError
from xlrasch.hosts.cli import main
from xlrasch.hosts.dialog.form import Form
from xlrasch.pipeline import load_responses


def write_scores(directory, label, encoding):
    path = directory / "scores.csv"
    path.write_text(f"Name,Q1,Q2\n{label},1,0\nB,0,1\n", encoding=encoding)
    return path


def test_windows_1252_is_detected(shared):
    assert list(xlrasch.score(shared / "faults" / "windows_1252.csv"))[:3] == ["Sueño", "Ánimo", "Energía"]


@pytest.mark.parametrize(
    ("label", "encoding"), [("Šarūnė", "cp1257"), ("สมชาย", "cp874"), ("陳大文", "Big5")]
)
def test_encoding_applies_in_every_interface(tmp_path, label, encoding):
    path = write_scores(tmp_path, label, encoding)
    assert xlrasch.score(path, encoding=encoding).index[0] == label
    arguments = ["analyze", str(path), "--table", "scored", "--encoding", encoding]
    assert label in CliRunner().invoke(main, arguments).stdout
    form = Form(file=path)
    job = form.create_job(form.get_initial_values() | {"more": f"encoding={encoding}"})
    assert load_responses(job.read_responses, job.settings).subjects[0] == label


@pytest.mark.parametrize(
    ("encoding", "message"),
    [*((name, "not a known encoding") for name in ("ansi9", "base64", "idna", "a\0")), ("utf8", "Line 2 of")],
)
def test_invalid_encoding_raises_error(tmp_path, encoding, message):
    with pytest.raises(RaschError, match=message):
        xlrasch.score(write_scores(tmp_path, "Zoë", "cp1252"), encoding=encoding)


def test_encoding_without_text_file_raises_error(tmp_path):
    pd.DataFrame(np.eye(3)).to_excel(tmp_path / "a.xlsx")
    for data in (tmp_path / "a.xlsx", np.eye(3)):
        with pytest.raises(RaschError, match="Omit encoding"):
            xlrasch.fit(data, encoding="cp1250")
        with pytest.raises(RaschError, match="Omit encoding"):
            xlrasch.measure(data, {1: 0}, encoding="cp1250")
    with pytest.raises(RaschError, match="Omit encoding"):
        xlrasch.call("RASCH_ITEM", np.eye(3).tolist(), False, None, None, "encoding=cp1250")
