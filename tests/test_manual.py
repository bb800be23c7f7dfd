"""Runs the manual's commands, formulas and Python blocks, and resolves its links.

Formulas are evaluated on the function reference's example workbook. A `text` block is the output of the block
before it, with `...` for any text.
"""

import ast
import contextlib
import inspect
import io
import re
import shlex
import shutil
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import click
import openpyxl
import pytest
from click.testing import CliRunner

import xlrasch
from installer.build_reference import REFERENCE_PATH, format_result_preview
from installer.reference_examples import build_example_sheet
from workbook_templates.kit.course import Course
from workbook_templates.kit.sheet import Book
from xlrasch.analyses.registry import TABLES
from xlrasch.core.options.settings import OPTIONS, Settings, split_options
from xlrasch.hosts.cli import main
from xlrasch.worksheet import FUNCTION_CATALOG

ROOT = Path(__file__).parents[1]
PAGE_PATHS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND_PATTERN = re.compile(r"(?:xlrasch|python -m xlrasch|python run\.py(?! test))(?: |$)(.*)")
FUNCTIONS = {function.name: function for function in FUNCTION_CATALOG}
DESKTOP_COMMANDS = ("addin", "dialog")

parametrize_pages = pytest.mark.parametrize("page", PAGE_PATHS, ids=lambda page: page.name)
get_example_sheet = cache(build_example_sheet)


def find_code_blocks(page):
    return CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8"))


def read_prose(page):
    return CODE_BLOCK_PATTERN.sub("", page.read_text(encoding="utf-8"))


def find_code_spans(page):
    """Return the inline code spans of `page`."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", read_prose(page))]


def parse_command(tokens):
    """Validate a command line with click, without running it."""
    command = main
    while isinstance(command, click.Group) and tokens and tokens[0] in command.commands:
        command, tokens = command.commands[tokens[0]], tokens[1:]
    if tokens:  # a bare name only mentions the command
        assert not isinstance(command, click.Group) or tokens[0].startswith("-"), f"no command {tokens[0]}"
        with contextlib.suppress(click.exceptions.Exit), contextlib.redirect_stdout(io.StringIO()):
            command.make_context("xlrasch", list(tokens))


def run_command(arguments):
    arguments, _, target = arguments.partition(" #")[0].partition(" > ")
    tokens = shlex.split(arguments)
    parse_command(tokens)
    if len(tokens) < 2 or tokens[0] in DESKTOP_COMMANDS:
        return ""
    result = CliRunner().invoke(main, tokens)
    assert result.exit_code == 0, f"xlrasch {arguments}\n{result.output}"
    if target:
        Path(target.strip()).write_bytes(result.stdout_bytes)
    return result.stdout


def run_line(line):
    """Return the output of a command or formula. Other modules and test paths need only exist."""
    if command := COMMAND_PATTERN.fullmatch(line):
        return run_command(command[1])
    if re.fullmatch(r"=(RASCH|UCON|PROX)\w*\(.*\)", line):
        formula = re.sub(r'("[^"]*")|\s', r"\1", line[1:])
        return "\n".join(format_result_preview(get_example_sheet().evaluate(formula)))
    if module := re.search(r"\bpython -m ([\w.]+)", line):
        assert find_spec(module[1]), line
    if line.startswith("pytest "):
        assert all((ROOT / token).exists() for token in line.split() if token.startswith("tests")), line
    return ""


def run_python(code, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, namespace)
    return output.getvalue()


def collapse_whitespace(text):
    return " ".join(text.split())


def assert_output_matches(expected, output):
    pattern = ".*".join(re.escape(collapse_whitespace(part)) for part in expected.split("..."))
    assert re.fullmatch(pattern, collapse_whitespace(output)), f"Expected\n{expected}\nbut got\n{output}"


@pytest.fixture(scope="module")
def run_page(tmp_path_factory):
    @cache
    def run_page(page):
        """Run `page` in a temporary directory. Return the directory and each block's output."""
        directory, namespace, output = tmp_path_factory.mktemp(page.stem), {}, []
        shutil.copytree(ROOT / "xlrasch/examples", directory / "xlrasch/examples")
        with contextlib.chdir(directory):
            for language, code in find_code_blocks(page):
                if language == "text":
                    assert_output_matches(code, output[-1])
                elif language == "python":
                    output.append(run_python(code, namespace))
                else:
                    output.append("".join(map(run_line, code.splitlines())))
            for span in find_code_spans(page):
                run_line(span)
        return directory, output

    return run_page


# The reference's formulas are run by its builder, and tests/installer/test_reference.py compares the page.
@pytest.mark.parametrize(
    "page", [page for page in PAGE_PATHS if page != REFERENCE_PATH], ids=lambda page: page.name
)
def test_examples_print_documented_output(run_page, page):
    run_page(page)


@parametrize_pages
def test_documented_arguments_match_catalog(page):
    for span in find_code_spans(page):
        if mention := re.fullmatch(r"=?((?:RASCH|UCON|PROX)[A-Z0-9_]*)(?:\((.*)\))?", span):
            arguments = FUNCTIONS[mention[1]].arguments
            if mention[2] and not span.startswith("="):
                documented_names = re.findall(r"(\w+)(?:=[^\]]*)?", mention[2])
                assert documented_names == [
                    argument.name for argument in arguments[: len(documented_names)]
                ], span
                assert all(argument.optional for argument in arguments[len(documented_names) :]), span


