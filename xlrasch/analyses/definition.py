"""What the registry records about an analysis."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from xlrasch.analyses.common.finding import Finding
from xlrasch.core.options.stages import AnalysisOptions
from xlrasch.core.table import Table
from xlrasch.data.responses import Responses
from xlrasch.estimation.calibration import Calibration

if TYPE_CHECKING:
    from xlrasch.core.pages import Page

type Builder[Result] = Callable[[Calibration, AnalysisOptions], Result]
# Returns None where the page does not apply. A RaschError becomes a note on the summary page.
type PageBuilder = Builder[Page | None]


def ignore_options[Result](build: Callable[[Calibration], Result]) -> Builder[Result]:
    return lambda calibration, _: build(calibration)


class TableDefinition(NamedTuple):
    name: str  # for `Result.table` and --table
    worksheet_name: str | None  # None if the table has no function of the form NAME(R1, ..., [options])
    help: str
    # The function's arguments between R1 and options, as keys of worksheet.arguments.TABLE_ARGUMENTS.
    arguments: tuple[str, ...] = ()


class FindingSource(NamedTuple):
    rank: int  # orders findings of equal severity: likely causes come before their symptoms
    topic: str  # completes "Not checked: ..."
    find_issues: Builder[Iterable[Finding]]


@dataclass(frozen=True)
class AnalysisBuilders:
    tables: Mapping[str, Builder[Table]] = field(default_factory=dict)  # by table name
    # The tables that need no fit, and so are available when the model cannot be fitted.
    response_tables: Mapping[str, Callable[[Responses], Table]] = field(default_factory=dict)
    pages: Mapping[str, PageBuilder] = field(default_factory=dict)  # by the name that a report topic lists
    finding_sources: tuple[FindingSource, ...] = ()
    # Otherwise, with sampling weights, a table is an error and a page is marked as unweighted.
    accepts_weights: bool = False
    requires_fixed_design: bool = False  # whether it is invalid if item selection depended on the responses

    def run[Result](
        self, build: Builder[Result], calibration: Calibration, options: AnalysisOptions
    ) -> Result:
        """Call `build`, one of the tables or pages. Raise RaschError if the design makes it invalid."""
        if self.requires_fixed_design:
            from xlrasch.inference.cml_fits import check_fixed_design

            check_fixed_design(calibration)
        return build(calibration, options)


class AnalysisDefinition(NamedTuple):
    tables: tuple[TableDefinition, ...]
    load_builders: Callable[[], AnalysisBuilders]
