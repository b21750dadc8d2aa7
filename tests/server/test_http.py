"""Formats, addresses, and clients that misbehave."""

import contextlib
import gzip
import http.client
import json
import socket

import pytest
import requests
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from cudafloor.metrics.catalogue import Metric
from cudafloor.server.exporter import MAX_CONNECTIONS
from tests.support.exporter import Metrics, serving
from tests.support.processes import eventually, free_port

OPENMETRICS = "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5,*/*;q=0.1"


@pytest.fixture
def served(tmp_path, card):
    with serving(tmp_path, "--card", card) as exporter:
        yield exporter


def connect(exporter):
    return socket.create_connection(exporter.address.split(":"), timeout=30)


def is_closed(client):
    try:
        return client.recv(1, socket.MSG_DONTWAIT | socket.MSG_PEEK) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


@pytest.mark.parametrize("encoding", ["gzip", "br, gzip;q=0.5", "gzip;q=0", "identity"])
@pytest.mark.parametrize("accept", [OPENMETRICS, "*/*", "text/plain, application/openmetrics-text;q=0.5"])
def test_each_form_holds_the_same_series(served, accept, encoding):
    response = served.get("/metrics", headers={"Accept": accept, "Accept-Encoding": encoding}, stream=True)
    body = response.raw.read()
    is_gzipped = encoding in ("gzip", "br, gzip;q=0.5")
    assert response.headers.get("content-encoding") == ("gzip" if is_gzipped else None)
    text = (gzip.decompress(body) if is_gzipped else body).decode()
    assert ("openmetrics" in response.headers["content-type"]) == text.endswith("# EOF\n") == (accept == OPENMETRICS)
    families = text_string_to_metric_families(text if accept == OPENMETRICS else f"{text}# EOF\n")
    assert [(s.name, s.labels) for family in families for s in family.samples] == [
        (s.name, s.labels) for s in served.metrics().samples
    ]


def test_no_help_text_needs_the_escapes_in_which_the_formats_differ():
    assert [metric for metric in Metric if '"' in metric.help] == []


def test_ipv6(tmp_path, card):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    address = f"[::1]:{free_port()}"
    with serving(tmp_path, "--card", card, "--web.listen-address", address):
        assert Metrics(requests.get(f"http://{address}/metrics", timeout=20).text).value("driver_branch") == 570


def test_a_connection_is_kept_across_head_and_get(served):
    client = http.client.HTTPConnection(served.address, timeout=20)
    sockets, bodies = set(), []
    for method in ("HEAD", "GET", "GET"):
        client.request(method, "/-/healthy")
        bodies.append(client.getresponse().read())
        sockets.add(client.sock)
    assert (len(sockets - {None}), bodies) == (1, [b"", b"Healthy.\n", b"Healthy.\n"])


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"\x16\x03\x01\x02\x00\xff\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * 17000, b"431"),
        (b"GET /\xff HTTP/1.0\r\n\r\n", b"400"),
        (b"GET http://node/-/healthy HTTP/1.0\r\n\r\n", b"200"),
        (b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n", b"405"),
    ],
    ids=["tls", "huge", "binary", "absolute", "body"],
)
def test_an_odd_request_is_answered_and_its_connection_closed(served, request_bytes, status):
    with connect(served) as client:
        client.sendall(request_bytes)
        assert client.makefile("rb").read().split()[1] == status


@pytest.mark.slow
def test_silent_and_slow_clients_neither_block_a_scrape_nor_stay(tmp_path, card):
    data = json.loads(card.read_text())
    data["workloads"] = [data["workloads"][0] | {"name": f"w{number}"} for number in range(300)]
    card.write_text(json.dumps(data))
    with serving(tmp_path, "--card", card) as exporter, contextlib.ExitStack() as stack:
        scraper = http.client.HTTPConnection(exporter.address, timeout=20)

        def scrape():
            scraper.request("GET", "/metrics")
            return Metrics(scraper.getresponse().read().decode()).value("driver_branch")

        assert eventually(scrape) == 570
        silent = [stack.enter_context(connect(exporter)) for _ in range(MAX_CONNECTIONS + 50)]
        for client in silent[-50:]:
            client.sendall(b"GET /metrics HT")
        for _ in range(20):  # these never read
            stack.enter_context(connect(exporter)).sendall(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 50)
        assert (scrape(), exporter.value("driver_branch")) == (570, 570)
        for client in silent:
            client.setblocking(False)
        eventually(lambda: all(map(is_closed, silent)))
        exporter.process.terminate()  # with those that never read still there
        assert exporter.process.wait(20) == 0
