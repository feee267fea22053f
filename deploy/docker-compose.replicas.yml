# Serves config/toolproxy.yaml from two replicas, on ports 8080 and 8081, that share Valkey. In this folder:
#
#   for name in TOOLPROXY_API_KEY METRICS_KEY VALKEY_PASSWORD; do echo "$name=$(openssl rand -hex 24)"; done >> .env
#   docker compose -f docker-compose.yml -f docker-compose.replicas.yml up --build
#
# The config can name any variable in .env.
services:
  toolproxy: &replica
    command: [serve, --listen, ":8080"]
    env_file: [{path: .env, required: false}]
    environment:
      TOOLPROXY_API_KEY: ${TOOLPROXY_API_KEY:?put a random admin key in deploy/.env}
      METRICS_KEY: ${METRICS_KEY:?put a random key for Prometheus in deploy/.env}
      STORE_FILE: "" # docker-compose.config.yml sets it, and a store is one or the other
      STORE_URL: valkey://:${VALKEY_PASSWORD:?put a random password in deploy/.env}@valkey:6379
    volumes: ["./config:/etc/toolproxy:ro"]
    depends_on: [valkey]

  toolproxy-2:
    <<: *replica
    extends: {file: docker-compose.yml, service: toolproxy}
    ports: !override ["127.0.0.1:8081:8080"]

  valkey:
    image: docker.io/valkey/valkey:9.0
    # A keyed write runs at most once only while its key is kept: see docs/scaling.md.
    command:
      - valkey-server
      - --requirepass
      - ${VALKEY_PASSWORD}
      - --maxmemory
      - 512mb
      - --maxmemory-policy
      - noeviction
      - --appendonly
      - "yes"
      - --appendfsync
      - always
    volumes: ["valkey:/data"]
    restart: unless-stopped

configs:
  targets:
    content: |
      - targets: ["toolproxy:8080", "toolproxy-2:8080"]
  metrics_key:
    content: ${METRICS_KEY}

volumes:
  valkey:
