# For a home server. This file has never been built or run; see docs/service.md.
FROM python:3.12-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 equerry

COPY . /source
RUN python -m venv /opt/equerry \
    && /opt/equerry/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

ENV PATH="/opt/equerry/bin:$PATH" \
    EQUERRY_HOME=/home/equerry/home \
    EQUERRY_PASSPHRASE_FILE=/run/secrets/vault-passphrase
USER equerry
WORKDIR /home/equerry
VOLUME /home/equerry

# `daemon status` starts nothing.
HEALTHCHECK --interval=2m --start-period=1m \
    CMD equerry daemon status --json | grep --quiet '"running": true'
CMD ["equerry", "daemon", "run"]
