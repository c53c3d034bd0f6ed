# An agent whose only neighbour is the gateway. See docs/deploy.md.
name: wirelatch

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  gateway:
    <<: *confined
    image: wirelatch
    build: ../..
    restart: unless-stopped
    stop_grace_period: 40s
    networks: [agents, data, outside]
    ports: ["127.0.0.1:6488:6488"] # the console
    secrets: [db-password]
    volumes:
      - ./policy:/etc/wirelatch:ro
      - state:/var/lib/wirelatch
    healthcheck:
      test: [CMD, wirelatch, ready]
      interval: 5s
    depends_on:
      db: { condition: service_healthy }

  # Mints a token, and leaves the agent's variables and CA in a volume.
  login:
    <<: *confined
    image: wirelatch
    pull_policy: never
    network_mode: none
    entrypoint: [sh, -ec]
    command:
      - |
        cd /etc/wirelatch-agent
        wirelatch env agent --ttl 24h --dir . > env.new
        mv env.new env.sh
    volumes:
      - ./policy:/etc/wirelatch:ro
      - state:/var/lib/wirelatch
      - login:/etc/wirelatch-agent
    depends_on:
      gateway: { condition: service_healthy }

  # Put your agent's image and command here. This one has psql.
  agent:
    <<: *confined
    image: docker.io/library/postgres:17
    user: "65534:65534"
    networks: [agents]
    entrypoint: [sh, -ec, '. /etc/wirelatch-agent/env.sh; exec "$$@"', sh]
    command: [psql, -c, "SELECT * FROM orders"]
    volumes:
      - login:/etc/wirelatch-agent:ro
    depends_on:
      login: { condition: service_completed_successfully }

  db:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    networks: [data]
    secrets: [db-password]
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD_FILE: /run/secrets/db-password
    volumes:
      - ./shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro
      - db:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, shop]
      interval: 5s
      start_period: 1m

networks:
  agents:
    internal: true # no route out, and no outside names
    enable_ipv6: false
    driver_opts:
      # Otherwise the host has an address here, and the agent reaches its services.
      com.docker.network.bridge.gateway_mode_ipv4: isolated
  data:
    internal: true
  outside: {}

secrets:
  db-password:
    file: secrets/db-password

volumes:
  state: {}
  login: {}
  db: {}
