"""Winsteps control files as data. Expected values are Winsteps' output, or follow its manual's rules."""

import random
import shutil
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import xlrasch
from tests.support.synthetic_data import simulate_score_frame
from xlrasch import RaschError
from xlrasch.hosts.cli import main
from xlrasch.hosts.dialog.form import Form
from xlrasch.pipeline import load_and_fit

NAN = np.nan
RATINGS = simulate_score_frame("rating_scale", 120, 4, max_score=2).astype(int).set_axis(list("ABCD"), axis=1)
RATING_RECORDS = [f"{'FM'[row % 2]}{row:03} " + "".join(map(str, x)) for row, x in enumerate(RATINGS.values)]


@pytest.fixture
def write_control(tmp_path):
    def write_file(instructions="CODES=012", records=RATING_RECORDS, encoding="utf-8"):
        lines = ["&INST", "NI=4", "ITEM1=6", instructions, "&END", *"ABCD", "END NAMES", *records, ""]
        path = tmp_path / "run.con"
        path.write_text("\n".join(lines), encoding=encoding, newline="\r\n")
        return path

    return write_file


@pytest.fixture
def reference_directory(shared):
    return shared / "reference" / "winsteps-control"


@pytest.mark.parametrize(
    "name", ["liking_for_science/example0.txt", "anchored/control.ctr", "anchored_idfile/control.ctr"]
)
def test_items_match_winsteps_output(reference_directory, name):
    path = reference_directory / name
    expected, items = pd.read_csv(path.with_name("expected_items.csv")), xlrasch.fit(path).items
    assert items.index.tolist() == expected.label.tolist()
    for column in ("measure", "se", "infit"):
        np.testing.assert_allclose(items[column], expected[column], atol=0.02)


def test_anchors_are_on_user_scale(reference_directory):
    items = xlrasch.fit(reference_directory / "knox_anchored/exam2.txt").items
    np.testing.assert_allclose(items.measure.iloc[[1, 3, 5, 7]], [400, 450, 550, 600])


def test_keyed_file_with_short_record_is_scored(reference_directory, tmp_path):
    path = shutil.copytree(reference_directory / "keyed_mini", tmp_path / "copy") / "cfile_mini.CON"
    with pytest.raises(RaschError, match="Name the data file in DATA="):
        xlrasch.score(path)
    (copy := tmp_path / "run.txt").write_text("DATA=copy\\MINI_DATA.PRN\n" + path.read_text())
    expected = [[1, 1, 1, 1, 1], [1, NAN, 1, 1, 1], [1, 1, 1, 1, NAN], [1, 1, NAN, NAN, NAN]]
    np.testing.assert_array_equal(xlrasch.score(copy), expected)


@pytest.mark.parametrize(
    ("instructions", "responses", "expected"),
    [
        ("", "0129|10", [[0, 1, NAN, NAN], [1, 0, NAN, NAN]]),
        ("CODES=01X\nMISSING-SCORED=0", "01X9|1 11", [[0, 1, NAN, 0], [1, 0, 1, 1]]),
        ("CODES=024", "0242|4200", [[0, 2, 4, 2], [4, 2, 0, 0]]),
        ('XWIDE=2 CODES="0 1 10"', " 0 110 x|1 0 0 10", [[0, 1, 10, NAN], [1, 0, 0, 10]]),
        ("CODES=ABC\nKEY1=AB+\n+CA", "ABAa|B CA", [[1, 1, 0, NAN], [0, NAN, 1, 1]]),
        ("CODES=ABC\nKEY1=ABCA\nMISSCORE=0", "ABAx|B CA", [[1, 1, 0, 0], [0, 0, 1, 1]]),
        ('CODES="ABC "\nKEY1=ABCA', "ABAx|B CA", [[1, 1, 0, NAN], [0, 0, 1, 1]]),
        ("CODES=ABC\nKEY1=ABCA\nKEY2=B**C", "ABAC|BACA", [[1, 1, 0, 2], [2, 0, 1, 1]]),
        ("CODES=ABC\nKEY1=ABCA\nKEY2=B**C\nKEYSCR=11", "ABAC|BACA", [[1, 1, 0, 1], [1, 0, 1, 1]]),
        ("CODES=AB012\nKEY1=AB**\nRESCORE=1100", "AA21|BB02", [[1, 0, 2, 1], [0, 1, 0, 2]]),
        ("CODES=123\nNEWSCORE=10*", "1231|2112", [[1, 0, NAN, 1], [0, 1, 1, 0]]),
        ("CODES=123\nNEWSCORE=321\nRESCORE=*\n2-3 1\n*", "1131|2313", [[1, 3, 1, 1], [2, 1, 3, 3]]),
        ("CODES=123\nIREFER=aB**\nIVALUEA=112\nIVALUEb=321", "2131|3313", [[1, 3, 3, 1], [2, 1, 1, 3]]),
        ("CODES=123\nISGROUPS=1122\nIVALUE2=112", "2132|3313", [[2, 1, 2, 1], [3, 3, 1, 2]]),
        ("IDELETE=1, 3 - 4\nPDFILE=*\n2 ; absent\n*", "0100|1111|1011", [[1], [0]]),
    ],
)
def test_scoring_follows_manual(write_control, instructions, responses, expected):
    path = write_control(instructions, [f"Same {each}" for each in responses.split("|")])
    np.testing.assert_array_equal(xlrasch.score(path), expected)


