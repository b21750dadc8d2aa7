"""Alertmanager's API: https://github.com/prometheus/alertmanager/blob/main/api/v2/openapi.yaml"""

from __future__ import annotations

import datetime
import re
import time
import urllib.parse
from collections.abc import Callable
from typing import Any

import requests

from cudafloor.config.credentials import connection_to
from cudafloor.config.file import ServerSection
from cudafloor.inputs.errors import InputError
from cudafloor.rollout.errors import RolloutError

_ROUNDS_FOR_A_REPLICA = 12  # chosen at random, one is then missed less than once in 100,000 times
_ATTEMPTS, _SECONDS = 3, 30


def in_seconds(seconds: float) -> str:
    return (datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=seconds)).isoformat()


def call(access: ServerSection, method: str, path: str, body: object = None) -> Any:
    try:
        connection = connection_to(access)
    except InputError as error:
        raise RolloutError(f"cudafloor_alertmanager: {error}") from error
    for attempt in range(_ATTEMPTS):
        time.sleep(attempt)
        try:
            response = connection.request(method, f"/api/v2/{path}", _SECONDS, json=body)
            if response.status_code == requests.codes.ok:
                return response.json() if method == "GET" else None
            problem = f"HTTP {response.status_code}"
            if response.status_code < requests.codes.internal_server_error:
                break
        except requests.JSONDecodeError:
            problem = "its answer is not JSON; check the URL's prefix"
        except OSError as error:
            problem = connection.root_cause(error)
    raise RolloutError(f"Alertmanager does not answer {method} /api/v2/{re.split('[/?]', path)[0]}: {problem}")


def open_alerts(access: ServerSection, name: str, is_meant: Callable[[dict[str, str]], bool]) -> list[Any]:
    """Return the alerts of that name whose labels are meant."""
    listed = call(access, "GET", "alerts?" + urllib.parse.urlencode({"filter": f'alertname="{name}"'}))
    return [alert for alert in listed if is_meant(alert["labels"])]


def resolve(access: ServerSection, name: str, is_meant: Callable[[dict[str, str]], bool]) -> bool:
    """Resolve those alerts, and return whether there was one.

    Replicas share their silences but not their alerts, and one URL may lead to any of them. So it asks often.
    """
    replicas = len(call(access, "GET", "status")["cluster"].get("peers") or ())
    rounds = range(_ROUNDS_FOR_A_REPLICA * replicas if replicas > 1 else 1)
    found = {alert["fingerprint"]: alert for _ in rounds for alert in open_alerts(access, name, is_meant)}
    ended = {"startsAt": in_seconds(-2), "endsAt": in_seconds(-1)}
    alerts = [{"labels": alert["labels"], "annotations": alert["annotations"], **ended} for alert in found.values()]
    for _ in rounds if alerts else ():
        call(access, "POST", "alerts", alerts)
    return bool(alerts)
