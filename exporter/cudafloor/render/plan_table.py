"""A plan in a terminal: one row for each image and reason, the worst first, and the verdict last."""

from __future__ import annotations

import datetime
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cudafloor.decisions.plan.rows import PlanRow, rows_of
from cudafloor.decisions.plan.totals import Standing, by_standing
from cudafloor.decisions.report import Entry, Excuse, NodePlan, Plan
from cudafloor.inputs.duration import spelled
from cudafloor.inputs.text import counted, first_few, printable
from cudafloor.knowledge.gap_causes import GapCause
from cudafloor.render.summary import gap_rows
from cudafloor.render.terminal import grid, line_width, show, status_text
from cudafloor.verdict.status import Status

_Part = Table | Text | Padding
_MOST_ROWS = 20
"""Of all the sections together. With their headings and the rest, a plan then fits in 40 lines."""
_MOST_NODES = 2
_MOST_EXPLAINED = 2
_REASON_COLUMNS = 26
_FEWEST_SUBJECT_COLUMNS = 12
_MARGINS = 6  # a table's indent, and the gaps between its three columns
_AGE = re.compile(r"(?<= )\d+ ?[smhd]\b")
_LISTS = {
    "breaks": ("Would break", "bold red"),
    "not_known": ("Cannot be judged", "bold magenta"),
    "risks": ("New risks", "bold yellow"),
    "waived": ("Waived", "bold yellow"),
    "mended": ("Would be fixed", "bold green"),
    "still_failing": ("Would still fail", "bold"),
}
_STANDINGS = {
    Standing.BLOCKED: "blocked",
    Standing.NOT_KNOWN: "not known",
    Standing.BROKEN: "broken",
    Standing.NO_GPU: "no GPU",
    Standing.CAN_GO: "can go",
}


class _Row(NamedTuple):
    subject: str
    reason: str
    nodes: list[str]
    entry: Entry | None = None
    owners: tuple[str, ...] = ()


class _Section(NamedTuple):
    title: str
    style: str
    rows: list[_Row]


def print_plan(plan: Plan, is_verbose: bool, by_owner: bool = False) -> None:
    rows, nodes = rows_of(plan, by_owner), _Section("Nodes", "bold", _nodes(plan, is_verbose))
    if by_owner:
        body, sections = list(_by_owner(rows)), [nodes]
    else:
        body, sections = [], [_Section(*heading, _findings(rows, name)) for name, heading in _LISTS.items()]
        sections.insert(1, nodes)
    sections.append(_Section("Excused at the gate", "bold", _excused(plan)))
    filled = [section for section in sections if section.rows]
    body += _in_full(filled, plan) if is_verbose else _in_short(filled)
    show(*body, *_remarks(plan, is_verbose), *([Text()] if body else []), *_verdict(plan))


def _findings(rows: Sequence[PlanRow], effect: str) -> list[_Row]:
    return [_Row(r.image or "the host", r.reason, r.nodes, r.latest, r.owners) for r in rows if r.effect == effect]


def _excused(plan: Plan) -> list[_Row]:
    """Those that no other section shows."""
    like: dict[Excuse, list[str]] = {}
    for name, node in plan.nodes.items():
        shown = {entry.key for entry in (*node.waived, *node.still_failing, *node.mended)}
        for excuse in (each for each in node.excused if (each.image, each.reason) not in shown):
            like.setdefault(excuse, []).append(name)
    return [
        _Row(f"{each.workload} ({each.image})" if each.workload else each.image, each.reason, names)
        for each, names in like.items()
    ]


def _by_owner(rows: Sequence[PlanRow]) -> Iterator[_Part]:
    """Nobody need act on what would be fixed."""
    for owners, own in itertools.groupby((row for row in rows if row.effect != "mended"), lambda row: row.owners):
        yield Text(printable(owners[0]) if owners else "No owner", "bold underline")
        for row in own:
            where = f"{row.reason} on {counted(len(row.nodes), 'node')}"
            subject = (printable(row.image or "the host"), "bold")
            yield Padding.indent(Text.assemble(_LISTS[row.effect], ": ", subject, f", {where}"), 2)
            yield from (Padding.indent(line, 4) for line in _explained(_Row("", row.reason, row.nodes, row.latest)))