@pytest.mark.parametrize(
    ("instructions", "options", "equivalent_options"),
    [
        ("", {}, {"model": "rating_scale"}),
        ("GROUPS=0", {}, {"model": "partial_credit"}),
        ("ISGROUPS=0", {"model": "rating_scale"}, {"model": "rating_scale"}),
        ("ISGROUPS=aA00", {}, {"threshold_groups": "A+B"}),
        ("ISGROUPS=1122\nIDELETE=4", {}, {"threshold_groups": "A+B", "drop_items": "D"}),
        ("UMEAN=50\nUSCALE=10", {"unit": 1}, {"origin": 50}),
        ("IDELETE=1", {"drop_items": "B"}, {"drop_items": "B"}),
        ("IAFILE=absent.txt", {"anchors": {"A": 1}}, {"anchors": {"A": 1}}),
        (
            "UIMEAN=50 USCALE=10\nIAFILE=*\n2 60\n*\nSAFILE=*\n0 0\n1 -8\n2 8\n*",
            {},
            {"anchors": {"B": [60, -8, 8]}, "origin": 50, "unit": 10, "model": "rating_scale"},
        ),
        (
            "ISGROUPS=1122\nIAFILE=*\n1 1\n*\nSAFILE=*\n2 1 -1\n2 2 1\n*",
            {},
            {"anchors": {"A": [1, -1, 1]}, "threshold_groups": "A+B, C+D"},
        ),
    ],
)
def test_implied_options_equal_explicit_options(write_control, instructions, options, equivalent_options):
    result = xlrasch.fit(write_control(f"CODES=012\n{instructions}"), **options)
    expected = xlrasch.fit(RATINGS, **equivalent_options)
    np.testing.assert_allclose(result.items.measure, expected.items.measure, atol=1e-6)
    np.testing.assert_allclose(result.thresholds, expected.thresholds, atol=1e-6)


@pytest.mark.parametrize("instructions", ["@SEX = 1E1\nDIF = @sex", "DIF=$S1W1", "DIF=$C1W1"])
def test_dif_field_defines_groups(write_control, instructions):
    table = xlrasch.fit(write_control(f"CODES=012\n{instructions}")).table("dif")
    expected = xlrasch.dif(xlrasch.fit(RATINGS), ["F", "M"] * 60)
    pd.testing.assert_frame_equal(table.drop(columns="factor"), expected.drop(columns="factor"))


def test_key_allows_distractor_analysis_and_correction(write_control):
    path = write_control("CODES=012\nKEY1=2222")
    assert len(xlrasch.distractors(xlrasch.fit(path))) == 12
    np.testing.assert_array_equal(xlrasch.score(path, key="B:0"), RATINGS == [2, 0, 2, 2])


def test_measure_uses_anchors_of_control_file(write_control):
    path = write_control("IAFILE=*\n1-4 0.5\n*", ["Anne 1100"])
    assert xlrasch.measure(path, None).measure.tolist() == pytest.approx([0.5])
    assert xlrasch.measure(path, dict.fromkeys("ABCD", 2)).measure.tolist() == pytest.approx([2])


@pytest.mark.parametrize(
    ("label", "encoding"), [("Zoë  ", "utf-8"), ("Zoë ", "utf-8"), ("Zoë  ", "utf-16"), ("Zoë  ", "cp1252")]
)
def test_columns_are_aligned_by_characters_or_bytes(write_control, label, encoding):
    scores = xlrasch.score(write_control("", [f"{label}1011", "Anne 0110"], encoding), encoding=encoding)
    assert (scores.index[0], scores.values.tolist()) == ("Zoë", [[1, 0, 1, 1], [0, 1, 1, 0]])


def test_data_files_are_joined(write_control, tmp_path):
    (tmp_path / "a.dat").write_text("; comment\nAnne 1011\n\n")
    (tmp_path / "b.dat").write_text("Bert 0110\n\x1a")
    path = write_control("DATA = a.dat + b.dat\nILABEL=*\nx=1\nY\ny\n*", [])
    scores = xlrasch.score(path)
    assert (list(scores.index), list(scores)) == (["Anne", "Bert"], ["x=1", "Y (2)", "y (3)", "I0004"])


def test_codes_outside_codes_are_reported(write_control):
    notes = xlrasch.fit(write_control("CODES=01")).notes
    assert any(f'{(RATINGS == 2).values.sum()} responses ("2")' in note for note in notes)


