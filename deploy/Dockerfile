# Build from the root of the repository: `make image`.
FROM rust:1.95-slim-bookworm AS build
# clang compiles QuickJS to WebAssembly.
RUN apt-get update && apt-get install --yes --no-install-recommends clang
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --locked --release && strip -o /toolgate target/release/toolgate

# glibc and CA certificates, with no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /toolgate /usr/local/bin/toolgate
USER 65532:65532
EXPOSE 7777 9777
ENTRYPOINT ["/usr/local/bin/toolgate"]
