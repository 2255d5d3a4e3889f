"""Run on SLURM, with a job for each few workers. Start it on a node that may call sbatch.

python deploy/slurm.py /shared/photos /shared/runs/photos --queue batch --jobs 16
"""

import argparse
import tempfile

import dask
from dask_jobqueue import SLURMCluster
from distributed import Client

from coloc_dist import colocalize
from coloc_dist.cluster.tls import ClusterSecurity

CORES = 8


def make_cluster(queue: str, folder: str, host: str | None = None) -> SLURMCluster:
    """`folder` is private. Dask imports from it, and its default may belong to another user."""
    dask.config.set({"distributed.scheduler.http.routes": []})
    return SLURMCluster(
        queue=queue,
        cores=CORES,
        processes=CORES,  # one thread a worker
        memory=f"{2 * CORES}GiB",
        walltime="04:00:00",
        # Workers retire before their job is killed, and `adapt` replaces them.
        worker_extra_args=["--lifetime", "225m", "--lifetime-stagger", "5m", "--no-dashboard"],
        job_script_prologue=[
            "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES=[]",
            'export DASK_TEMPORARY_DIRECTORY="$(mktemp -d)"',
            """trap 'rm -rf "$DASK_TEMPORARY_DIRECTORY"' EXIT""",
        ],
        security=ClusterSecurity.temporary(),  # so that other users cannot send it code
        scheduler_options={
            "host": host,
            "dashboard": False,
            "dashboard_address": "127.0.0.1:0",
            "local_directory": folder,
        },
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="on a disk that the nodes share, or a URL")
    parser.add_argument("out", help="likewise")
    parser.add_argument("--queue", required=True)
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--host", help="this node's address, as the other nodes reach it")
    parser.add_argument("--recipe", default="dino")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        make_cluster(options.queue, folder, options.host) as cluster,
        Client(cluster) as client,
    ):
        cluster.adapt(minimum_jobs=options.jobs, maximum_jobs=options.jobs)
        client.wait_for_workers(1)
        result = colocalize(options.source, options.out, client=client, recipe=options.recipe)
    print(result)
    for label, reason in result.failed.items():
        print(f"Failed {label}: {reason}")
    raise SystemExit(bool(result.failed))


if __name__ == "__main__":
    main()
