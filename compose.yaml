# Duet on one host, with two copies of each role that traffic depends on. See docs/operating.md.
name: duet

x-role: &role
  build:
    context: .
    args: { EXTRAS: "${EXTRAS:-}" }
  # Also where providers' keys and any other DUET_ setting go.
  env_file: .env
  environment:
    DUET_DATABASE_URL: postgresql://duet:${POSTGRES_PASSWORD:?}@postgres/duet
    DUET_REDIS_URL: redis://valkey
    DUET_SECRET_KEY: ${DUET_SECRET_KEY:?}
    DUET_PUBLIC_URL: https://${DUET_DOMAIN:?}
    # No role publishes a port, so only the proxy can reach one.
    DUET_TRUSTED_PROXIES: "*"
  volumes:
    - trainings:/trainings
  depends_on:
    postgres: { condition: service_healthy }
    valkey: { condition: service_healthy }
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  logging: { driver: local }

services:
  api:
    <<: *role
    command: duetmachines serve api --host 0.0.0.0 --port 8700
    deploy: { replicas: 2 }

  gateway:
    <<: *role
    command: duetmachines serve gateway --host 0.0.0.0 --port 8702
    deploy: { replicas: 2 }

  worker:
    <<: *role
    command: duetmachines serve worker
    deploy: { replicas: 2 }

  writer:
    <<: *role
    command: duetmachines serve writer

  scheduler:
    <<: *role
    command: duetmachines serve scheduler

  proxy:
    # Before 2.11.2, a POST that is tried on a second copy fails.
    image: caddy:2.11
    environment:
      DUET_DOMAIN: ${DUET_DOMAIN:?}
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    logging: { driver: local }
    restart: unless-stopped

  postgres:
    image: postgres:17
    command: postgres -c max_connections=300
    environment:
      POSTGRES_USER: duet
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    shm_size: 1gb
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that the image runs for its first set-up listens on a socket only.
      test: pg_isready --host 127.0.0.1 --username duet
      interval: 2s
      retries: 60
    restart: unless-stopped

  valkey:
    image: valkey/valkey:8
    command: valkey-server --appendonly yes --maxmemory-policy noeviction
    volumes:
      - valkey:/data
    healthcheck:
      test: valkey-cli ping | grep -q PONG
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  certificates:
  postgres:
  trainings:
  valkey:
