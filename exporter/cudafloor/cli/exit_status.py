"""The exit statuses that every command shares."""

from __future__ import annotations

import click

from cudafloor.verdict.status import Status

YES, NO, BAD_INPUT, NOT_KNOWN = range(4)
INTERRUPTED = 130


def exit_status(status: Status) -> int:
    """Return the exit status of a command that has no `--strict`, and so lets a risk pass."""
    return {Status.FAILS: NO, Status.UNKNOWN: NOT_KNOWN}.get(status, YES)


def exit_status_under_policy(shown: Status, counted: Status) -> int:
    """Return the exit status for what a policy has counted, and explain one that an accepted finding has improved."""
    status = NO if counted is Status.AT_RISK else exit_status(counted)
    if counted is not shown and shown in (Status.FAILS, Status.UNKNOWN):
        click.echo(f"cudafloor: without the accepted findings, the exit status is {status}", err=True)
    return status
