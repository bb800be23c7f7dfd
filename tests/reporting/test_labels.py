"""Labels stay text in every part of a report. The XML is read with the standard library's parser."""

import io
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings, strategies

import xlrasch
from tests.support import synthetic_data
from xlrasch.pipeline.options import resolve_options
from xlrasch.reporting.contents import plan_report
from xlrasch.reporting.workbook import render_workbook

ITEM_COUNT, SUBJECT_COUNT = 6, 120
REFERENCES = ["Form1!Q3", "=Items!$A$4", "'a b'!C1:C9", "[1]Book!A1", "#REF!A1", "x!A1 y"]
FORMULAS = ["=1+1", "{=A1}", "+A1", "-A1", "@SUM(A1)", "https://example.org", "internal:Items!A1", "&L&P"]
MARKUP = ["<r>x</r>", "<r><t>&</t></r>", "_x0041_", "_x0041_x0042_", "]]>", '"&amp;<']
NON_XML = ["a\x00b", "a\x01b", "a\x1bb", "a\ud800b", "a\ufffeb", "a\uffffb"]
LABELS = strategies.lists(
    strategies.sampled_from([*REFERENCES, *FORMULAS, *MARKUP, *NON_XML])
    | strategies.text(strategies.characters(exclude_categories=()), min_size=1, max_size=8),
    min_size=1,
    max_size=3,
).map("".join)
LABELED_SHEETS = {
    *("Summary", "Items", "Subjects", "Distractors", "Item fit", "Dimensionality", "Link", "Bank", "DIF"),
    *("Tests", "Unexpected answers", "Interaction model", "Mixtures", "Class membership", "Decisions"),
    *("Expectation", "Without extremes"),
}
LABELED_SECTIONS = {
    *("Wright map", "Fit map", "Item curves", "Link plot", "DIF plot", "Cross-plot"),
    *("Item-total regressions", "Mixture charts"),
}


