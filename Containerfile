FROM python:3.12-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends kamailio kamailio-tls-modules libbcg729-0 \
    && rm -r /var/lib/apt/lists/* \
    && useradd --system --create-home --home-dir /var/lib/portero portero

COPY pyproject.toml requirements.lock README.md LICENSE /src/
COPY portero /src/portero
RUN pip install --no-cache-dir --constraint /src/requirements.lock /src && rm -r /src

USER portero
ENV PORTERO_HOME=/var/lib/portero
VOLUME /var/lib/portero
ENTRYPOINT ["portero"]
CMD ["serve"]
