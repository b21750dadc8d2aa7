"""`cudafloor health`."""

from __future__ import annotations

import datetime
import math
import re
import time

import click
from msgspec.structs import replace

from cudafloor.checks.finding import Gap
from cudafloor.cli.exit_status import NO, NOT_KNOWN, YES, exit_status
from cudafloor.cli.options import NodeFlags, common_options, duration, node_options, output_format
from cudafloor.config.file import Config, ServerSection
from cudafloor.decisions.readiness import Readiness, readiness_of
from cudafloor.facts.host import Host
from cudafloor.host.health_notes import NotesFile
from cudafloor.host.once import nvml_seconds_within, read_host_once
from cudafloor.host.rollout import unfinished_rollout
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.text import printable
from cudafloor.knowledge.boundaries import listed_capabilities
from cudafloor.knowledge.gap_causes import GapCause, Link
from cudafloor.knowledge.gpu_models import with_pci_capabilities
from cudafloor.knowledge.reasons import Reason
from cudafloor.knowledge.tables import Tables
from cudafloor.schedulers.slurm import SlurmError, drain_or_resume, node_state, own_node_name
from cudafloor.schedulers.slurm_features import node_features
from cudafloor.system.clock import uptime_of
from cudafloor.system.paths import Paths
from cudafloor.verdict.status import Status
from cudafloor.verdict.wording import word_gap

# With Python's start and a second to stop a hung child, these keep the command within 20 s.
_READING_SECONDS = 13.0
_ALL_SECONDS = 18.0
_LOCAL_EXPORTER_SECONDS = 2.0


