# Opens Compose's scheduler to clients on the host. Every user of the host can then run code in it.
#
# docker compose -f docker-compose.yml -f deploy/publish-scheduler.yml up --detach

services:
  scheduler:
    command: dask scheduler --host 0.0.0.0 --port 8786 --dashboard-address 0.0.0.0:8787
    ports:
      - 127.0.0.1:8786:8786
