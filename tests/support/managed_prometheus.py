"""A real Prometheus behind the limits of the clouds' managed ones.

Google's refuses a regex on `__name__` (GoogleCloudPlatform/prometheus-engine issue 1601). Azure's does not keep the
case of label values, matches them in any case, and lists the series of at most 12 hours (Azure Monitor's manual).
"""

import contextlib
import http.server
import json
import re
import threading
import urllib.parse

import requests

_REFUSAL = {"status": "error", "errorType": "bad_data", "error": "=~ is an unsupported matchop for the __name__ label"}


def in_lower_case(samples):
    return [(name, {key: text.lower() for key, text in labels.items()}, *rest) for name, labels, *rest in samples]


@contextlib.contextmanager
def with_managed_limits(url):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            form = dict(urllib.parse.parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            form = {key: text.lower() for key, text in form.items()}
            if "match[]" in form:
                form["start"] = max(float(form["start"]), float(form["end"]) - 12 * 3600)
            if re.search(r"__name__\s*[=!]~", form.get("query") or form["match[]"]):
                status, body = 400, json.dumps(_REFUSAL).encode()
            else:
                answer = requests.post(url + self.path, data=form, timeout=60)
                status, body = answer.status_code, answer.content
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