@click.command()
@click.option("--exporter", metavar="URL", help="Ask the running exporter, instead of reading this host.")
@click.option("--slurm", is_flag=True, help="Drain this Slurm node if it fails, and resume it once it is healthy.")
@click.option("--features", is_flag=True, help="Print this node's features for slurm.conf.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "nhc"], case_sensitive=False),
    help='The output format. With nhc, "not known" neither drains nor resumes the node.',
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option(
    "--boot-grace",
    metavar="DURATION",
    default="22m",
    callback=duration,
    show_default=True,
    help="With --slurm or --format nhc, how long the driver and the fabric may take to start after a boot.",
)
@node_options
@common_options
def health(
    exporter: str | None,
    slurm: bool,
    features: bool,
    form: str | None,
    as_json: bool,
    boot_grace: float,
    node: NodeFlags,
    config: Config,
) -> None:
    """Say in one line whether this host can run GPU work, within 20 seconds.

    It checks the host's driver, GPUs and fabric, and ignores the workloads.
    """
    deadline = time.monotonic() + _ALL_SECONDS
    form = output_format(form, as_json)
    if slurm + features + (form != "text") > 1:
        raise InputError("give only one of --slurm, --features and --format")
    notes = NotesFile(node.paths)
    readiness = _readiness(exporter, node, config, notes)
    if slurm:
        status = _tell_slurm(readiness, node.paths, boot_grace, deadline)
    elif features:
        status = _print_features(readiness, config.all_tables())
    elif form == "nhc":
        status = _print_for_nhc(readiness, boot_grace, notes, exporter, deadline)
    else:
        click.echo(readiness.json() if form == "json" else readiness.line)
        status = exit_status(readiness.status)
    click.get_current_context().exit(status)


def _readiness(url: str | None, node: NodeFlags, config: Config, notes: NotesFile) -> Readiness:
    """Ask the exporter, if one is named. If it is only the config file's, is local and is silent, read the host."""
    server = config.exporter or ServerSection()
    if url is not None and node.expected_gpus is not None:
        raise InputError("--expected-gpus cannot be used with --exporter; pass it to the exporter instead")
    if url is None and not server.url:
        return _read_host(node, config, notes, _READING_SECONDS)
    from cudafloor.cli.exporter_client import ExporterClient, ExporterSilent

    exporter = ExporterClient(server if url is None else replace(server, url=url))
    began, is_optional, gap = time.monotonic(), node.expected_gpus is not None, None
    try:
        is_local = url is None and exporter.is_local(_LOCAL_EXPORTER_SECONDS)
        is_optional |= is_local
        if node.expected_gpus is None:
            return exporter.readiness(_LOCAL_EXPORTER_SECONDS if is_local else _READING_SECONDS)
        # It has a count of its own, but only it can wait long enough to tell a hung driver from a slow one.
        if is_local and str(Reason.DRIVER_HUNG) in (answer := exporter.readiness(_LOCAL_EXPORTER_SECONDS)).reasons:
            return answer
    except ExporterSilent as error:
        if not is_optional:
            return Readiness.not_known(str(error))
        gap = word_gap(Gap.of(Link.GPU, GapCause.EXPORTER_UNREACHABLE, error=str(error)))
    readiness = _read_host(node, config, notes, _READING_SECONDS - math.floor(time.monotonic() - began))
    return readiness.with_gap(gap, counts=node.expected(config) is None) if gap else readiness


def _read_host(node: NodeFlags, config: Config, file: NotesFile, seconds: float) -> Readiness:
    settings, tables = node.settings(config), config.all_tables()
    began = time.monotonic()
    try:
        host = read_host_once(settings.paths, settings.expected_gpus, settings.nvml, seconds)
    except OSError as error:  # out of memory or processes, which a tenant can cause
        return Readiness.not_known(f"the host could not be read: {error.strerror}")
    uptime = uptime_of(settings.paths.procfs)
    if host or time.monotonic() - began >= seconds:
        file.save(file.notes.after_reading(host, nvml_seconds_within(seconds, settings.nvml), time.time(), uptime))
        if file.notes.is_driver_hung:
            host = replace(host or Host(), driver_hung=True)
    if not host:
        return Readiness.not_known(f"reading the driver's files failed, or took over {seconds:g} s")
    return readiness_of(with_pci_capabilities(host, tables), uptime, tables, datetime.date.today())


def _tell_slurm(readiness: Readiness, paths: Paths, boot_grace: float, deadline: float) -> int:
    name = own_node_name()
    status = exit_status(readiness.status)
    rollout = unfinished_rollout(paths)
    if rollout and rollout.holds_node(time.time()):
        done = f"left alone: a rollout of driver {rollout.target} holds it"
    elif readiness.is_booting(boot_grace):
        done = "left alone: it is still booting"
    elif readiness.status is Status.UNKNOWN:
        done = "left alone"
    else:
        try:
            done = drain_or_resume(name, readiness, deadline)
        except SlurmError as error:
            done, status = f"not updated: {error}", NO if status == NO else NOT_KNOWN
    click.echo(f"{readiness.line} [{printable(f'Slurm node {name}: {done}')}]")
    return status


def _print_features(readiness: Readiness, tables: Tables) -> int:
    """Nothing goes to standard output unless it can go into slurm.conf."""
    status, listed = exit_status(readiness.status), listed_capabilities(tables)
    capabilities = [each for each in readiness.compute_capabilities if each and each in listed]
    if status != YES:
        click.echo(f"cudafloor: no features: {readiness.line}", err=True)
        return status
    if len(capabilities) < len(readiness.compute_capabilities):
        why = "a GPU's compute capability is not known, or lacks a row in `tables.models` of the config file"
        click.echo(f"cudafloor: no features: {why}", err=True)
        return NOT_KNOWN
    if readiness.driver and capabilities:
        click.echo(",".join(node_features(readiness.driver, capabilities, tables)))
    return YES


def _print_for_nhc(
    readiness: Readiness, boot_grace: float, file: NotesFile, source: str | None, deadline: float
) -> int:
    """NHC resumes a node whose checks pass, so "not known" fails for as long as NHC has the node out of service."""
    if readiness.is_booting(boot_grace):
        readiness = Readiness.not_known(f"the node is still booting: {readiness.summary}")
    failure = file.notes.failure if file.notes.failure_source == source else None
    if readiness.status is not Status.UNKNOWN:
        failure = readiness.summary if readiness.status is Status.FAILS else None
        file.save(replace(file.notes, failure=failure, failure_source=source if failure else None))
    elif _is_held_by_nhc(deadline, otherwise=failure is not None):
        earlier = f"; it last failed with {failure}" if failure else ""
        readiness = Readiness(status=Status.FAILS, summary=f"not yet known to be healthy: {readiness.summary}{earlier}")
    click.echo(re.sub("['\"`$]", "", readiness.line))  # NHC passes a reason through `eval`
    return NO if readiness.status is Status.FAILS else YES


def _is_held_by_nhc(deadline: float, otherwise: bool) -> bool:
    """`otherwise` is the answer where there is no Slurm to ask."""
    try:
        return node_state(own_node_name(), deadline).is_held_by_nhc
    except SlurmError:
        return otherwise
