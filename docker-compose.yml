# One machine. docs/clusters.md has the commands.
#
# The folder that compose is started in is mounted at its own path, so the paths in the results
# hold on the host too.
#
# Dask runs any code that is sent to it, and any user of a Linux host can reach a container's
# address. So the containers share one network namespace, and Dask listens on its loopback.

x-coloc: &coloc
  image: ${COLOC_IMAGE:-coloc_dist}
  user: ${COLOC_USER:-1000:1000}
  init: true
  working_dir: ${PWD}
  volumes:
    - ${PWD}:${PWD}
    - weights:/weights
  environment:
    # The dashboard only shows: no proxy, no plugins, and no benchmarks from its hardware page.
    DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: "['distributed.http.health', 'distributed.http.statics']"
    DASK_DISTRIBUTED__WORKER__BLOCKED_HANDLERS: "['benchmark_disk', 'benchmark_memory', 'benchmark_network']"

x-health: &health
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
    command: dask scheduler --host 127.0.0.1 --port 8786 --dashboard-address 0.0.0.0:8787
    extra_hosts:
      - scheduler:127.0.0.1
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8787/health")
    restart: unless-stopped
    ports:
      - 127.0.0.1:${COLOC_DASHBOARD_PORT:-8787}:8787

  worker:
    <<: *coloc
    network_mode: service:scheduler
    command: >-
      dask worker tcp://127.0.0.1:8786 --host 127.0.0.1 --nthreads 1 --memory-limit 2GiB
      --no-dashboard --dashboard-address 127.0.0.1:0 --death-timeout 60
    healthcheck:
      <<: *health
      test:  # a process of this container is connected to the scheduler
        - CMD
        - python
        - -c
        - import psutil; assert any(it.pid and it.raddr[1:] == (8786,) for it in psutil.net_connections())
    restart: unless-stopped
    deploy:
      replicas: ${COLOC_WORKERS:-2}
    depends_on:
      scheduler:
        condition: service_healthy

  coloc:
    <<: *coloc
    network_mode: service:scheduler
    entrypoint: coloc
    profiles: [client]

volumes:
  weights:
