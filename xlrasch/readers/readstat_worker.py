"""A script that parses an SPSS or Stata file, because a corrupt file can crash pyreadstat's process.

It reads the pickled arguments of `parse_file` from stdin, and writes the pickled result or error to stdout.
"""

import io
import pickle
import sys
from typing import Any


def parse_file(
    content: bytes, is_stata: bool, encoding: str | None, max_case_count: int, max_cell_count: int
) -> dict[str, Any]:
    """Return the metadata and, unless the header states a size above the limits, the columns."""
    import pyreadstat

    read_file = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    arguments: dict[str, Any] = {"encoding": encoding, "output_format": "dict"}
    columns, metadata = read_file(io.BytesIO(content), metadataonly=True, **arguments)
    max_case_count = min(max_case_count, max_cell_count // max(metadata.number_columns or 0, 1))
    if (metadata.number_rows or 0) <= max_case_count:
        # A header need not state the number of cases. One case above the limit reveals an excess.
        row_limit = 0 if metadata.number_rows else max_case_count + 1
        columns, metadata = read_file(io.BytesIO(content), row_limit=row_limit, **arguments)
    return {
        "columns": columns,
        "case_count": metadata.number_rows or 0,
        "variable_labels": metadata.column_names_to_labels,
        "value_labels": metadata.variable_value_labels,
        "measurement_levels": metadata.variable_measure,
    }


if __name__ == "__main__":
    try:
        result = parse_file(*pickle.load(sys.stdin.buffer))
    except Exception as error:  # on corrupt content, pyreadstat raises built-in exceptions of many types
        result = {"error": str(error) or type(error).__name__}
    pickle.dump(result, sys.stdout.buffer)
