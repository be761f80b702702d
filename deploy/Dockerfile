# From the root of a clone: docker build -f deploy/Dockerfile -t cloche:0.2.0 .
# BASE may be any Debian 12, such as one that debootstrap made.
ARG BASE=docker.io/library/debian:bookworm-slim
FROM $BASE AS base
# The fonts have the widths of Office's own, so that a converted document keeps its line and page breaks.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl libgomp1 libseccomp2 python3 tini \
        graphviz libreoffice-calc-nogui libreoffice-impress-nogui libreoffice-writer-nogui pandoc \
        fonts-crosextra-caladea fonts-crosextra-carlito fonts-liberation2 \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
WORKDIR /source
COPY . .
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install uv \
    && /opt/uv/bin/uv venv --python python3 /opt/cloche \
    && /opt/uv/bin/uv pip install --python /opt/cloche --compile-bytecode --link-mode copy \
        --constraint requirements/dev.lock '.[anthropic,gemini,mistral,postgres,s3,sso,tracing]'

FROM base
COPY --from=build /opt/cloche /opt/cloche
RUN useradd --uid 10001 --create-home cloche \
    && install -d -o cloche -g cloche /var/lib/cloche /var/cache/cloche
USER 10001
ENV PATH=/opt/cloche/bin:$PATH CLOCHE_HOME=/var/lib/cloche CLOCHE_CACHE=/var/cache/cloche
# The standard runtime is built now, with its whole catalogue, so that a node starts in seconds and needs no package index.
RUN UV_NO_CACHE=1 cloche runtimes install && rm -rf /var/lib/cloche/*
EXPOSE 8750
# tini reaps orphans, and signals only the server, so sandboxes are stored before they end.
ENTRYPOINT ["tini", "--", "cloche"]
CMD ["serve", "--host", "0.0.0.0"]
