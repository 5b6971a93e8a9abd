# The HTTP API and the console on this host's loopback, with Redis as the store.
services:
  portero:
    build: {context: ., dockerfile: Containerfile}
    command: [serve, --no-sip]
    environment:
      PORTERO_STORE__REDIS: redis://:${REDIS_PASSWORD:?set it to a random word}@redis:6379
      PORTERO_HTTP__TOKEN: ${PORTERO_HTTP__TOKEN:?set it to 24 random characters or more}
      PORTERO_HTTP__LISTEN: 0.0.0.0:8080
      PORTERO_HTTP__PLAIN_OFF_LOOPBACK: "true"  # the port is published on loopback alone
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["state:/var/lib/portero"]  # the sealing key, and the models
    depends_on: [redis]
    stop_grace_period: 50s
    restart: on-failure
  redis:
    image: redis:7.2
    command: [--appendonly, "yes", --appendfsync, always, --requirepass, "${REDIS_PASSWORD}"]
    volumes: ["store:/data"]
    restart: on-failure
volumes:
  state:
  store:
