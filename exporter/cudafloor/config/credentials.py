"""Builds a connection from a server's settings, reading the files that they name. No message quotes a secret."""

from __future__ import annotations

import re
import ssl
import urllib.parse
from collections.abc import Iterable

from cudafloor.config.file import ServerSection
from cudafloor.fleet.prometheus.connection import Connection
from cudafloor.inputs.errors import InputError
from cudafloor.inputs.reading import naming, read_text
from cudafloor.inputs.spelling import Spelling

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def connection_to(
    settings: ServerSection, named: Spelling = str, headers: Iterable[tuple[str, str]] = ()
) -> Connection:
    """`named` gives the name by which the user knows a key. `headers` override those in the settings."""
    url, login = _url_and_login(settings, named)
    token = _secret(settings.bearer_token_file) if settings.bearer_token_file else None
    if token and login:
        raise InputError("give either a bearer token or a user name and password, not both")
    if token and not token.isascii():
        raise InputError(f"{settings.bearer_token_file}: a token must be ASCII")
    sent = _headers([*(settings.headers or {}).items(), *headers], named)
    return Connection(url, sent, token, login, settings.ca_file, _certificate(settings, named))


def _url_and_login(settings: ServerSection, named: Spelling) -> tuple[str, tuple[str, str] | None]:
    try:
        parts = urllib.parse.urlsplit((settings.url or "").strip())
        host = (parts.hostname or "").encode("idna")
        is_valid = parts.scheme in ("http", "https") and re.fullmatch(rb"[\w.:%-]+", host) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.query or parts.fragment or "@" in parts.path or not parts.path.isprintable():
        raise InputError(f"{named('url')}: expected a URL such as http://server:9090, with at most a path after it")
    path = parts.path.rstrip("/").removesuffix("/api/v1/query").removesuffix("/api/v1")
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    user = settings.username or urllib.parse.unquote(parts.username or "")
    password = _secret(settings.password_file) if settings.password_file else urllib.parse.unquote(parts.password or "")
    if not (user + password).isprintable():
        raise InputError("the user name or password has a character that cannot be sent")
    if settings.password_file and not user:
        raise InputError(f"{named('password_file')} needs {named('username')}")
    return url, (user, password) if user or password else None


def _secret(path: str) -> str:
    with naming(path):
        text = read_text(path).strip()
    if not text or not text.isprintable():
        raise InputError(f"{path}: {'must hold one line of text' if text else 'is empty'}")
    return text


def _headers(pairs: Iterable[tuple[str, str]], named: Spelling) -> dict[str, str]:
    headers = {}
    for name, value in ((name.strip(), value.strip()) for name, value in pairs):
        if not (_HEADER_NAME.fullmatch(name) and value and value.isascii() and value.isprintable()):
            raise InputError(f"{named('headers')}: expected 'Name: value', on one line of ASCII")
        headers[name.title()] = value
    return headers


def _certificate(settings: ServerSection, named: Spelling) -> tuple[str, str] | None:
    """The client's certificate and key, once all the TLS files have proved usable."""

    def no_passphrase() -> str:
        raise InputError(f"{key}: the key must not be encrypted")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    key = settings.key_file or settings.cert_file
    if key and not settings.cert_file:
        raise InputError(f"{named('key_file')} needs {named('cert_file')}")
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
