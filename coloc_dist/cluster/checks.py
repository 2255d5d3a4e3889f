"""What is checked on a cluster before any work is sent."""

from importlib.metadata import PackageNotFoundError, version

from distributed import Client

from coloc_dist.errors import ColocError
from coloc_dist.io import ClassSource, exists, public
from coloc_dist.recipes.interface import Recipe
from coloc_dist.settings import Settings
from coloc_dist.stages import outline
from coloc_dist.stages.code import code_digest
from coloc_dist.store.run import Run

VERSION = version("coloc_dist")
PROBES = 8  # classes whose data every worker is asked to find at the start


def check_versions(client: Client) -> None:
    """Sends the standard library's function, which a machine without the package can run too."""
    try:
        found = {"The scheduler": client.run_on_scheduler(version, "coloc_dist")}
    except PackageNotFoundError as error:
        found = {"The scheduler": error}
    answers = client.run(version, "coloc_dist", on_error="return")
    found |= {f"Worker {address}": answer for address, answer in answers.items()}
    for who, answer in found.items():
        if answer != VERSION:
            has = f"coloc_dist {answer}" if isinstance(answer, str) else "no coloc_dist"
            raise ColocError(f"{who} has {has}. Install version {VERSION} there, as here.")


def check_code(client: Client, modules: list[str]) -> None:
    """Results are keyed by the client's code, so two checkouts of one version will not do."""
    for address, answer in client.run(code_digest, *modules, on_error="return").items():
        if answer != code_digest(*modules):
            raise ColocError(f"Worker {address} has other code. Install the same coloc_dist there.")


def check_paths_visible(client: Client, run: Run, classes: list[ClassSource]) -> None:
    probes = [source.probe for source in classes[:: len(classes) // PROBES + 1]]
    probes = list(filter(exists, probes))  # what is missing here too fails its own class only
    for address, unseen in client.run(_first_unseen, run, probes).items():
        if unseen:
            raise ColocError(
                f"Worker {address} cannot see {public(unseen)}. Mount it there at the same path, "
                "or use a URL such as s3://."
            )


def check_models(client: Client, settings: Settings) -> None:
    """As tasks, because a download would stall a worker's event loop."""
    tasks = [
        client.submit(_prepare, settings, workers=[address], allow_other_workers=True, pure=False)
        for address in client.nthreads()
    ]
    try:
        client.gather(tasks)
    except ColocError as error:
        raise ColocError(f"On a worker: {error}") from None


def _prepare(settings: Settings) -> None:
    Recipe(settings).prepare()
    if settings.masks:
        outline.prepare(settings)


def _first_unseen(run: Run, probes: list[str]) -> str | None:
    unseen = next((path for path in probes if not exists(path)), None)
    return unseen or (None if run.folder.has("run.json") else str(run.folder))
