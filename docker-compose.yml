# Tenfold for a team. The three secrets come from .env, which docs/cluster.md shows how to write.
#
#   docker compose up --build --detach --scale worker=4

name: tenfold

x-tenfold: &tenfold
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-redis-url: &redis-url redis://:${REDIS_PASSWORD:?write .env as docs/cluster.md shows}@redis:6379/0

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tenfold
      POSTGRES_DB: tenfold
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?write .env as docs/cluster.md shows}
    volumes:
      - database:/var/lib/postgresql/data
    networks: [storage]
    healthcheck:
      # Over TCP, since the image's first-run set-up answers on the socket before it is done.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tenfold]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # Nothing is saved: the API rebuilds the queue from Postgres.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    networks: [jobs]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      retries: 30

  api:
    <<: *tenfold
    command: [tenfold, serve]
    environment:
      TENFOLD_TOKEN: ${TENFOLD_TOKEN:?write .env as docs/cluster.md shows}
      TENFOLD_DATABASE: postgresql://tenfold:${POSTGRES_PASSWORD}@postgres:5432/tenfold
      TENFOLD_REDIS: *redis-url
      TENFOLD_PROXY_HEADER: ${TENFOLD_PROXY_HEADER:-}
      TENFOLD_PROXY_FROM: ${TENFOLD_PROXY_FROM:-}
      TENFOLD_PROXY_ROLE: ${TENFOLD_PROXY_ROLE:-}
      TENFOLD_WEBHOOK_URL: ${TENFOLD_WEBHOOK_URL:-}
      TENFOLD_WEBHOOK_SECRET: ${TENFOLD_WEBHOOK_SECRET:-}
      TENFOLD_STALL_SECONDS: ${TENFOLD_STALL_SECONDS:-}
      TENFOLD_TABLE_LIMIT: ${TENFOLD_TABLE_LIMIT:-}
    ports:
      - ${TENFOLD_PUBLISH:-127.0.0.1:8000}:8000
    volumes:
      - files:/data
    networks: [storage, jobs, default]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  worker:
    <<: *tenfold
    command: [tenfold, worker]
    environment:
      TENFOLD_URL: http://api:8000
      TENFOLD_TOKEN: ${TENFOLD_WORKER_TOKEN:-${TENFOLD_TOKEN}}
      TENFOLD_REDIS: *redis-url
      TENFOLD_PROCESSES: ${TENFOLD_PROCESSES:-1}
    networks: [jobs]
    healthcheck:
      # A worker has no port. GET /v1/workers shows its last heartbeat.
      disable: true
    depends_on:
      api: {condition: service_healthy}

networks:
  # Workers reach the API and Redis, but neither Postgres nor the outside.
  storage: {internal: true}
  jobs: {internal: true}

volumes:
  database:
  files:
