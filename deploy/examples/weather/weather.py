"""The API that openapi.yaml describes. Its weather is made up, so it needs no network.

weather.py [ADDRESS]
"""

import json
import math
import sys
from contextlib import suppress
from datetime import date, timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

PORT = 7780
CITIES = {
    "Lyon": (45.76, 4.84),
    "Nairobi": (-1.29, 36.82),
    "Reykjavík": (64.15, -21.94),
    "São Paulo": (-23.55, -46.63),
    "Tokyo": (35.68, 139.69),
}


class Problem(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def number(query: dict[str, str], name: str, low: float, high: float) -> float:
    try:
        if low <= (value := float(query[name])) <= high:
            return value
    except (KeyError, ValueError):
        pass
    raise Problem(HTTPStatus.BAD_REQUEST, f"{name} must be a number from {low} to {high}")


def temperature(latitude: float, longitude: float, day: date) -> float:
    """Colder towards the poles, with opposite seasons north and south, and a passing front."""
    summer = -math.cos(2 * math.pi * (day.timetuple().tm_yday - 15) / 365)
    front = math.sin(day.toordinal() + longitude)
    return 27 - latitude**2 / 150 + summer * latitude / 5 + 3 * front


def forecast(query: dict[str, str]) -> object:
    latitude = number(query, "latitude", -90, 90)
    longitude = number(query, "longitude", -180, 180)
    day_count = int(number({"forecast_days": "3", **query}, "forecast_days", 1, 16))
    days = [date.today() + timedelta(days=ahead) for ahead in range(day_count)]
    means = [temperature(latitude, longitude, day) for day in days]
    conditions = {
        "temperature_2m": round(means[0], 1),
        "relative_humidity_2m": round(65 + 25 * math.sin(means[0])),
        "wind_speed_10m": round(14 + 11 * math.cos(means[0]), 1),
    }
    wanted = query["current"].split(",") if "current" in query else list(conditions)
    if not set(wanted) <= set(conditions):
        raise Problem(HTTPStatus.BAD_REQUEST, f"current takes {', '.join(conditions)}")
    return {
        "latitude": latitude,
        "longitude": longitude,
        "current": {name: conditions[name] for name in wanted},
        "daily": [
            {
                "date": day.isoformat(),
                "temperature_2m_min": round(mean - 4, 1),
                "temperature_2m_max": round(mean + 4, 1),
            }
            for day, mean in zip(days, means, strict=True)
        ],
    }


def city(name: str) -> object:
    if name not in CITIES:
        raise Problem(HTTPStatus.NOT_FOUND, f"the known cities are {', '.join(CITIES)}")
    latitude, longitude = CITIES[name]
    return {"name": name, "latitude": latitude, "longitude": longitude}


def answer(target: str) -> object:
    url = urlsplit(target)
    match url.path.split("/")[1:]:
        case ["v1", "forecast"]:
            return forecast(dict(parse_qsl(url.query)))
        case ["v1", "cities"]:
            return [city(name) for name in CITIES]
        case ["v1", "cities", name]:
            return city(unquote(name))
        case _:
            raise Problem(HTTPStatus.NOT_FOUND, "no such path")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        try:
            status, content = HTTPStatus.OK, answer(self.path)
        except Problem as problem:
            status, content = problem.status, {"message": str(problem)}
        body = json.dumps(content, ensure_ascii=False).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def listen(address: str = "127.0.0.1") -> ThreadingHTTPServer:
    return ThreadingHTTPServer((address, PORT), Handler)


if __name__ == "__main__":
    server = listen(*sys.argv[1:])
    print(f"The weather API is listening on port {PORT}.", flush=True)
    with suppress(KeyboardInterrupt):
        server.serve_forever()
