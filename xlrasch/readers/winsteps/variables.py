"""The control variables of a control file that is read as data: supported, ignored or rejected."""

import re

from xlrasch.core.errors import RaschError, truncate_text
from xlrasch.core.limits import MAX_ANCHOR_BYTES, MAX_ANCHORS, check_limit
from xlrasch.readers.winsteps.control_file import (
    Assignment,
    ControlFile,
    Record,
    parse_list_file,
    parse_statements,
)
from xlrasch.readers.winsteps.input_files import InputFiles

_FILE_LISTS = ("IAFILE", "SAFILE", "IDFILE", "PDFILE", "ILFILE")  # NAME=* or NAME=file
_CODE_LISTS = ("ISGROUPS", "IREFER", "RESCORE")  # NAME=codes, NAME=* or NAME=*file
_ENTRY_LISTS = ("IDELETE", "PDELETE")
_CODE_STRINGS = ("CODES", "NEWSCORE", "KEYSCR")  # spaces are significant, as in KEYn= and IVALUEx=
_SCALARS = (
    *("DATA", "NI", "ITEM1", "NAME1", "NAMLEN", "XWIDE", "INUMB", "MISSCORE", "DIF"),
    *("UIMEAN", "UPMEAN", "USCALE", "UASCALE", "UANCHOR", "SAITEM"),
)
# Output and convergence criteria.
_IGNORED = """
    AGREEFILE AGREEGROUP ANCESTIM ASCII ASYMPTOTE BATCH BOXSHOW BYITEM CATREF CFILE CHART CHISQUARE CLFILE
    CMATRIX CMLE CONVERGE CSV CURVES DATESHOW DISCRIMINATION DISFILE DISOPTION DISTRT DPF EFILE EQFILE ESTMULT
    ETYPE FITHIGH FITI FITLOW FITP FORMFEED FRANGE GRFILE GUFILE HEADER HIADJ HLINES ICORFILE IFILE IMAP
    IOFILE IPMATRIX ISFILE ISORT ISUBTOTAL ITEM ITLEN LCONV LINELENGTH LINLEN LOCAL LOGFILE LOWADJ MATRIX
    MAXPAGE MHSLICE MJMLE MNSQ MPROX MRANGE MUCON NAMLMP NORMAL OSORT OUTFIT PCORFILE PERSON PFILE PMAP POFILE
    PRCOMP PSORT PSUBTOTAL PTBISERIAL PVALUE QUOTED RCONV RFILE RMSR SCOREFILE SFILE SICOMPLETE SIEXTREME
    SIFILE SIMEASURE SINUMBER SIRESAMPLE SISEED STEPT3 SUBSETS SVDFILE T1I# T1P# TABLES TCCFILE TFILE TITLE
    TOTALSCORE TRPOFILE UCOUNT UDECIMALS W300 WHEXACT XFILE
"""
_IGNORED_NAMES = frozenset(_IGNORED.split())
# These change the estimates unless they have the matching value.
_NEUTRAL_VALUES = {
    **dict.fromkeys(("STBIAS", "PAIRED", "TARGET", "REALSE"), "NO?|0"),
    **dict.fromkeys(("CUTLO", "CUTHI", "KEYFROM"), r"0*\.?0*"),
    **dict.fromkeys(("ISELECT", "PSELECT"), r"\*"),
    **dict.fromkeys(
        ("PAFILE", "PWEIGHT", "IWEIGHT", "DELIMITER", "FORMAT", "MFORMS", "EDFILE", "SPFILE"), ""
    ),
    "STKEEP": "Y(ES)?|1",
    "MODELS": "[R ]*",
    "EXTRSCORE": r"0?\.30*",
}
_KNOWN_NAMES = {
    **{name: name for name in (*_FILE_LISTS, *_CODE_LISTS, *_ENTRY_LISTS, *_CODE_STRINGS, *_SCALARS)},
    **{name: name for name in (*_IGNORED_NAMES, *_NEUTRAL_VALUES)},
    **dict.fromkeys(("GROUPS", "IGROUPS"), "ISGROUPS"),
    **dict.fromkeys(("MISSING-SCORED", "MISSING-VALUES-SCORED"), "MISSCORE"),
    "ILABELS": "ILFILE",
    "KEY": "KEY1",
    "KEYSCORE": "KEYSCR",
    "NAMELENGTH": "NAMLEN",
    "UMEAN": "UIMEAN",
}
_MIN_ABBREVIATION_LENGTH = 3
_FAMILY_PATTERN = re.compile(r"KEY[1-9][0-9]?|IVALUE.|@.+")
_SIZE_REMEDY = "Remove the lines that the analysis does not need."


