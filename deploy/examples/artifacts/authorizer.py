"""The authorizer and the handoff of workload.yaml.

It believes any envelope, a list of capabilities with spaces between. A real one checks a signature.
"""

import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

PORT = 7781


def allows(question: dict[str, Any]) -> bool:
    if question["phase"] == "handoff":
        return question["arguments"]["city"] in ("Lyon", "Reykjavík")
    return set(question["capabilities"]) <= set(str(question["envelope"]).split())


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"allow": allows(question)}).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
