"""nginx as the backend that the shop's descriptions describe, and as a plain reverse proxy."""

import json
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from load import LOAD_CORE, SERVER_CORE, on_cores
from support.process import Process
from support.waiting import eventually, free_port

DESCRIPTION = Path(__file__).with_name("shop.yaml")
TEMPORARY_PATHS = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
FOREVER = "keepalive_requests 1000000000;"


class Nginx(NamedTuple):
    pid: int
    address: str
    folder: Path

    @property
    def url(self) -> str:
        return f"http://{self.address}"


def book(number: int, scale: int = 1) -> dict[str, Any]:
    """About 1 KB, with the quotes, line breaks and accents that make JSON costly to escape."""
    return {
        "id": number,
        "code": f"BOOK-{number:04}",
        "title": f'Les Misérables, "volume {number}"',
        "price": 7.25 + number,
        "stock": number,
        "signed": number % 4 == 0,
        "genres": ["novel", "history", "classic"] * scale,
        "blurb": "A long story.\nWorth every page. " * 8 * scale,
        "editions": [
            {"id": number * 10 + n, "cover": "cloth", "pages": 400 + n, "url": f"/ed/{number}/{n}"}
            for n in range(8 * scale)
        ],
    }


def wait_for_port(process: Process, port: int) -> None:
    def listens() -> bool:
        process.check_running()
        with socket.create_connection(("127.0.0.1", port)):
            return True

    eventually(listens, timeout=120)


@contextmanager
def nginx(core: int, server: str, files: Mapping[str, object], http: str = "") -> Iterator[Nginx]:
    """One nginx process with these lines in its `server` and `http` blocks."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            if not isinstance(content, bytes):
                content = json.dumps(content, ensure_ascii=False).encode()
            Path(folder, name).write_bytes(content)
        Path(folder, "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; error_log stderr crit;
            events {{}}
            http {{
                {" ".join(f"{name}_temp_path {name};" for name in TEMPORARY_PATHS)}
                access_log off; default_type application/json; open_file_cache max=8; {FOREVER}
                {http}
                server {{ listen 127.0.0.1:{port}; root {folder}; {server} }}
            }}""")
        with on_cores(core):
            process = Process(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"])
        with process:
            wait_for_port(process, port)
            yield Nginx(process.pid, f"127.0.0.1:{port}", Path(folder))


def backend() -> AbstractContextManager[Nginx]:
    routes = """
        location = /books { try_files /hundred =404; }
        location /books/ { try_files /one =404; }"""
    files = {"one": book(7), "hundred": {"books": [book(number) for number in range(100)]}}
    return nginx(LOAD_CORE, routes, files)


def upstream(address: str) -> str:
    return f"upstream next {{ server {address}; keepalive 64; {FOREVER} }}"


def relay(to: Nginx) -> AbstractContextManager[Nginx]:
    """The least that any gateway must do: it keeps connections open and never touches the disk."""
    route = """
        location / {
            proxy_pass http://next; proxy_http_version 1.1; proxy_set_header Connection "";
            proxy_buffer_size 128k; proxy_buffers 4 128k;
        }"""
    return nginx(SERVER_CORE, route, {}, upstream(to.address))
