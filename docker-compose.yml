# One machine. docs/clusters.md has the commands.
#
# The folder that compose is started in is mounted at its own path, so the paths in the results
# hold on the host too.

x-coloc: &coloc
  image: coloc_dist
  user: ${COLOC_USER:-1000:1000}
  init: true
  working_dir: ${PWD}
  volumes:
    - ${PWD}:${PWD}
    - weights:/weights

x-health: &health
  test:
    - CMD
    - python
    - -c
    - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8787/health")
  interval: 10s
  timeout: 10s
  start_period: 30s

services:
  scheduler:
    <<: *coloc
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        BASE: ${COLOC_BASE:-python:3.12-slim}
    command: dask scheduler --port 8786 --dashboard-address :8787
    healthcheck: *health
    restart: unless-stopped
    # A scheduler runs any code that is sent to it. Never publish it beyond loopback.
    ports:
      - 127.0.0.1:8786:8786
      - 127.0.0.1:8787:8787

  worker:
    <<: *coloc
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 2GiB --dashboard-address :8787
    healthcheck: *health
    restart: unless-stopped
    deploy:
      replicas: ${COLOC_WORKERS:-2}
    depends_on:
      scheduler:
        condition: service_healthy

  coloc:
    <<: *coloc
    entrypoint: coloc
    profiles: [client]

volumes:
  weights:
