"""OTLP receivers, over HTTP and gRPC, that decode with OpenTelemetry's own protobuf package."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service_grpc

from .backend import Backend, Reply, Request
from .waiting import eventually

INTERNAL, SERVER, CLIENT = 1, 2, 3


@dataclass
class Span:
    name: str
    kind: int
    trace: str
    id: str
    parent: str
    failed: bool
    links: list[str]
    """The ids of the linked spans."""
    attributes: dict[str, Any]
    resource: dict[str, Any]


def _values(attributes: Any) -> dict[str, Any]:
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


class Received:
    def __init__(self) -> None:
        self.exports: list[Any] = []

    @property
    def spans(self) -> list[Span]:
        return [
            Span(
                span.name,
                span.kind,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                span.status.code == span.status.STATUS_CODE_ERROR,
                [link.span_id.hex() for link in span.links],
                _values(span.attributes),
                _values(group.resource.attributes),
            )
            for export in list(self.exports)
            for group in export.resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]

    def span(self, name: str) -> Span:
        """The only one of this name, once it has come."""
        [found] = eventually(lambda: [span for span in self.spans if span.name == name])
        return found

    def children(self, parent: Span) -> list[Span]:
        return [span for span in self.spans if span.parent == parent.id]


class HttpReceiver(Backend, Received):
    def __init__(self, tls: bool = False):
        Backend.__init__(self, tls)
        Received.__init__(self)
        self.default = self.receive
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, "OTEL_BSP_SCHEDULE_DELAY": "10"}

    def receive(self, request: Request) -> Reply:
        assert request.headers["Content-Type"] == "application/x-protobuf"
        is_packed = request.headers["Content-Encoding"] == "gzip"
        body = gzip.decompress(request.body) if is_packed else request.body
        self.exports.append(service.ExportTraceServiceRequest.FromString(body))
        return Reply(headers={"Content-Type": "application/x-protobuf"})


class GrpcReceiver(Received):
    def __init__(self) -> None:
        super().__init__()
        self.metadata: dict[str, str] = {}
        self._server = grpc.server(ThreadPoolExecutor(2))
        service_grpc.add_TraceServiceServicer_to_server(self, self._server)
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def Export(self, request: Any, context: grpc.ServicerContext) -> Any:
        self.metadata = dict(context.invocation_metadata())
        self.exports.append(request)
        return service.ExportTraceServiceResponse()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop(0)
