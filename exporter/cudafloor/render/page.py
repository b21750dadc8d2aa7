"""The card as a page: no script, and nothing fetched."""

from __future__ import annotations

from html import escape

from cudafloor._version import __version__
from cudafloor.render.summary import Summary
from cudafloor.verdict.status import STATUS_WORDS, Status

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem } h2 { font-size: 1.1rem; margin: 1.8rem 0 .3rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .4rem 1rem .4rem 0; overflow-wrap: anywhere }
tr { border-top: 1px solid #8884 }
tr > :first-child { white-space: nowrap; width: 6rem } #not-checked th { white-space: normal }
th { min-width: 8rem } small, footer { opacity: .75 } footer { margin-top: 2rem }
.badge { color: #fff; border-radius: .3rem; padding: .1rem .5rem; font-weight: 600 }
.ok { background: #1a7f37 } .at_risk, .risk { background: #9a6700 } .fails, .fatal { background: #cf222e }
.unknown { background: #8250df } .note { background: #57606a }
"""


def render_page(summary: Summary | None) -> str:
    """Without a summary, a page that says there is no current card."""
    status = summary.status if summary else Status.UNKNOWN
    body = _card(summary) if summary else "<p>There is no current card. The exporter's log says why.</p>"
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="refresh" content="30">
<title>cudafloor: {STATUS_WORDS[status]}</title>
<style>{_STYLE}</style>
<h1>cudafloor {_badge(status.value, STATUS_WORDS[status])}</h1>
{body}
<footer><a href="metrics">Metrics</a> &middot; <a href="card.json">This card as JSON</a>
&middot; cudafloor {__version__}</footer>
</html>
"""


def _badge(kind: str, text: str) -> str:
    return f'<span class="badge {kind}">{text}</span>'


def _table(name: str, rows: list[str]) -> str:
    return (
        f'<h2>{name}</h2>\n<table id="{name.lower().replace(" ", "-")}">\n'
        + "".join(f"<tr>{r}</tr>\n" for r in rows)
        + "</table>\n"
    )


def _card(summary: Summary) -> str:
    host = [f"<th>{escape(label)}</th><td>{escape(text)}</td>" for label, text in summary.host]
    workloads = [
        f"<td>{_badge(row.status.value, STATUS_WORDS[row.status])}</td><th>{escape(row.name)}</th>"
        f"<td>{escape(row.lines[0])}{''.join(f'<br><small>{escape(line)}</small>' for line in row.lines[1:])}</td>"
        for row in summary.workloads
    ]
    findings = [
        f"<td>{_badge(row.severity.value, row.severity.value)}</td><td><b>{escape(row.subject)}</b>:"
        f" <code>{escape(row.reason)}</code><br>{escape(row.message)}<br><b>Fix:</b> {escape(row.fix)}</td>"
        for row in summary.findings
    ]
    gaps = [
        f"<th>{escape(row.links)}</th><td><b>{escape(row.subject)}</b>: <code>{escape(row.cause)}</code>"
        f"<br>{escape(row.message)}<br><b>Remedy:</b> {escape(row.remedy)}</td>"
        for row in summary.gaps
    ]
    return (
        _table("Host", host)
        + _table("Workloads", workloads or [f"<td>{summary.without_workloads}</td>"])
        + (_table("Findings", findings) if findings else "")
        + (_table("Not checked", gaps) if gaps else "")
    )
