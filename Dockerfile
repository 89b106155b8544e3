# One image for every role. compose.yaml runs it, and docs/operating.md says how.
FROM python:3.11-slim-trixie AS build
RUN apt-get update && apt-get install -y --no-install-recommends nodejs npm
RUN pip install --no-cache-dir "uv>=0.9"
WORKDIR /source
COPY . .
# `--extra lora` adds the trainer, and several GB.
ARG EXTRAS=""
RUN UV_PROJECT_ENVIRONMENT=/opt/duet uv sync --frozen --no-dev --no-editable --compile-bytecode $EXTRAS
# The build only warns when the console fails.
RUN test -f /opt/duet/lib/python3.11/site-packages/duet_machines/api/built_console/index.html

FROM python:3.11-slim-trixie
# PostgreSQL's client is for `backup` and `restore`, and the fonts are for the names in statements.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-client-17 fonts-noto-core fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 duet && install -d --owner duet /trainings
COPY --from=build /opt/duet /opt/duet
ENV PATH=/opt/duet/bin:$PATH DUET_TRAINING_DIR=/trainings
USER duet
WORKDIR /home/duet
CMD ["duetmachines", "--help"]
