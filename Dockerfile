FROM python:3.11-slim AS build
WORKDIR /source
COPY constraints.txt ./
RUN pip install --no-cache-dir --constraint constraints.txt hatchling
COPY . ./
RUN pip wheel --no-deps --no-build-isolation --wheel-dir /wheels . \
 && python -m venv /opt/tenfold \
 && /opt/tenfold/bin/pip install --no-cache-dir --constraint constraints.txt /wheels/*.whl lightgbm

FROM python:3.11-slim
# LightGBM's wheel needs the system's OpenMP library.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends libgomp1 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home tenfold \
 && install --directory --owner tenfold --group tenfold --mode 700 /data
COPY --from=build /opt/tenfold /opt/tenfold
ENV PATH=/opt/tenfold/bin:$PATH \
    TENFOLD_HOME=/data \
    TENFOLD_HOST=0.0.0.0 \
    TENFOLD_PORT=8000
USER 10001
WORKDIR /home/tenfold
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(f'http://127.0.0.1:{os.environ[\"TENFOLD_PORT\"]}/healthz', timeout=4)"]
CMD ["tenfold", "serve"]