def fit_with_labels(items, subjects, groups):
    """Return a fit that fills every section. The third item has DIF, so that the plots name it."""
    data = synthetic_data.simulate_score_frame("dichotomous", SUBJECT_COUNT, ITEM_COUNT)
    rng = np.random.default_rng(0)
    data.iloc[:, 2] = 1.0 * (rng.random(SUBJECT_COUNT) < np.tile([0.15, 0.85], SUBJECT_COUNT // 2))
    data = data.map(lambda score: "A" if score else "BC"[rng.integers(2)])
    data.columns = np.array(items, dtype=object)
    data.index = np.array([*subjects, *data.index[len(subjects) :]], dtype=object)
    return xlrasch.fit(
        data.assign(region=[groups[index // 7 % 2] for index in range(SUBJECT_COUNT)]),
        key=["A"] * ITEM_COUNT,
        groups=list(groups) * (SUBJECT_COUNT // 2),
        anchors=[["item", "measure"], [items[0], 0], [items[1], 0.2], [items[3], -0.3]],
        covariates="region",
        sections="diagnostics,mixture,interaction",
        classes=2,
        cut=0,
    )


def parse_report(result):
    """Return the root element of every part by name. Raises ParseError for malformed XML."""
    report = plan_report(result.calibration, resolve_options(result.settings).analysis, True)
    with zipfile.ZipFile(io.BytesIO(render_workbook(report))) as package:
        return {name: ElementTree.fromstring(package.read(name)) for name in package.namelist()}


def decode_text(element):
    """Undo the _xHHHH_ escapes of ECMA-376 (ST_Xstring)."""
    return re.sub(r"_x([0-9A-Fa-f]{4})_", lambda match: chr(int(match[1], 16)), element.text or "")


def find_elements(parts, prefix, path):
    return [
        element for name, root in parts.items() if name.startswith(prefix) for element in root.iterfind(path)
    ]


def get_cell_texts(parts):
    strings = parts["xl/sharedStrings.xml"]
    return {"".join(map(decode_text, string.iterfind(".//{*}t"))) for string in strings}


def get_chart_texts(parts, path):
    """Return the visible texts, asserting that they do not depend on whether escapes are decoded."""
    elements = find_elements(parts, "xl/charts/", path)
    assert [decode_text(element) for element in elements] == [element.text for element in elements]
    return {element.text.replace("\N{ZERO WIDTH NON-JOINER}", "").strip() for element in elements}


def get_point_labels(parts):
    return get_chart_texts(parts, ".//{*}dLbl//{*}t")


def assert_no_label_is_a_formula(parts):
    sheet_names = {sheet.get("name") for sheet in parts["xl/workbook.xml"].iterfind(".//{*}sheet")}
    assert sheet_names >= LABELED_SHEETS
    assert get_cell_texts(parts) >= LABELED_SECTIONS
    assert any(text.startswith("The thick line is the key") for text in get_cell_texts(parts))
    assert not find_elements(parts, "xl/worksheets/", ".//{*}f")
    for link in find_elements(parts, "xl/worksheets/", ".//{*}hyperlink"):
        sheet_name = link.get("display").removeprefix("Evidence: ")
        assert sheet_name in sheet_names
        assert link.get("location").replace("'", "") == f"{sheet_name}!A1"
    assert not find_elements(parts, "xl/worksheets/", ".//*[@TargetMode='External']")
    for rule in find_elements(parts, "xl/worksheets/", ".//{*}formula"):
        assert re.fullmatch(r"AND\(ISNUMBER\((\w+)\),\1>[\d.]+\)", rule.text)
    footers = find_elements(parts, "xl/worksheets/", ".//{*}headerFooter/*")
    assert {footer.text for footer in footers} == {"&L&A&RPage &P of &N"}
    assert not find_elements(parts, "xl/charts/", ".//{*}dLbl//{*}f")
    for formula in find_elements(parts, "xl/charts/", ".//{*}f"):
        reference = re.fullmatch(
            r"'?([\w -]+)'?!\$[A-Z]+\$3|'?([\w -]+)'?!\$[A-Z]+\$4(:[$\w]+)?", formula.text
        )
        assert reference and (reference[1] or reference[2]) in sheet_names, formula.text


def draw_labels(count):
    return strategies.lists(LABELS, min_size=count, max_size=count)


@settings(max_examples=8, phases=[Phase.explicit, Phase.generate])
@given(draw_labels(ITEM_COUNT), draw_labels(4), draw_labels(2))
@example(REFERENCES, FORMULAS, REFERENCES[:2])
@example(NON_XML, NON_XML, NON_XML[1:3])
@example(MARKUP, MARKUP, MARKUP[:2])
def test_arbitrary_labels_give_well_formed_xml_and_no_formula(items, subjects, groups):
    # The suffix makes labels unique and not blank, which the analysis requires.
    items, subjects, groups = (
        [f"{label}~{index}" for index, label in enumerate(labels)] for labels in (items, subjects, groups)
    )
    parts = parse_report(fit_with_labels(items, subjects, groups))
    assert_no_label_is_a_formula(parts)
    cell_texts = {text.strip() for text in get_cell_texts(parts)}
    for label in (*items, *subjects, *groups):
        if "_x" not in label or label.isprintable():  # both together have a separate test
            assert re.sub(r"[\ud800-\udfff]", "\ufffd", label).strip() in cell_texts


@pytest.mark.parametrize("labels", [REFERENCES, FORMULAS[:ITEM_COUNT], MARKUP])
def test_charts_show_labels_verbatim(labels):
    parts = parse_report(fit_with_labels(labels, [], labels[:2]))
    assert_no_label_is_a_formula(parts)
    titles = get_chart_texts(parts, ".//{*}title//{*}v")
    assert set(labels) <= get_cell_texts(parts) & titles
    # Point labels are truncated to 18 characters.
    assert {label if len(label) <= 18 else f"{label[:15]}..." for label in labels} <= get_point_labels(parts)
    assert any(title.startswith(f"Difficulty: {labels[0]}") for title in titles)


def test_charts_replace_non_xml_characters():
    parts = parse_report(fit_with_labels(NON_XML, [], ["A", "B"]))
    assert {"a␀b", "a␁b", "a␛b", "a\ufffdb"} <= get_point_labels(parts)


def test_escape_before_control_character_is_not_decoded():
    items = ["_x0041\x01", *synthetic_data.simulate_score_frame().columns[1:ITEM_COUNT]]
    assert "_x0041␁" in get_cell_texts(parse_report(fit_with_labels(items, [], ["A", "B"])))


def test_long_labels_are_truncated_to_cell_limit():
    labels = [f"{index}{text * 40_000}" for index, text in enumerate(["x", "😀", "&", "a!A1", "\x01", "y z"])]
    texts = get_cell_texts(parse_report(fit_with_labels(labels, labels, labels[:2])))
    assert max(len(text.encode("utf-16-le")) // 2 for text in texts) == 32_767
    assert labels[0][:32_767] in texts


def test_integer_label_keeps_all_digits():
    parts = parse_report(fit_with_labels(REFERENCES, [12345678901234567891], ["A", "B"]))
    assert "12345678901234567891" in get_cell_texts(parts)


@pytest.mark.parametrize("labels", [REFERENCES, MARKUP, ["a\x01b", "a\x1bb", "a\ufffeb", "d", "e", "f"]])
def test_labels_round_trip_through_bank_sheet(labels, tmp_path):
    data = synthetic_data.simulate_score_frame("dichotomous", 60, ITEM_COUNT).set_axis(labels, axis=1)
    xlrasch.report(xlrasch.fit(data), tmp_path / "report.xlsx")
    assert xlrasch.fit(data, anchors=tmp_path / "report.xlsx").calibration.sample.anchors.anchored_mask.all()