@parametrize_pages
def test_documented_python_calls_match_signatures(page):
    for span in find_code_spans(page):
        if re.fullmatch(r"xlrasch\.(?!xlam|cmd|hosts)\w+(\(.*)?", span):
            for node in ast.walk(ast.parse(span)):
                if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                    assert node.attr in xlrasch.__all__, span
                if isinstance(node, ast.Call):
                    keywords = {keyword.arg: None for keyword in node.keywords}
                    inspect.signature(getattr(xlrasch, node.func.attr)).bind(*node.args, **keywords)


@cache
def get_known_flags():
    """Return the flags of every xlrasch command, and of the studies and benchmarks."""
    commands = [*main.commands.values(), *main.commands["addin"].commands.values()]
    scripts = "".join(
        path.read_text(encoding="utf-8")
        for name in ("studies", "benchmarks")
        for path in ROOT.glob(f"{name}/*.py")
    )
    command_flags = {flag for command in commands for parameter in command.params for flag in parameter.opts}
    return {"--help", "--version", *command_flags, *re.findall(r'"(--[\w-]+)"', scripts)}


@parametrize_pages
def test_options_flags_and_tables_exist(page):
    for span in find_code_spans(page):
        if re.match(r"[a-z_]+=[^ ]", span) and not re.match(r"(sep|sheet|overwrite)=", span):
            Settings().with_options(dict(split_options(span)))
        if span.startswith("--"):
            assert set(re.findall(r"--[\w-]+", span)) <= get_known_flags(), span
        assert set(re.findall(r"--table (\w+)", span)) <= set(TABLES), span


def get_heading_anchors(page):
    headings = re.findall(r"^#+ (.*)$", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def iter_relative_links(page):
    """Yield the target path and anchor of each relative link."""
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


@parametrize_pages
def test_links_resolve(page):
    for target, anchor in iter_relative_links(page):
        assert target.exists(), target
        assert not anchor or anchor in get_heading_anchors(target), f"{target.name}#{anchor}"


def test_readme_links_to_every_page():
    assert {page.resolve() for page in PAGE_PATHS[1:]} <= {
        target for target, _ in iter_relative_links(PAGE_PATHS[0])
    }


def test_python_page_lists_every_function():
    documented_names = " ".join(find_code_spans(ROOT / "docs/python.md")).replace("xlrasch.", "").split()
    assert set(xlrasch.__all__) - set(documented_names) == {"Result", "__version__"}


def test_reference_lists_every_option():
    assert set(OPTIONS) <= set(find_code_spans(REFERENCE_PATH))


def test_sample_workbook_modules_add_their_sheets():
    example, exercise = (
        code for _, code in find_code_blocks(ROOT / "docs/building.md") if "def add_" in code
    )
    book, course = Book("book", ""), Course(Book("course", ""))
    run_python(f"{example}\nadd_example(book)", {"book": book})
    run_python(f"{exercise}\nadd_exercises(course)", {"course": course})
    assert [sheet.name for sheet in book.sheets] == ["Scores"]
    assert [sheet.title for sheet in course.book.sheets] == ["One difficulty (first steps)"]


def run_guide(run_page, guide, report):
    """Return each command's findings. Assert that `report` has the sheets that the guide lists."""
    page = ROOT / "docs" / guide
    directory, output = run_page(page)
    rows = re.search(r"\| Sheet \|.*\n.*\n((?:\|.*\n)+)", read_prose(page))[1].splitlines()
    expected_sheet_names = {
        name
        for row in rows
        for name in re.sub(r"\[|\]\(.*?\)", "", row).strip("| ").split(" | ")[1].split(", ")
    }
    with contextlib.closing(openpyxl.load_workbook(directory / report, read_only=True)) as book:
        assert expected_sheet_names <= set(book.sheetnames)
    assert "more: see" not in output[-1], "the last findings must not be truncated"
    return [collapse_whitespace(text.partition("\nFindings\n")[2]) for text in output]


def test_teacher_guide_detects_and_corrects_miskey(run_page):
    before, after = run_guide(run_page, "guide-teacher.md", "corrected.xlsx")
    assert "Q8 looks miskeyed: your strongest students chose C" in before
    assert "Q4 and Q6" in before
    assert "miskeyed" not in after


def test_questionnaire_guide_detects_and_corrects_reversed_items_and_dif(run_page):
    before, after = run_guide(run_page, "guide-questionnaire.md", "final.xlsx")
    assert all(token in before for token in ("Worried", "Tired", "reverse"))
    assert "Sociable" in before
    final_findings, _ = after.split("Report: final.xlsx")  # the output of xlrasch compare follows
    assert not any(token in final_findings for token in ("reverse", "Sociable", "PROBLEM", "CHECK"))


def test_linking_guide_detects_and_releases_drifted_anchor(run_page):
    _, findings = run_guide(run_page, "guide-linking.md", "linked.xlsx")
    assert re.findall(r"anchor (\w+) has drifted", findings) == ["A4"]
    assert "re-estimated" in findings


def test_every_public_function_has_signature():
    functions = [value for name in xlrasch.__all__ if inspect.isfunction(value := getattr(xlrasch, name))]
    assert "score" in {function.__name__ for function in functions}
    assert all(inspect.signature(function).parameters for function in functions)