@pytest.mark.parametrize(
    ("instructions", "message"),
    [
        *((text, f"{text} in line 4 would change") for text in ("PWEIGHT=1W1", "STBIAS=Y", "PAFILE=a.txt")),
        ("PSELECT=M", "PSELECT=M"),
        ("UPMEAN=0", "UPMEAN="),
        ("KEYFORM=1", "KEYFORM=1 in line 4 is not a supported"),
        ("SAFILE=*\n1 0\n*", "without IAFILE="),
        ("CODES=0 1 2", "text after the value"),
        ("KEY1=010", "KEY1= has 3 answers, but NI=4"),
        ("KEY1=ABCD", "is in CODES="),
        ("NEWSCORE=012", "NEWSCORE= has 3 values"),
        ("IDFILE=*\n1 3\n*", 'IDFILE= has "1 3" in line 5'),
        ("IDELETE=+2", "without a sign"),
        ("NI=5", "contradicts"),
        ("XWIDE=0", "XWIDE=0 is invalid"),
        ("DATA=run.con", "both DATA= and data"),
    ],
)
def test_unsupported_instruction_raises_error(write_control, instructions, message):
    with pytest.raises(RaschError, match=message):
        xlrasch.fit(write_control(instructions))


@pytest.mark.parametrize("variable", ["DATA", "IAFILE", "ILFILE", "IDFILE"])
@pytest.mark.parametrize("name", ["../private.txt", "{directory}/private.txt", "link.txt", "..\\absent.txt"])
def test_file_outside_directory_is_not_read(tmp_path, variable, name):
    (tmp_path / "private.txt").write_text("confidential 1011\n")
    (directory := tmp_path / "run").mkdir()
    (directory / "link.txt").symlink_to(tmp_path / "private.txt")
    (directory / "run.txt").write_text(
        f'NI=4\nITEM1=14\n{variable}="{name.format(directory=tmp_path)}"\n&END\n'
    )
    with pytest.raises(RaschError, match="outside the control file's directory") as error:
        xlrasch.fit(directory / "run.txt")
    assert "confidential" not in str(error.value)


def test_named_file_is_never_overwritten(write_control, tmp_path):
    (data_path := tmp_path / "data.xlsx").write_text(text := "\n".join(RATING_RECORDS))
    path = write_control("CODES=012\nDATA=data.xlsx", [])
    result = CliRunner().invoke(main, ["analyze", str(path), "-o", str(data_path), "--overwrite"])
    assert "would replace your data" in result.output
    form = Form(file=path)
    form.create_job(values := form.get_initial_values() | {"output": str(data_path)})
    with pytest.raises(RaschError, match="would replace your data"):
        form.deliver_report(b"report", values, overwrite=True)
    assert data_path.read_text() == text


def test_dialog_applies_implied_options_and_corrections(write_control):
    form = Form(file=write_control("CODES=012\nISGROUPS=0\nIDELETE=1"))
    form.corrections.assign_role(["B"], "left out")
    job = form.create_job(form.get_initial_values())
    calibration = load_and_fit(job.read_responses, job.settings)
    assert (calibration.specification.name, calibration.responses.items) == ("partial_credit", ["C", "D"])


@pytest.mark.parametrize(
    ("constant", "limit"),
    [
        ("input_files.MAX_FILE_BYTES", 2000),
        ("input_files.MAX_LINES", 200),
        ("data_records.MAX_SHEET_CELLS", 900),
    ],
)
def test_limits_apply_to_sum_of_files(write_control, tmp_path, monkeypatch, constant, limit):
    monkeypatch.setattr(f"xlrasch.readers.winsteps.{constant}", limit)
    (tmp_path / "a.dat").write_text("\n".join(RATING_RECORDS))
    xlrasch.score(write_control("DATA=a.dat", []))
    with pytest.raises(RaschError, match="the limit is"):
        xlrasch.score(write_control("DATA=a.dat+a.dat", []))


def test_mutated_file_gives_result_or_rasch_error(write_control):
    instructions = [
        *("CODES=012", "KEY1=0120", "KEY2=1***", "KEYSCR=12", "NEWSCORE=210", "RESCORE=0110", "MISSCORE=0"),
        *(
            "IREFER=AABB\nIVALUEA=011",
            "ISGROUPS=*\n1-2 A\n3-4 0\n*",
            "IAFILE=*\n1 .5\n*",
            "XWIDE=2",
            "NAMLEN=3",
        ),
        *(
            "SAFILE=*\n1 -1\n2 1\n*",
            "IDELETE=2",
            "PDELETE=1-3",
            "@A=$S1W1\nDIF=@A+2E2",
            "USCALE=9",
            "ILFILE=a",
        ),
    ]
    tokens = ["", *"*=;\"'+-,@$ \n\t\0019Aé²", "99999999999", "&END\n", "../", "1e999"]
    rng = random.Random(1)
    for _ in range(400):
        path = write_control("\n".join(rng.sample(instructions, 3)), RATING_RECORDS[:20])
        text = path.read_text(encoding="utf-8")
        for _ in range(rng.randrange(4)):
            index = rng.randrange(120)
            text = text[:index] + rng.choice(tokens) + text[index + rng.randrange(3) :]
        path.write_text(text, encoding="utf-8")
        with suppress(RaschError):
            xlrasch.fit(path, encoding="utf-8")
