# Build from the repository's root: docker build -f docker/Dockerfile -t pgaq .
# With --build-context build=DIR, it takes the program DIR/pgaq and compiles nothing.

FROM rust:1.100-slim-bookworm AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ libclang-dev \
    && rm -rf /var/lib/apt/lists/* \
    && rustup component add llvm-tools
WORKDIR /src
COPY . .
# The caches keep RocksDB and the other libraries from being compiled again after each change.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    --mount=type=cache,target=/root/.cache/pgaq \
    scripts/build \
    && install -s target/release/pgaq /pgaq

FROM debian:bookworm-slim
# curl runs the health check.
RUN apt-get update \
    && apt-get install -y --no-install-recommends curl \
    && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 10001 pgaq \
    && useradd --uid 10001 --gid pgaq --home-dir /var/lib/pgaq --shell /usr/sbin/nologin pgaq \
    && install -d -o pgaq -g pgaq -m 0700 /var/lib/pgaq /var/backups/pgaq
COPY --from=build /pgaq /usr/local/bin/pgaq
COPY LICENSE /usr/share/doc/pgaq/LICENSE

# These addresses are beyond loopback, so the server asks for a certificate or PGAQ_ALLOW_PLAINTEXT=true.
ENV PGAQ_DATA=/var/lib/pgaq PGAQ_LISTEN=0.0.0.0:5433 PGAQ_HTTP=0.0.0.0:5480
USER 10001:10001
VOLUME /var/lib/pgaq
EXPOSE 5433 5480
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD port=${PGAQ_HTTP##*:}; curl -fsS --noproxy '*' "http://127.0.0.1:${port:-5480}/readyz" || exit 1
ENTRYPOINT ["pgaq"]
CMD ["serve"]
