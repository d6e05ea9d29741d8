# docker compose up --detach --scale worker=4
# docker compose exec service cat /data/admin.token
name: sdp

x-part: &part
  image: sdp:local
  pull_policy: never
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # it rotates, and the default does not
  volumes: ["certs:/certs:ro"]
  depends_on:
    certs: {condition: service_completed_successfully}

x-cluster: &cluster
  SDP_CERTS: /certs
  SDP_SCHEDULER: tls://scheduler:8786

x-health: &health
  test: [CMD, python, -m, worker.health]
  interval: 30s
  timeout: 10s
  start_period: 30s

services:
  certs:
    <<: *part
    build: . # once, for all four
    command: [sdp, certs, /certs]
    restart: "no"
    volumes: ["certs:/certs"]
    depends_on: {}

  scheduler:
    <<: *part
    command: [sdp, scheduler, --host, scheduler, --port, "8786"]
    environment: *cluster
    healthcheck: *health

  worker:
    <<: *part
    command: [sdp, worker, "tls://scheduler:8786", --workers, "1"]
    environment: *cluster
    healthcheck: *health
    scale: 2

  service:
    <<: *part
    command: [sdp, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *cluster
      SDP_DATA_DIR: /data
      SDP_TOKEN: ${SDP_TOKEN:-}
    ports: ["${SDP_PUBLISH:-127.0.0.1:8000}:8000"]
    volumes: ["certs:/certs:ro", "data:/data"]
    stop_grace_period: 30s
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]

volumes:
  certs:
  data:
