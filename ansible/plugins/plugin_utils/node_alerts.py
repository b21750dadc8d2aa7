"""One node's alerts: the silence during its change, and the page if it is stranded."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .alertmanager import call, in_seconds
from .settings import Settings

STRANDED = "CudaRolloutStranded"
_AUTHOR = "cudafloor.fleet"
_PAGE_SECONDS = 30 * 86400  # nobody renews this alert, and without an end it would resolve in minutes


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text) for text in sorted(set(texts)))


def _matcher(name: str, pattern: str, is_equal: bool = True) -> dict[str, Any]:
    return {"name": name, "value": pattern, "isRegex": True, "isEqual": is_equal}


def without_port(address: str) -> str:
    return re.sub(r"^(\[.*\]|[^:]*):\d+$", r"\1", address)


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
        "alertname": [STRANDED, *(alert["alertname"] for alert in here if "workload" not in alert)],
    }
    shared = [_matcher(label, _any_of(values), is_equal=False) for label, values in spared.items() if values]
    shared += [_matcher(label, f"{_any_of([value])}|") for label, value in settings.alert_labels.items()]
    return [[_matcher(label, node), *shared] for label in labels]


class NodeAlerts:
    def __init__(self, settings: Settings, host: str) -> None:
        self._settings, self._access, self._host = settings, settings.alertmanager, host
        scope = "".join(f", {label}={value}" for label, value in sorted(settings.alert_labels.items()))
        self._comment = f"Driver change on {host}{scope}"

    def _silences(self) -> set[str]:
        """Found by their comment, so that a rerun finds them too."""
        live = (each for each in call(self._access, "GET", "silences") if each["status"]["state"] != "expired")
        return {each["id"] for each in live if (each["createdBy"], each["comment"]) == (_AUTHOR, self._comment)}

    def silence(self, names: Sequence[str], seconds: float) -> None:
        """Replaces an earlier silence of ours, with no gap."""
        earlier = self._silences()
        alerts = call(self._access, "GET", "alerts")
        firing = [alert["labels"] for alert in alerts if earlier.isdisjoint(alert["status"]["silencedBy"])]
        for matchers in silence_matchers(self._settings, names, firing):
            # A start in the past becomes Alertmanager's own "now", whichever of the two clocks is ahead.
            times = {"startsAt": in_seconds(-3600), "endsAt": in_seconds(seconds)}
            silence = {"matchers": matchers, "createdBy": _AUTHOR, "comment": self._comment, **times}
            call(self._access, "POST", "silences", silence)
        self._expire(earlier)

    def silenced(self) -> set[str]:
        """The fingerprints of the alerts that our silence holds back."""
        ours, alerts = self._silences(), call(self._access, "GET", "alerts")
        return {alert["fingerprint"] for alert in alerts if not ours.isdisjoint(alert["status"]["silencedBy"])}

    def end_silence(self) -> None:
        self._expire(self._silences())

    def _expire(self, silences: Iterable[str]) -> None:
        for silence in silences:
            call(self._access, "DELETE", f"silence/{silence}")

    def firing(self, names: Sequence[str]) -> dict[str, dict[str, Any]]:
        """The node's alerts from cudafloor's rules, by fingerprint."""
        is_about = _about(self._settings, names)
        return {
            alert["fingerprint"]: {key: alert[key] for key in ("labels", "annotations", "startsAt")}
            for alert in call(self._access, "GET", "alerts")
            if (name := alert["labels"].get("alertname", "")).startswith("Cuda")
            and name != STRANDED
            and is_about(alert["labels"])
        }

    def repeat_resolved(self, earlier: dict[str, dict[str, Any]]) -> None:
        """Says again which have resolved. The mismatch before the reboot inhibits even while it is silenced.

        Alertmanager drops the word of an alert that resolves while inhibited, and does not send it twice otherwise.
        """
        active = {alert["fingerprint"] for alert in call(self._access, "GET", "alerts")} if earlier else set()
        if resolved := [alert | {"endsAt": in_seconds(-1)} for key, alert in earlier.items() if key not in active]:
            call(self._access, "POST", "alerts", resolved)

    def page(self, why: str) -> None:
        annotations = {
            "summary": "A driver rollout has stopped, and one node needs a person.",
            "description": f"{self._host}: {why.rstrip('.')}. Mend the cause and rerun the playbook, or run rollback.",
        }
        self._post({"annotations": annotations, "endsAt": in_seconds(_PAGE_SECONDS)})

    def resolve_page(self) -> None:
        self._post({"endsAt": in_seconds(0)})

    def _post(self, fields: dict[str, Any]) -> None:
        names = dict.fromkeys(("instance", self._settings.node_label), self._settings.instance)
        labels = {**self._settings.alert_labels, **names, "alertname": STRANDED, "severity": "critical"}
        call(self._access, "POST", "alerts", [{"labels": labels, "startsAt": in_seconds(-1), **fields}])
