"""The exit statuses that every command shares."""

from __future__ import annotations

import click

from cudafloor.card.finding import Status

YES, NO, BAD_INPUT, NOT_KNOWN = range(4)
INTERRUPTED = 130


def exit_status(status: Status | None, strict: bool = False) -> int:
    if status is Status.FAILS or (strict and status is Status.AT_RISK):
        return NO
    return YES if status in (Status.OK, Status.AT_RISK) else NOT_KNOWN


def note_acceptance(shown: Status | None, counted: Status | None) -> None:
    """Explains an exit status that is better than the status just printed."""
    if counted is not shown:
        click.echo(f"cudafloor: without the accepted findings, the status is {counted}", err=True)
