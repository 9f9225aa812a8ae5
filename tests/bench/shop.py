"""nginx as the backend that shop.yaml describes, and as a plain reverse proxy in front of it."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from load import LOAD_CORE, SERVER_CORE, on_core
from support import web
from support.process import Process
from support.waiting import eventually, free_port

DESCRIPTION = Path(__file__).with_name("shop.yaml")
TEMPORARY_PATHS = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]


class Nginx(NamedTuple):
    pid: int
    address: str

    @property
    def url(self) -> str:
        return f"http://{self.address}"


def book(number: int) -> dict[str, object]:
    """About 1 KB, with the quotes, line breaks and accents that make JSON costly to escape."""
    return {
        "id": number,
        "code": f"BOOK-{number:04}",
        "title": f'Les Misérables, "volume {number}"',
        "price": 7.25 + number,
        "stock": number,
        "signed": number % 4 == 0,
        "genres": ["novel", "history", "classic"],
        "blurb": "A long story.\nWorth every page. " * 8,
        "editions": [
            {"id": number * 10 + n, "cover": "cloth", "pages": 400 + n, "url": f"/ed/{number}/{n}"}
            for n in range(8)
        ],
    }


@contextmanager
def nginx(core: int, http: str, server: str, files: dict[str, object]) -> Iterator[Nginx]:
    """One nginx process with these lines in its `http` and `server` blocks."""
    address = f"127.0.0.1:{free_port()}"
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
                access_log off; default_type application/json; keepalive_requests 1000000000;
                {http}
                server {{ listen {address}; root {folder}; {server} }}
            }}""")
        with on_core(core):
            process = Process(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"])
        with process:
            started = Nginx(process.pid, address)

            def answers() -> bool:
                process.check_running()
                return web.get(f"{started.url}/books").status == 200

            eventually(answers)
            yield started


def backend() -> AbstractContextManager[Nginx]:
    routes = """
        location = /books { try_files /hundred =404; }
        location /books/ { try_files /one =404; }"""
    files = {"one": book(7), "hundred": {"books": [book(number) for number in range(100)]}}
    return nginx(LOAD_CORE, "open_file_cache max=4;", routes, files)


def relay(to: Nginx) -> AbstractContextManager[Nginx]:
    """The least that any gateway must do: it keeps connections open and never touches the disk."""
    pool = f"upstream shop {{ server {to.address}; keepalive 64; keepalive_requests 1000000000; }}"
    route = """
        location / {
            proxy_pass http://shop; proxy_http_version 1.1; proxy_set_header Connection "";
            proxy_buffer_size 128k; proxy_buffers 4 128k;
        }"""
    return nginx(SERVER_CORE, pool, route, {})
