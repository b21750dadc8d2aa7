"""One node's alerts: the silence during its change, and the pages if it is stranded or its playbook is lost."""

from __future__ import annotations

import re
import urllib.parse
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from cudafloor.inputs.reading import convert
from cudafloor.rollout.adapters.alertmanager_api import call, in_seconds, open_alerts, resolve
from cudafloor.rollout.settings import Settings
from cudafloor.rollout.state.node import Node
from cudafloor.rollout.stored.node_record import FiringAlert
from cudafloor.rollout.stored.origin import Origin
from cudafloor.rollout.text import as_text, iso_time, plain

STRANDED, INTERRUPTED, HALTED = "CudaRolloutStranded", "CudaRolloutInterrupted", "CudaRolloutHalted"
_AUTHOR = "cudafloor.fleet"
_CRITICAL = {"severity": "critical"}
_PAGE_SECONDS = 30 * 86400  # nobody renews this alert, and without an end it would resolve in minutes


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text) for text in sorted(set(texts)))


def _matcher(name: str, pattern: str, is_equal: bool = True) -> dict[str, Any]:
    return {"name": name, "value": pattern, "isRegex": True, "isEqual": is_equal}


def identity_of(settings: Settings) -> dict[str, str]:
    """Return the labels by which any run knows the node's alerts."""
    return settings.alert_labels | dict.fromkeys(("instance", settings.node_label), settings.instance)


def _naming(settings: Settings, names: Sequence[str]) -> tuple[list[str], str]:
    """The labels that can name the node, and a pattern for their values."""
    node = _any_of([settings.instance]) + (f"|({_any_of(names)})(:[0-9]+)?" if names else "")
    return sorted({settings.node_label, *settings.alert_node_labels}), node


def _about(settings: Settings, names: Sequence[str]) -> Callable[[dict[str, str]], bool]:
    """Tells by an alert's labels whether it is the node's."""
    labels, node = _naming(settings, names)

    def is_about(alert: dict[str, str]) -> bool:
        is_of_this_fleet = all(alert.get(label, value) == value for label, value in settings.alert_labels.items())
        return is_of_this_fleet and any(re.fullmatch(node, alert.get(label, "")) for label in labels)

    return is_about


def silence_matchers(settings: Settings, names: Sequence[str], firing: list[dict[str, str]]) -> list[list[Any]]:
    """One silence for each label that can name the node, on any port, so that other exporters' alerts match too.

    What fires already is left out: Alertmanager never tells of an alert that resolves while it is silenced.
    """
    labels, node = _naming(settings, names)
    here = list(filter(_about(settings, names), firing))
    spared = {
        "workload": [alert["workload"] for alert in here if "workload" in alert],
        "alertname": [
            STRANDED,
            INTERRUPTED,
            HALTED,
            *(alert["alertname"] for alert in here if "workload" not in alert),
        ],
    }
    shared = [_matcher(label, _any_of(values), is_equal=False) for label, values in spared.items() if values]
    shared += [_matcher(label, f"{_any_of([value])}|") for label, value in settings.alert_labels.items()]
    return [[_matcher(label, node), *shared] for label in labels]