def _nodes(plan: Plan, is_verbose: bool) -> list[_Row]:
    """The nodes that no image's row explains, or all nodes. Causes that differ only in an age share a row."""
    like: dict[tuple[Standing, str], list[str]] = {}
    for standing, names in by_standing(plan.nodes).items():
        for name in names if is_verbose or standing in (Standing.NOT_KNOWN, Standing.BROKEN) else ():
            why = _why(plan.nodes[name], standing)
            like.setdefault((standing, why if is_verbose else _AGE.sub("", why)), []).append(name)
    rows = []
    for (standing, _), names in sorted(like.items(), key=lambda item: (item[0][0].value, -len(item[1]))):
        why, *others = dict.fromkeys(_why(plan.nodes[name], standing) for name in names)
        rows.append(_Row(_STANDINGS[standing], f"for example, {why}" if others else why, names))
    return rows


def _why(node: NodePlan, standing: Standing) -> str:
    if standing is Standing.NOT_KNOWN:
        return node.why
    if standing is Standing.BROKEN:
        return ", ".join(entry.reason for entry in node.failing_now if entry.image is None)
    return f"now on {node.driver}" if node.driver else ""


def _in_short(sections: Sequence[_Section]) -> Iterator[_Part]:
    """Each section gets a row, and the worse ones get the rest."""
    spare = _MOST_ROWS - len(sections)
    for section in sections:
        rows = section.rows[: 1 + spare]
        spare -= len(rows) - 1
        left_out = f" ({len(rows)} of {len(section.rows)}; --verbose lists all)" if rows != section.rows else ""
        yield Text.assemble((section.title, section.style), left_out)
        yield Padding.indent(_fitted(rows, line_width()), 2)
        if section.title == _LISTS["breaks"][0]:
            examples = {row.reason: row for row in reversed(rows)}
            for reason in list(dict.fromkeys(row.reason for row in rows))[:_MOST_EXPLAINED]:
                yield from (
                    Padding.indent(line, 2) for line in _explained(examples[reason], f"{examples[reason].subject}: ")
                )


def _fitted(rows: Sequence[_Row], width: int) -> Table:
    """In a narrow terminal the nodes' names are shortened first, then the middle of an image's name."""
    room = width - _MARGINS - min(max(len(row.reason) for row in rows), _REASON_COLUMNS)
    for_subject = max(room - max(len(counted(len(row.nodes), "node")) for row in rows), _FEWEST_SUBJECT_COLUMNS)
    subjects = [_shortened(printable(row.subject), for_subject) for row in rows]
    room -= max(map(len, subjects))
    table = grid(3)
    table.columns[2].no_wrap = True
    for subject, row in zip(subjects, rows, strict=True):
        count = counted(len(row.nodes), "node")
        named = (f"{count}: {first_few(row.nodes, most)}" for most in range(_MOST_NODES, 0, -1))
        where = next((text for text in named if len(text) <= room), count)
        table.add_row(Text(subject, "bold"), Text(row.reason), Text(where))
    return table


def _shortened(name: str, most: int) -> str:
    """It keeps more of the end, where images differ."""
    head = most // 4
    return name if len(name) <= most else f"{name[:head]}...{name[head + 3 - most :]}"


def _in_full(sections: Sequence[_Section], plan: Plan) -> Iterator[_Part]:
    waived_for = {(waiver.image, waiver.reason): waiver.why for waiver in plan.waivers}
    for position, section in enumerate(sections):
        yield Text("\n" * bool(position) + section.title, section.style)
        table = grid(2)
        table.columns[0].no_wrap = False
        for row in section.rows:
            nodes = first_few(row.nodes, len(row.nodes))
            lines = [Text(f"{row.reason} on {nodes}" if row.entry else f"{row.reason}\n{nodes}".strip())]
            lines += _explained(row) if section.title != _LISTS["mended"][0] else ()
            if row.owners:
                lines.append(Text.assemble(("Owners: ", "bold"), printable(", ".join(row.owners))))
            if why := waived_for.get((row.subject, row.reason)):
                lines.append(Text.assemble(("Why: ", "bold"), printable(why)))
            if row.entry and row.entry.workload and row.entry.last_seen:
                when = datetime.datetime.fromtimestamp(row.entry.last_seen, datetime.timezone.utc)
                seen = f"{row.entry.workload} last seen on {row.entry.node}, {when:%Y-%m-%d %H:%M} UTC"
                lines.append(Text(printable(seen), "dim"))
            table.add_row(Text(printable(row.subject), "bold"), Text("\n").join(lines))
        yield Padding.indent(table, 2)


