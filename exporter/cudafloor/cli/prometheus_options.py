"""The flags that say how to reach Prometheus, and which nodes to ask about. No message quotes a secret."""

from __future__ import annotations

import functools
import re
import urllib.parse
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from msgspec.structs import replace

from cudafloor.card.duration import Duration
from cudafloor.card.errors import InputError
from cudafloor.card.reading import read_text
from cudafloor.cli.config import Config, PrometheusSection
from cudafloor.cli.options import seconds

if TYPE_CHECKING:
    from cudafloor.fleet.client import Client
    from cudafloor.fleet.scope import Scope

_Command = Callable[..., None]
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_FLAGS = {
    "url": ("--prometheus", "URL", "Prometheus, Thanos or Mimir, with any prefix."),
    "node_label": ("--node-label", "NAME", "The label that identifies a node.  [default: instance]"),
    "selector": ("--selector", "MATCHERS", 'Only the targets that match, such as cluster="eu".'),
    "bearer_token_file": ("--prometheus.bearer-token-file", "FILE", "A token to send."),
    "username": ("--prometheus.username", "NAME", "For basic auth."),
    "password_file": ("--prometheus.password-file", "FILE", "For basic auth."),
    "ca_file": ("--prometheus.ca-file", "FILE", "The CA of the server's certificate."),
    "cert_file": ("--prometheus.cert-file", "FILE", "A client certificate."),
    "key_file": ("--prometheus.key-file", "FILE", "Its key."),
}


class PrometheusFlags(NamedTuple):
    given: dict[str, Any]
    """By their keys in the config file, which they outrank."""
    headers: tuple[str, ...]

    def scope(self, config: Config, nodes: Collection[str] = ()) -> Scope:
        from cudafloor.fleet.scope import Scope

        settings = self._settings(config)
        names = [node.strip() for node in nodes]
        return Scope.of((settings.node_label or "instance").strip(), settings.selector or "", names)

    def client(self, config: Config) -> Client:
        from cudafloor.fleet.client import Client, Connection

        settings = self._settings(config)
        url, login = _url_and_login(settings)
        token = _secret(settings.bearer_token_file) if settings.bearer_token_file else None
        if token and login:
            raise InputError("give either a bearer token or a user name and password, not both")
        if token and not token.isascii():
            raise InputError(f"{settings.bearer_token_file}: a token must be ASCII")
        flagged = (header.partition(":")[::2] for header in self.headers)
        return Client(
            Connection(
                url,
                _headers([*(settings.headers or {}).items(), *flagged]),
                token,
                login,
                settings.ca_file,
                _certificate(settings),
                settings.timeout.seconds if settings.timeout else Connection.timeout,
                Connection.retries if settings.retries is None else settings.retries,
            )
        )

    def _settings(self, config: Config) -> PrometheusSection:
        return replace(config.prometheus or PrometheusSection(), **self.given)


def prometheus_options(command: _Command) -> _Command:
    """Gives the command `prometheus`."""

    @click.option(
        "--prometheus.header", "headers", metavar="'NAME: VALUE'", multiple=True, help="Such as Mimir's X-Scope-OrgID."
    )
    @click.option(
        "--prometheus.timeout", "patience", metavar="SECONDS", callback=_timeout, help="For one request.  [default: 60]"
    )
    @click.option("--prometheus.retries", "retries", metavar="N", type=click.IntRange(0, 10), help="[default: 3]")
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


def _url_and_login(settings: PrometheusSection) -> tuple[str, tuple[str, str] | None]:
    if not settings.url:
        raise InputError("give --prometheus URL, or `prometheus.url` in the config file")
    try:
        parts = urllib.parse.urlsplit(settings.url.strip())
        host = (parts.hostname or "").encode("idna")
        is_valid = parts.scheme in ("http", "https") and re.fullmatch(rb"[\w.:%-]+", host) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.query or parts.fragment or "@" in parts.path or not parts.path.isprintable():
        raise InputError("--prometheus: expected a URL such as http://prometheus:9090, with at most a path after it")
    path = parts.path.rstrip("/").removesuffix("/api/v1/query").removesuffix("/api/v1")
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    user = settings.username or urllib.parse.unquote(parts.username or "")
    password = _secret(settings.password_file) if settings.password_file else urllib.parse.unquote(parts.password or "")
    if not (user + password).isprintable():
        raise InputError("the user name or password has a character that cannot be sent")
    if settings.password_file and not user:
        raise InputError("--prometheus.password-file needs --prometheus.username")
    return url, (user, password) if user or password else None


def _secret(path: str) -> str:
    try:
        text = read_text(path).strip()
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not text or not text.isprintable():
        raise InputError(f"{path}: {'must hold one line of text' if text else 'is empty'}")
    return text


def _headers(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    headers = {}
    for name, value in ((name.strip(), value.strip()) for name, value in pairs):
        if not (_HEADER_NAME.fullmatch(name) and value and value.isascii() and value.isprintable()):
            raise InputError("--prometheus.header: expected 'Name: value', on one line of ASCII")
        headers[name.title()] = value
    return headers


def _certificate(settings: PrometheusSection) -> tuple[str, str] | None:
    """The client's certificate and key, once all the TLS files have proved usable."""
    import ssl  # here, since `check` takes these flags and must start quickly

    def no_passphrase() -> str:
        raise InputError(f"{key}: the key must not be encrypted")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    key = settings.key_file or settings.cert_file
    if key and not settings.cert_file:
        raise InputError("--prometheus.key-file needs --prometheus.cert-file")
    try:
        if files := settings.ca_file:
            context.load_verify_locations(files)
        if settings.cert_file and key:
            files = " and ".join(dict.fromkeys((settings.cert_file, key)))
            context.load_cert_chain(settings.cert_file, key, no_passphrase)
            return settings.cert_file, key
    except ssl.SSLError as error:
        raise InputError(f"{files}: not usable as PEM for TLS ({error.reason or 'no certificate or key'})") from error
    except OSError as error:
        raise InputError(f"{files}: cannot be read: {error.strerror}") from error
    return None
