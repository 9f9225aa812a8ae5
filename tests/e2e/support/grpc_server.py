"""The services of protos/shop/v1/shop.proto, on grpcio, with descriptors from protoc."""

import functools
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.rpc import error_details_pb2, status_pb2
from grpc_reflection.v1alpha import reflection
from grpc_status import rpc_status

PROTOS = Path(__file__).with_name("protos")
SHOP = PROTOS / "shop/v1/shop.proto"
SERVICES = ["test.shop.v1.Shop", "test.shop.v1.Depot"]


@functools.cache
def descriptor_set(*flags: str, file: Path = SHOP, root: Path = PROTOS) -> bytes:
    with tempfile.NamedTemporaryFile() as out:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{root}", f"-o{out.name}"]
        subprocess.run([*protoc, *flags, file], check=True)
        return out.read()


def compiled(file: Path, root: Path) -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    encoded = descriptor_set("--include_imports", file=file, root=root)
    for each in descriptor_pb2.FileDescriptorSet.FromString(encoded).file:
        pool.Add(each)
    return pool


def message_class(pool: descriptor_pool.DescriptorPool, name: str) -> Any:
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


class Shop:
    """`metadata` and `seconds_left` are those of the last call."""

    def __init__(self, tls: grpc.ServerCredentials | None = None, reflects: bool = True):
        self.metadata: dict[str, str] = {}
        self.seconds_left = 0.0
        self.calls = 0
        self.waiting, self.cancelled = threading.Event(), threading.Event()
        self._pool = compiled(SHOP, PROTOS)
        self._server = grpc.server(ThreadPoolExecutor(8))
        for name in SERVICES:
            methods = self._pool.FindServiceByName(name).methods
            handlers = {m.name: self._handler(m) for m in methods if not m.client_streaming}
            self._server.add_registered_method_handlers(name, handlers)
        if reflects:
            offered = [*SERVICES, reflection.SERVICE_NAME]
            reflection.enable_server_reflection(offered, self._server, self._pool)
        address = "127.0.0.1:0"
        port = self._server.add_secure_port(address, tls) if tls else None
        self.address = f"127.0.0.1:{port or self._server.add_insecure_port(address)}"
        self.url = f"{'grpcs' if tls else 'grpc'}://{self.address}"
        self._server.start()

    def message(self, name: str, **fields: Any) -> Any:
        return message_class(self._pool, name)(**fields)

    def _handler(self, method: Any) -> grpc.RpcMethodHandler:
        def handle(request: Any, context: grpc.ServicerContext) -> Any:
            self.calls += 1
            self.request = request
            self.metadata = dict(context.invocation_metadata())
            self.seconds_left = context.time_remaining()
            context.set_trailing_metadata([("x-service", method.containing_service.name)])
            return getattr(self, method.name)(request, context)

        streams = method.server_streaming
        wrap = (
            grpc.unary_stream_rpc_method_handler if streams else grpc.unary_unary_rpc_method_handler
        )
        parse = message_factory.GetMessageClass(method.input_type).FromString
        return wrap(handle, parse, lambda answer: answer.SerializeToString())

    def Echo(self, request: Any, _: grpc.ServicerContext) -> Any:
        return request

    GetName = Echo

    def Refuse(self, _: Any, context: grpc.ServicerContext) -> None:
        message = f"100% épuisé {self.metadata.get('authorization', '')}".strip()
        status = status_pb2.Status(code=grpc.StatusCode.NOT_FOUND.value[0], message=message)
        status.details.add().Pack(error_details_pb2.ErrorInfo(reason="SOLD_OUT"))
        status.details.add().Pack(self.message("money.Money", cents=5))
        context.abort_with_status(rpc_status.to_status(status))

    def Wait(self, _: Any, context: grpc.ServicerContext) -> Any:
        context.add_callback(self.cancelled.set)
        self.waiting.set()
        self.cancelled.wait(60)
        return self.message("test.shop.v1.Item")

    def Count(self, request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        for stock in range(1, request.to + 1):
            yield self.message("test.shop.v1.Item", stock=stock, aisle="x" * request.padding)
        if request.then_fail:
            context.abort(grpc.StatusCode.ABORTED, "lost count")
        if request.then_wait:
            self.Wait(request, context)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancelled.set()
        self._server.stop(0)