def _explained(row: _Row, prefix: str = "") -> Iterator[Text]:
    if row.entry:
        yield Text(printable(prefix) + row.entry.message)
    if row.entry and row.entry.fix:
        yield Text.assemble(("Fix: ", "bold"), row.entry.fix)


def _remarks(plan: Plan, is_verbose: bool) -> Iterator[Text]:
    if plan.exposure:
        yield Text(plan.exposure.warning, "yellow")
    if unused := [f"{waiver.image}={waiver.reason}" for waiver in plan.waivers if not waiver.used]:
        noun, verb = ("waivers", "match") if unused[1:] else ("waiver", "matches")
        yield Text(f"The {noun} {first_few(unused, _MOST_NODES)} {verb} nothing.", "yellow")
    gaps = gap_rows((name, node.gaps) for name, node in plan.nodes.items() if node.known)
    for row in (row for row in gaps if row.cause == str(GapCause.EXPORTER_TOO_OLD) or is_verbose):
        yield Text(f"Not checked on {row.subject}: {row.links} ({row.cause}). {row.message} {row.remedy}", "yellow")
    lengths = [node.history_seconds for node in plan.nodes.values() if node.history_seconds is not None]
    if short := [length for length in lengths if length < plan.look_back_seconds]:
        reach = (
            f"only {spelled(min(short))}"
            if len(set(map(spelled, short))) == 1
            else f"as little as {spelled(min(short))}"
        )
        wanted = spelled(plan.look_back_seconds)
        text = f"On {counted(len(short), 'node')} the data goes back {reach} of the {wanted} look-back."
        yield Text(f"{text} Workloads from before that were not seen.", "yellow")
    if holes := [node.history_gap_seconds for node in plan.nodes.values() if node.history_gap_seconds]:
        text = f"On {counted(len(holes), 'node')} the data has gaps of at least {spelled(min(holes))} in all."
        yield Text(f"{text} Workloads that ran only then were not seen.", "yellow")


def _verdict(plan: Plan) -> Iterator[Text]:
    names, total = by_standing(plan.nodes), counted(len(plan.nodes), "node")
    counts = {standing: len(each) for standing, each in names.items()}
    target = f"{'R' if plan.driver.is_bare else ''}{plan.driver}" if plan.driver else "any branch"
    if counts[Standing.BLOCKED]:
        lead = Standing.BLOCKED
        images = {entry.image for node in plan.nodes.values() for entry in node.breaks}
        causes = [counted(len(images - {None}), "image")] if images - {None} else []
        causes += ["their own GPUs or fabric"] if None in images else []
        first = f"{counts[lead]} of {total} {'is' if counts[lead] == 1 else 'are'} blocked by {' and by '.join(causes)}"
    else:
        lead = Standing.CAN_GO
        first = f"{counts[lead]} of {total} can go"
    rest = [f"{count} {_STANDINGS[standing]}" for standing, count in counts.items() if count and standing is not lead]
    totals = f"On {target}, {first}{'; ' if rest else ''}{', '.join(rest)}."
    yield Text.assemble(("Status: ", "bold"), status_text(plan.status), f". {totals}")
    if plan.candidates:
        best, *others = plan.candidates
        kind = "long-term support" if best.type == "lts" else best.type
        rivals = f" {', '.join(f'R{other.branch} suits {other.suits}' for other in others)}." if others else ""
        label = "Recommended: " if best.suits or plan.status is Status.OK else "Least bad: "
        yield Text.assemble((label, "bold"), f"R{best.branch} ({kind}) suits {best.suits} of {total}.{rivals}")
