"""A real Prometheus on loopback."""

import contextlib
import json

import requests

from tests.support import needs
from tests.support.processes import eventually, free_port, running


class Prometheus:
    def __init__(self, url):
        self.url = url

    def query(self, expression):
        answer = requests.post(f"{self.url}/api/v1/query", data={"query": expression}, timeout=20).json()
        assert answer["status"] == "success", answer
        return answer["data"]["result"]

    def values(self, expression):
        return [float(series["value"][1]) for series in self.query(expression)]

    def wait_for(self, expression, *expected):
        def check():
            assert self.values(expression) == list(expected), expression
            return True

        eventually(check)


@contextlib.contextmanager
def scraping(folder, *targets, **more_config):
    address = f"127.0.0.1:{free_port()}"
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "scrape_configs": [{"job_name": "cudafloor", "static_configs": [{"targets": targets}]}],
        **more_config,
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    command = [
        needs.program("prometheus"),
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/tsdb",
        f"--web.listen-address={address}",
    ]
    with running(command, folder / "prometheus.log"):
        eventually(lambda: requests.get(f"http://{address}/-/ready", timeout=5).ok)
        yield Prometheus(f"http://{address}")
