"""Runs the weather API with toolgate in front of it, until Ctrl-C.

run.py TOOLGATE
"""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import weather

SCRIPT = (
    "return api.get_v1_forecast({latitude: 45.76, longitude: 4.84, current: `temperature_2m`})"
    ".content.current.temperature_2m"
)


def invitation(url: str, resources: Path) -> str:
    params = {"name": "execute_code", "arguments": {"code": SCRIPT}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return f"""
MCP URL: {url}

Give it to an MCP client, or ask for the temperature in Lyon from another terminal:

curl {url} \\
  -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \\
  -d '{json.dumps(message)}'

Changes to {resources} apply as you save them. Ctrl-C stops everything.
"""


def main(binary: str) -> int:
    try:
        api = weather.listen()
    except OSError as error:
        sys.exit(f"The weather API cannot listen on port {weather.PORT}: {error.strerror}")
    threading.Thread(target=api.serve_forever, daemon=True).start()

    resources = Path(sys.argv[0]).with_name("resources.yaml")
    command = [binary, "serve", "-f", str(resources)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as toolgate:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: toolgate.send_signal(number))
        # toolgate prints the URL of each Exposition that it starts to serve.
        for line in toolgate.stdout or ():
            print(invitation(line.strip(), resources), flush=True)
    return toolgate.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
