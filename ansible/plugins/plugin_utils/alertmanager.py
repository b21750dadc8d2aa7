"""Alertmanager's API: https://github.com/prometheus/alertmanager/blob/main/api/v2/openapi.yaml"""

from __future__ import annotations

import datetime
import time
from pathlib import Path
from typing import Any

import msgspec
import requests

from ..module_utils.programs import StepError

_ATTEMPTS, _SECONDS = 3, 30


class Access(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str = ""
    headers: dict[str, str] = {}
    bearer_token_file: str | None = None
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


def in_seconds(seconds: float) -> str:
    return (datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=seconds)).isoformat()


def _secret(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise StepError(f"cudafloor_alertmanager: cannot read {path}") from error


def call(access: Access, method: str, path: str, body: object = None) -> Any:
    """No message quotes the request or the library's error: either may hold a secret."""
    token = {"Authorization": f"Bearer {_secret(access.bearer_token_file)}"} if access.bearer_token_file else {}
    login = (access.username or "", _secret(access.password_file)) if access.password_file else None
    certificate = (access.cert_file, access.key_file or access.cert_file) if access.cert_file else None
    for attempt in range(_ATTEMPTS):
        time.sleep(attempt)
        try:
            response = requests.request(
                method,
                f"{access.url.rstrip('/')}/api/v2/{path}",
                json=body,
                headers=access.headers | token,
                auth=login,
                verify=access.ca_file or True,
                cert=certificate,
                timeout=_SECONDS,
                allow_redirects=False,
            )
            if response.status_code == requests.codes.ok:
                return response.json() if method == "GET" else None
            problem = f"HTTP {response.status_code}"
            if response.status_code < requests.codes.internal_server_error:
                break
        except (OSError, ValueError) as error:
            problem = type(error).__name__
    raise StepError(f"Alertmanager does not answer {method} /api/v2/{path.partition('/')[0]}: {problem}")