class NodeAlerts:
    """The port `Alerts`."""

    def __init__(self, node: Node) -> None:
        self._node, self._settings, self._access = node, node.settings, node.settings.alertmanager
        where = node.host + "".join(f", {label}={value}" for label, value in sorted(node.settings.alert_labels.items()))
        self._comment, self._guard_comment = f"Driver change on {where}", f"A rollout is at work on {where}"
        self._identity = identity_of(node.settings)

    def _silences(self, comment: str) -> list[dict[str, Any]]:
        """Found by their comment, so that a rerun finds them too."""
        live = (each for each in call(self._access, "GET", "silences") if each["status"]["state"] != "expired")
        return [each for each in live if (each["createdBy"], each["comment"]) == (_AUTHOR, comment)]

    def _create(self, matchers: list[Any], comment: str) -> None:
        # A start in the past becomes Alertmanager's own "now", whichever of the two clocks is ahead.
        self._extend([{"matchers": matchers, "createdBy": _AUTHOR, "comment": comment, "startsAt": in_seconds(-3600)}])

    def _extend(self, silences: Iterable[dict[str, Any]]) -> None:
        for silence in silences:
            call(self._access, "POST", "silences", silence | {"endsAt": in_seconds(self._settings.page_after)})

    def _expire(self, silences: Iterable[dict[str, Any]]) -> None:
        for silence in silences:
            call(self._access, "DELETE", f"silence/{silence['id']}")

    def silence(self) -> None:
        """Replaces an earlier silence of ours, with no gap."""
        earlier = self._silences(self._comment)
        ours = {silence["id"] for silence in earlier}
        alerts = call(self._access, "GET", "alerts")
        firing = [alert["labels"] for alert in alerts if ours.isdisjoint(alert["status"]["silencedBy"])]
        for matchers in silence_matchers(self._settings, self._node.names, firing):
            self._create(matchers, self._comment)
        self._expire(earlier)

    def extend_silences(self) -> None:
        self._extend([*self._silences(self._guard_comment), *self._silences(self._comment)])

    def silenced(self) -> set[str]:
        """The fingerprints of the alerts that our silence holds back."""
        ours, alerts = {each["id"] for each in self._silences(self._comment)}, call(self._access, "GET", "alerts")
        return {alert["fingerprint"] for alert in alerts if not ours.isdisjoint(alert["status"]["silencedBy"])}

    def end_silence(self) -> None:
        self._expire(self._silences(self._comment))

    def firing(self) -> dict[str, FiringAlert]:
        is_about = _about(self._settings, self._node.names)
        return {
            alert["fingerprint"]: convert(alert, FiringAlert)
            for alert in call(self._access, "GET", "alerts")
            if (name := alert["labels"].get("alertname", "")).startswith("Cuda")
            and not name.startswith("CudaRollout")
            and is_about(alert["labels"])
        }

    def repeat_resolved(self, earlier: dict[str, FiringAlert]) -> None:
        """Says again which have resolved. The mismatch before the reboot inhibits even while it is silenced.

        Alertmanager drops the word of an alert that resolves while inhibited, and does not send it twice otherwise.
        """
        active = {alert["fingerprint"] for alert in call(self._access, "GET", "alerts")} if earlier else set()
        if resolved := [
            plain(alert) | {"endsAt": in_seconds(-1)} for key, alert in earlier.items() if key not in active
        ]:
            call(self._access, "POST", "alerts", resolved)

    def guard(self, run: Origin) -> None:
        """Sends an alert under a silence of its own, so that it pages when nobody extends that silence.

        No rule could do this: a drained node with a healthy driver gives Prometheus nothing to alert on.
        """
        if silences := self._silences(self._guard_comment):
            self._extend(silences)
        elif open_alerts(self._access, INTERRUPTED, self._is_its_own):
            return  # it has paged, and under a silence its end would never be announced
        else:
            named = self._identity | {"alertname": INTERRUPTED}
            self._create([_matcher(label, _any_of([value])) for label, value in named.items()], self._guard_comment)
        summary = "A driver rollout has lost its controller, and left a node out of service."
        why = f"{self._node.host}: the playbook that took it out of service has gone"
        self._send(INTERRUPTED, summary, why, run, _CRITICAL)

    def end_guard(self) -> bool:
        was_open = resolve(self._access, INTERRUPTED, self._is_its_own)
        self._expire(self._silences(self._guard_comment))
        return was_open

    def page(self, why: str, run: Origin) -> None:
        summary = "A driver rollout has stopped, and one node needs a person."
        self._send(STRANDED, summary, f"{self._node.host}: {why}", run, _CRITICAL)

    def resolve_page(self) -> bool:
        return resolve(self._access, STRANDED, self._is_its_own)

    def warn_of_halt(self, why: str, run: Origin, rollout: float) -> None:
        summary = "A driver rollout has halted, and will not go on by itself."
        self._send(HALTED, summary, why, run, {"severity": "warning", "rollout": str(iso_time(rollout))})

    def _send(self, name: str, summary: str, why: str, run: Origin, own_labels: dict[str, str]) -> None:
        node = self._node
        labels = node.labels | self._identity | {"alertname": name} | own_labels
        advice = f"Run cudafloor.fleet.status, and then upgrade, rollback or abandon. Runbook: cudafloor explain {name}"
        annotations = {
            "summary": summary,
            "description": f"{why.rstrip('.')}. {as_text(str(run))} ran the rollout. {advice}",
            "controller": run.controller,
        }
        if self._settings.runbook_url:
            annotations["runbook_url"] = f"{self._settings.runbook_url}#{name.lower()}"
        if self._settings.grafana_url:
            chosen = {
                "var-instance": node.labels.get("instance", labels["instance"]),
                "var-cluster": labels.get("cluster"),
            }
            query = urllib.parse.urlencode({variable: value for variable, value in chosen.items() if value})
            annotations["dashboard_url"] = f"{self._settings.grafana_url.rstrip('/')}/d/cudafloor-node?{query}"
        times = {"startsAt": in_seconds(-1), "endsAt": in_seconds(_PAGE_SECONDS)}
        call(self._access, "POST", "alerts", [{"labels": labels, "annotations": annotations, **times}])

    def _is_its_own(self, labels: dict[str, str]) -> bool:
        """Whatever other labels it has: an earlier run may have known the node by others."""
        return self._identity.items() <= labels.items()
