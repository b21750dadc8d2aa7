"""The flags that say how to reach Prometheus, and which nodes to ask about."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from msgspec.structs import replace

from cudafloor.cli.options import seconds
from cudafloor.config.file import Config, PrometheusSection
from cudafloor.inputs.duration import Duration
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.spelling import as_flag

if TYPE_CHECKING:
    from cudafloor.fleet.prometheus.client import Client
    from cudafloor.fleet.prometheus.scope import Scope

_Command = Callable[..., None]
_FLAGS = {
    "url": ("--prometheus", "URL", "The URL of Prometheus, VictoriaMetrics, Thanos or Mimir, with any path prefix."),
    "node_label": ("--node-label", "NAME", "The label that identifies a node.  [default: instance]"),
    "replica_label": ("--replica-label", "NAME", "The label that tells the servers of an HA pair apart."),
    "selector": ("--selector", "MATCHERS", 'Use only the targets with these labels, such as cluster="eu".'),
    "bearer_token_file": ("--prometheus.bearer-token-file", "FILE", "A file with a bearer token to send."),
    "username": ("--prometheus.username", "NAME", "The user name for basic authentication."),
    "password_file": ("--prometheus.password-file", "FILE", "A file with the password for basic authentication."),
    "ca_file": ("--prometheus.ca-file", "FILE", "The CA of the server's certificate."),
    "cert_file": ("--prometheus.cert-file", "FILE", "A client certificate."),
    "key_file": ("--prometheus.key-file", "FILE", "The client certificate's key."),
}


def _flag_of(key: str) -> str:
    if key in _FLAGS:
        return _FLAGS[key][0]
    return "--prometheus.header" if key == "headers" else as_flag(key)


class PrometheusFlags(NamedTuple):
    given: dict[str, Any]
    """The flags' values, by the keys of the config file that they override."""
    headers: tuple[str, ...]

    def scope(self, config: Config, nodes: Collection[str] = ()) -> Scope:
        from cudafloor.config.prometheus import scope_for  # imported here, since `check` must start quickly

        return scope_for(self._settings(config), nodes, _flag_of)

    def client(self, config: Config) -> Client:
        from cudafloor.config.prometheus import client_for

        settings = self._settings(config)
        if not settings.url:
            raise InputError("give --prometheus URL, or `prometheus.url` in the config file")
        return client_for(settings, _flag_of, (header.partition(":")[::2] for header in self.headers))

    def _settings(self, config: Config) -> PrometheusSection:
        return replace(config.prometheus or PrometheusSection(), **self.given)


def prometheus_options(command: _Command) -> _Command:
    """Adds the Prometheus flags, and passes them to the command as `prometheus`."""

    @click.option(
        "--prometheus.header",
        "headers",
        metavar="'NAME: VALUE'",
        multiple=True,
        help="An HTTP header to send, such as Mimir's X-Scope-OrgID. May be repeated.",
    )
    @click.option(
        "--prometheus.timeout",
        "patience",
        metavar="SECONDS",
        callback=_timeout,
        help="How long one request may take.  [default: 60]",
    )
    @click.option(
        "--prometheus.retries",
        "retries",
        metavar="N",
        type=click.IntRange(0, 10),
        help="How many times to retry a failed request.  [default: 3]",
    )
    @functools.wraps(command)
    def wrapper(headers: tuple[str, ...], patience: Duration | None, retries: int | None, **others: Any) -> None:
        values = {key: others.pop(key) for key in _FLAGS} | {"timeout": patience, "retries": retries}
        given = {key: value for key, value in values.items() if value is not None}
        command(prometheus=PrometheusFlags(given, headers), **others)

    for key, (flag, metavar, text) in reversed(_FLAGS.items()):
        click.option(flag, key, metavar=metavar, help=text)(wrapper)
    return wrapper


def _timeout(context: click.Context, parameter: click.Parameter, text: str | None) -> Duration | None:
    if text is None:
        return None
    value = seconds(context, parameter, text)
    if not 0.1 <= value <= 86400:
        raise InputError(f"{parameter.opts[0]} must be between 100ms and a day")
    return Duration(f"{value:f}s")
