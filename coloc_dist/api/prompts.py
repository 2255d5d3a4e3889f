"""The prompt of each class of a command: the one given now, or else the one given before."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from coloc_dist.errors import ColocError
from coloc_dist.io import ClassSource
from coloc_dist.io.folder import Folder
from coloc_dist.pretrained import owlvit
from coloc_dist.settings import Settings
from coloc_dist.stages.code import code_digest
from coloc_dist.store.names import digest
from coloc_dist.store.prompts import Prompt, read_prompts, write_prompt
from coloc_dist.store.run import Run

if TYPE_CHECKING:
    from coloc_dist.cluster.clients import Client

GivenPrompts = str | Mapping[str, str] | Mapping[str | None, str]
"""One text for every class, or texts by label. The one under None is for all the other classes."""


@dataclass(frozen=True)
class Prompts:
    settings: Settings
    texts: Mapping[str, str]
    """By label."""
    changed: Mapping[str, str | None]
    """Those that the run directory has otherwise. None is a forgotten one."""

    def of(self, label: str) -> Prompt | None:
        if label not in self.texts:
            return None
        text, folder = self.texts[label], self.settings.prompt_weights
        key = digest([text, owlvit.CHECKPOINT.digest(folder), code_digest("pretrained.owlvit")])
        return Prompt(text, folder, key)

    def check(self, client: "Client") -> None:
        """On a worker, before any work is done. Only a new text needs the model for that."""
        from coloc_dist.cluster.tasks import DaskWorkers

        if new := sorted({text for text in self.changed.values() if text}):
            folder, device = self.settings.prompt_weights, self.settings.device
            DaskWorkers(client).map(owlvit.check, [new], folder=folder, device=device)

    def save(self, run: Run) -> None:
        for label, text in self.changed.items():
            write_prompt(run, label, text)


def gather_prompts(
    given: GivenPrompts | None,
    forget: bool,
    out: Folder,
    classes: Sequence[ClassSource],
    known: Collection[str],
    settings: Settings,
    is_fitted: bool,
) -> Prompts:
    """For `classes`, which are among the `known` labels of the sources."""
    by_label = _checked({} if given is None else given, known)
    if not (is_fitted and settings.recipe == "dino"):
        if by_label or forget:
            user = f"The {settings.recipe} recipe" if is_fitted else "`apply`"
            raise ColocError(f"{user} has no use for prompts. Leave that option out.")
        return Prompts(settings, {}, {})
    labels = [it.label for it in classes]
    before = read_prompts(out, labels)
    texts = {} if forget else dict(before)
    for label in labels:
        if text := by_label.get(label, by_label.get(None)):
            texts[label] = " ".join(text.replace("{}", label.replace("_", " ")).split()) or label
    if texts:
        owlvit.CHECKPOINT.digest(settings.prompt_weights)  # a folder that lacks a file fails now
    changed = {it: texts.get(it) for it in labels if texts.get(it) != before.get(it)}
    return Prompts(settings, texts, changed)


def _checked(given: GivenPrompts, known: Collection[str]) -> dict[str | None, str]:
    texts: dict = dict(given) if isinstance(given, Mapping) else {None: given}
    for label, text in texts.items():
        if label is not None and label not in known:
            raise ColocError(
                f"--prompt: there is no class {label!r}. "
                f"Name one of the sources', such as {', '.join(map(repr, sorted(known)[:8]))}."
            )
        if not isinstance(text, str) or not text.strip():
            raise ColocError(f"--prompt cannot be {text!r}. Name the object in a few words.")
        if not " ".join(text.split()).isprintable():
            raise ColocError(f"--prompt {text!r} has characters that are not text. Remove them.")
    return texts
