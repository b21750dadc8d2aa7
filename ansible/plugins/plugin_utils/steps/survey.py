"""The first look at one node. It changes nothing."""

from __future__ import annotations

import msgspec

from ...module_utils import kernel
from ...module_utils.programs import StepError
from .. import branches, release_archive
from ..failure_policy import SITE_STEPS, Unreachable
from ..node_action import NodeAction
from ..package import convert
from ..settings import PREFIX, VARIABLES, Mode, read_settings
from ..state.ledger import Ledger
from ..state.node import Node, NodeSurvey
from ..state.node_record import opened
from ..state.run_record import NodeOutcome, RunRecord
from .draining import drain_of, kubernetes_of


def survey(action: NodeAction, ledger: Ledger, host: str) -> None:
    mode = ledger.read().mode
    try:
        node = Node(host, read_settings({name: action.variable(name) for name in VARIABLES}, mode))
        ledger.save(node)
        for step in (step for step in SITE_STEPS if getattr(node.settings, step.value)):
            action.check_tasks(PREFIX + step.value, getattr(node.settings, step.value))
        has_gpus = _look_at(action, node, mode)
    except Unreachable as error:
        ledger.end(host, NodeOutcome.SKIPPED, str(error))
    except StepError as error:
        ledger.end(host, NodeOutcome.REFUSED, str(error))
    else:
        ledger.save(node)
        with ledger.update() as run:
            _place(run, node, has_gpus)


def _place(run: RunRecord, node: Node, has_gpus: bool) -> None:
    place, claim, unfinished = run.places[node.host], node.record.claim, node.record.unfinished
    place.resumed, place.untouched = bool(unfinished), bool(unfinished and not unfinished.is_touched)
    place.chosen, place.drains_ahead = node.settings.canary, "slurm" in node.survey.drains
    place.unavailable = bool(node.survey.taken_out or unfinished or (node.record.work and node.record.work.is_drained))
    if not has_gpus:
        run.end(node.host, NodeOutcome.NO_GPU)
    elif claim and not (claim.is_dead or node.settings.take_over):
        holder = f"another rollout holds it: process {claim.pid} on {claim.controller}"
        run.end(node.host, NodeOutcome.REFUSED, f"{holder}. If that has ended, set cudafloor_take_over=true")
    else:  # the silences of an interrupted run must outlast this run's checks
        place.is_guarded = bool(claim and unfinished and not run.is_dry)


def _look_at(action: NodeAction, node: Node, mode: Mode) -> bool:
    """False for a machine with no GPU and no driver."""
    node.survey = found = convert(action.on_node("survey", drains=node.settings.drains), NodeSurvey)
    node.record = opened(found.stored)
    work = node.record.work
    if not found.platform:
        return False
    node.release = release_archive.release_for(found.platform).name
    found.hardware = release_archive.hardware_of(action, found.platform)
    if not (found.hardware["gpus"] or found.loaded or found.library or work):
        return False
    if found.boot_id == kernel.boot_id():
        raise StepError("it is the controller, which cannot reboot itself in mid-run")
    _find_names(action, node)
    if work and (work.is_unfinished or work.is_drained):  # a slurmd or kubelet that has died is still owed its return
        found.drains = sorted({*found.drains, *work.drains})
    if mode == "abandon":  # it changes no package, so a driver that was put right by hand is no reason to refuse
        return True
    branch = node.settings.branch if mode == "upgrade" and not branches.begun_on(node) else None
    packages = action.on_node(
        "survey_packages", branch=branch, renames=node.settings.package_renames, hardware=found.hardware
    )
    found.installed, found.is_held, found.installable = (
        packages["installed"],
        packages["is_held"],
        packages["installable"],
    )
    if cluster := kubernetes_of(node):
        cluster.check(found.boot_id)
    found.taken_out = drain_of(node, action.on_node).taken_out()
    node.remarks += [f"{found.taken_out}, and that is left as it is"] if found.taken_out else []
    return True


def _find_names(action: NodeAction, node: Node) -> None:
    full, short, *_ = node.survey.names
    node.settings = settings = msgspec.structs.replace(
        node.settings,
        slurm_node=node.settings.slurm_node or short,
        kubernetes_node=node.settings.kubernetes_node or full.lower(),
    )
    address = str(action.variable("ansible_host") or "")
    node.names = [node.host, *node.survey.names, address, settings.slurm_node, settings.kubernetes_node]
