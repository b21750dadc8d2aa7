"""Tables in a terminal. They have no colour if NO_COLOR is set, and neither colour nor wrapping in a pipe."""

from __future__ import annotations

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cudafloor.facts.workload import Workload
from cudafloor.inputs.text import printable
from cudafloor.knowledge.tables import Tables
from cudafloor.render.summary import STATUS_COLOURS, stack_lines
from cudafloor.verdict.status import STATUS_WORDS, Status

_UNWRAPPED = 10_000


def heading(workload: Workload, tables: Tables) -> list[Text]:
    """The name of a path or image, and what it bundles."""
    return [Text(printable(workload.name), "bold"), *map(Text, stack_lines(workload, tables))]


def status_text(status: Status) -> Text:
    return Text(STATUS_WORDS[status], f"bold {STATUS_COLOURS[status]}")


def grid(columns: int) -> Table:
    table = Table.grid(padding=(0, 2))
    for column in range(columns):
        table.add_column(overflow="fold", no_wrap=column == 0)
    return table


def line_width() -> int:
    return _console().width


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    if console.no_color:  # rich would still send bold and dim
        console = Console(highlight=False, markup=False, emoji=False, color_system=None)
    if not console.is_terminal:
        console.width = _UNWRAPPED
    return console


def show(*parts: Table | Text | Padding) -> None:
    console = _console()
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    text = "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    console.file.write(text.encode(console.encoding, "backslashreplace").decode(console.encoding))
