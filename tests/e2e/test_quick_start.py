"""What a newcomer does first: `make run`, then the same on a description of their own."""

import json
import re
import shutil
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from support import corpus, official, web
from support.client import Client, ToolResult
from support.paths import BINARY, ROOT, WEATHER
from support.process import Process
from support.waiting import eventually, free_port

FORECAST = "api.get_v1_forecast({latitude: 45.76, longitude: 4.84, current: 'temperature_2m'})"


class Example(Process):
    """`make run` on a copy of the example that uses free ports, with the binary already built."""

    def __init__(self, folder):
        self.api_port = free_port()
        self.folder = shutil.copytree(WEATHER, folder / "weather")
        for file in (self.folder / "weather.py", self.folder / "resources.yaml"):
            file.write_text(file.read_text().replace("7780", str(self.api_port)))
        super().__init__(
            ["make", "run", "CARGO=true", f"EXAMPLE={self.folder}", f"TOOLGATE_BIN={BINARY}"],
            env={"TOOLGATE_LISTEN": "127.0.0.1:0", "TOOLGATE_ADMIN_LISTEN": "127.0.0.1:0"},
            cwd=ROOT,
        )

    @property
    def url(self):
        return self.wait_for(r"MCP URL: (\S+)\n")[1]

    def temperature(self):
        query = "latitude=45.76&longitude=4.84"
        answer = web.get(f"http://127.0.0.1:{self.api_port}/v1/forecast?{query}").json()
        return answer["current"]["temperature_2m"]


@pytest.fixture
def example(tmp_path):
    with Example(tmp_path) as running:
        yield running


def search_read_and_run(library, url, query, tool, code):
    """The three steps of Code Mode. Gives the declarations and the script's result."""
    calls = [
        ("search_tools", {"query": query, "detail": "summary", "limit": 5}),
        ("get_api_types", {"tools": [tool]}),
        ("execute_code", {"code": code}),
    ]
    session = official.session(library, "discover", [url], calls)
    assert list(session.tools) == [name for name, _ in calls]
    found, types, ran = session.results
    assert len(found.json()["tools"]) <= 5
    assert found.json()["tools"][0]["name"] == tool
    assert found.json()["tools"][0]["description"]
    assert f"{tool}(" in types.text
    return types.text, ran.json()


@pytest.mark.parametrize("library", ["typescript-client", "python"])
def test_an_official_client_gets_the_temperature_from_the_example(example, library):
    code = f"return {FORECAST}.content.current.temperature_2m"
    types, result = search_read_and_run(library, example.url, "forecast", "get_v1_forecast", code)
    assert "latitude: number" in types
    assert result == example.temperature()


def test_the_printed_request_works_as_it_stands(example):
    command = example.wait_for(re.compile(r"^curl .*?\n\n", re.DOTALL | re.MULTILINE))[0]
    printed = subprocess.run(["sh", "-c", command], capture_output=True, check=True).stdout
    assert ToolResult(json.loads(printed)["result"]).json() == example.temperature()


def test_the_example_also_answers_at_plain_mcp(example):
    client = Client(f"http://{urlsplit(example.url).netloc}/mcp")
    assert "execute_code" in client.tools()


def test_saving_the_examples_manifest_changes_the_tools(example):
    client = Client(example.url)
    resources = example.folder / "resources.yaml"
    resources.write_text(resources.read_text().replace("Mode: CODE", "Mode: TOOLS"))
    eventually(lambda: "get_v1_cities_name" in client.tools())
    city = client.call("get_v1_cities_name", {"name": "São Paulo"}).json()
    assert city in client.call("get_v1_cities").json()
    assert "Lyon" in client.call("get_v1_cities_name", {"name": "Atlantis"}).error


def test_ctrl_c_stops_everything_quietly(example):
    ports = [urlsplit(example.url).port, example.api_port]
    example.stop(signal.SIGINT, timeout=10)
    assert "Traceback" not in example.stderr
    assert "***" not in example.stderr
    for port in ports:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))


def serve_in_code_mode(toolgate, name, backend_url):
    server = toolgate.start("serve", corpus.path(name), "--backend", backend_url, "--mode", "code")
    return f"{server.base}/mcp"


def test_the_same_steps_work_on_open_meteo(toolgate, backend):
    backend.on("GET /v1/forecast", {"current_weather": {"temperature": 11.5}})
    url = serve_in_code_mode(toolgate, "open-meteo", backend.url)
    code = """
        const input = {latitude: 45.76, longitude: 4.84, current_weather: true};
        return api.get_v1_forecast(input).content.current_weather.temperature;"""
    types, result = search_read_and_run("python", url, "forecast", "get_v1_forecast", code)
    assert "current_weather?: boolean" in types
    assert result == 11.5
    assert backend.last.target == "/v1/forecast?latitude=45.76&longitude=4.84&current_weather=true"


def test_the_same_steps_work_on_petstore(toolgate, backend):
    backend.on("GET /api/v3/pet/findByStatus", [{"name": "Rex"}, {"name": "Tom"}])
    url = serve_in_code_mode(toolgate, "petstore", f"{backend.url}/api/v3")
    tool = "get_pet_findbystatus"
    code = f"return api.{tool}({{status: 'sold'}}).content.map(pet => pet.name)"
    types, result = search_read_and_run("typescript-client", url, "pets by status", tool, code)
    assert '"sold"' in types
    assert result == ["Rex", "Tom"]
    assert backend.last.query == [("status", "sold")]