def read_variables(lines: list[str], files: InputFiles, unused_names: tuple[str, ...]) -> ControlFile:
    """Parse the instructions, with the lists in other files. `unused_names` are not read."""
    _check_list_size("The control instructions have", lines)
    control, list_name = ControlFile(), ""
    for statement in parse_statements(lines, _is_list_variable, _is_text_list_variable):
        if isinstance(statement, Record):
            if not statement.is_in_list:
                raise RaschError(
                    f'"{truncate_text(statement.text)}" in {statement.location} is not an instruction.',
                    "Put ; before a comment, and &END before the item labels and the data.",
                )
            if list_name not in unused_names:
                _add_records(control, list_name, [statement])
            continue
        name = _resolve_name(statement.name)
        if statement.value.strip() == "*" and _is_list_variable(name):
            list_name = name
        if name in unused_names:
            control.variables[name] = ""  # records that it was given
        elif name not in _IGNORED_NAMES and statement.value.strip():
            _set_variable(control, name, statement, files)
    return control


def _resolve_name(given_name: str) -> str:
    """Return the canonical name, or "" if it is unknown. Winsteps accepts unambiguous abbreviations."""
    name = given_name.upper()
    if name in _KNOWN_NAMES or _FAMILY_PATTERN.fullmatch(name):
        return _KNOWN_NAMES.get(name, name)
    matches = {canonical for alias, canonical in _KNOWN_NAMES.items() if alias.startswith(name)}
    return matches.pop() if len(matches) == 1 and len(name) >= _MIN_ABBREVIATION_LENGTH else ""


def _is_list_variable(name: str) -> bool:
    return _resolve_name(name) in _CODE_LISTS or _resolve_name(name).endswith("FILE")


def _is_text_list_variable(name: str) -> bool:
    return _resolve_name(name) in ("ILFILE", "CLFILE", "CFILE", "TFILE")


def _check_list_size(message_prefix: str, lines: list[str]) -> None:
    check_limit(message_prefix, len(lines), MAX_ANCHORS, "lines", _SIZE_REMEDY)
    check_limit(message_prefix, sum(map(len, lines)), MAX_ANCHOR_BYTES, "characters", _SIZE_REMEDY)


def _add_records(control: ControlFile, name: str, records: list[Record]) -> None:
    control.lists[name] += (record for record in records if record.fields)
    check_limit(f"{name}= has", len(control.lists[name]), MAX_ANCHORS, "lines", _SIZE_REMEDY)


def _set_variable(control: ControlFile, name: str, statement: Assignment, files: InputFiles) -> None:
    value, description = statement.value.strip(), f"{statement.text} in {statement.location}"
    if not name:
        raise RaschError(
            f"{description} is not a supported control variable.",
            "Correct its spelling or, if it does not affect the measures, put ; before it.",
        )
    if name not in _CODE_STRINGS and (value.endswith("+") or statement.trailing_text.startswith("+")):
        value += statement.trailing_text  # file names and fields are joined by +, with or without spaces
    if name in _NEUTRAL_VALUES:
        if not re.fullmatch(_NEUTRAL_VALUES[name], value.upper()):
            raise RaschError(
                f"{description} would change the results and is not supported.",
                "Put ; before it to analyse the data without it.",
            )
        return
    if name in _ENTRY_LISTS:
        entries = re.findall(r"[^\s,]+", re.sub(r"\s*-\s*", "-", f"{value} {statement.trailing_text}"))
        _add_records(control, name, [Record(statement.location, entry, "") for entry in entries])
        return
    is_code_list_file = name in _CODE_LISTS and re.match(r"\*[^*].*\.\w+$", value) is not None
    if (name in _FILE_LISTS and value != "*") or is_code_list_file:
        for file in files.read_named_files(name, value.removeprefix("*")):
            _check_list_size(f'"{file.name}" has', file.lines)
            _add_records(control, name, parse_list_file(file.name, file.lines))
        value = "*"
    elif name in (*_CODE_STRINGS, *_CODE_LISTS) or name.startswith(("KEY", "IVALUE")):
        # Winsteps takes text after a value as a comment, but here it is more likely a lost code.
        if re.fullmatch(r"\S{1,2}([\s,]+\S{1,2})*", statement.trailing_text):
            raise RaschError(
                f"{description} has text after the value.",
                "Write the codes without spaces or in quotation marks, and put ; before a comment.",
            )
        value = value if value == "*" else statement.value
    if control.variables.setdefault(name, value) != value:
        raise RaschError(f"{description} contradicts an earlier {name}=.", "Keep one.")


def get_integer(
    control: ControlFile, name: str, minimum: int, maximum: int, default: int | None = None
) -> int:
    if name not in control.variables:
        if default is None:
            raise RaschError(
                f"The control file has no {name}=.",
                "It needs NI=, the number of items, and ITEM1=, the column of the first response.",
            )
        return default
    value = control.variables[name]
    if not re.fullmatch(r"[+-]?[0-9]{1,9}", value) or not minimum <= int(value) <= maximum:
        raise RaschError(
            f"{name}={truncate_text(value)} is invalid.",
            f"It must be a whole number from {minimum:,} to {maximum:,}.",
        )
    return int(value)
