"""The text of the closing summary and of `coloc status`."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from coloc_dist.store.records import ClassRecord
from coloc_dist.text import cell

if TYPE_CHECKING:
    from coloc_dist.api.submission import Result

MOST_NAMED = 10
MOST_UNUSED = 20


def summary(result: "Result", seconds: float) -> str:
    records, out = result.classes, result.out
    skipped = sum(record.skipped for record in records)
    lines = _what_was_found(result, f"in {seconds:.1f} s ({result.extracted:,} newly extracted).")
    if examples := sum(record.examples for record in records):
        lines.append(f"Used {_count(examples, 'example', 'examples')}, kept in {out}/examples.")
    if unused := result.unused_examples:
        lines.append(f"Did not use {_count(len(unused), 'example', 'examples')}:")
        lines += [f"  {cell(why)}" for why in unused[:MOST_UNUSED]]
        if len(unused) > MOST_UNUSED:
            lines.append(f"  and {len(unused) - MOST_UNUSED:,} more")
    if skipped:
        lines.append(f"Skipped {_count(skipped, 'file', 'files')}: see {out}/skipped.parquet")
        label = next(record.label for record in records if record.skipped)
        first = result.run.table("skipped", label).slice(0, 3).to_pylist()
        lines += [f"  {cell(row['path'])}: {row['reason']}" for row in first]
    doubtful = [f"Check {cell(it.label)}: {'; '.join(it.doubts)}." for it in records if it.doubts]
    failed = [f"Failed {cell(label)}: {reason}" for label, reason in result.failed.items()]
    unmerged = [
        f"Could not finish {cell(it.label)}: {it.unmerged}" for it in records if it.unmerged
    ]
    if prompted := sum(it.prompt_weight > 0 for it in records):
        lines.append(f"Used a prompt for {_count(prompted, 'class', 'classes')}, kept in the run.")
    weak = [f"{cell(it.label)}: {note}." for it in records if (note := _weak_prompt(it))]
    for named in (weak, doubtful, unmerged, failed):
        lines += named[:MOST_NAMED]
        if len(named) > MOST_NAMED:
            lines.append(f"  and {len(named) - MOST_NAMED:,} more: coloc status {shlex.quote(out)}")
    if doubtful:
        lines.append("To steer a class, box every object in a few of its images: --examples PATH")
    if len(result.failed) < len(records):
        lines += [f"Boxes: {out}/boxes.parquet", f"See them: coloc report {shlex.quote(out)}"]
    return "\n".join(lines)


def _what_was_found(result: "Result", cost: str) -> list[str]:
    records = result.classes
    classes = _count(len(records) - len(result.failed), "class", "classes")
    if result.unlabelled:
        found = Counter({cell(it.label): it.images - it.absent for it in records}).most_common()
        counts = [f"{label} {count:,}" for label, count in found[:MOST_NAMED]]
        return [
            f"Looked for {classes} in {_count(result.unlabelled, 'image', 'images')} {cost}",
            f"Images that hold each: {', '.join(counts)}{', ...' if found[MOST_NAMED:] else '.'}",
        ]
    images, absent, unlisted = (
        sum(getattr(record, name) for record in records)
        for name in ("images", "absent", "unlisted")
    )
    lines = [f"Boxed {_count(images, 'image', 'images')} in {classes} {cost}"]
    if unlisted:
        lines.append(f"Found {_count(unlisted, 'object', 'objects')} in other classes' images.")
    if absent:
        lines.append(f"{_count(absent, 'image seems', 'images seem')} to lack the object.")
    return lines


def status_table(records: Sequence[ClassRecord]) -> str:
    width = max((len(cell(record.label)) for record in records), default=0)
    lines = [f"{cell(it.label):<{width}}  {it.state:<7}  {_detail(it)}".rstrip() for it in records]
    states = Counter(record.state for record in records)
    totals = ", ".join(f"{count:,} {state}" for state, count in sorted(states.items()))
    return "\n".join([*lines, totals or "No class has been submitted."])


def _detail(record: ClassRecord) -> str:
    if record.state == "running":
        return f"since {record.since.astimezone():%Y-%m-%d %H:%M:%S}"
    if record.state != "done":
        return record.reason
    stages = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in record.seconds.items())
    return "; ".join(
        [
            f"{_count(record.images, 'image', 'images')}, {record.skipped:,} skipped",
            f"gap {record.gap:.1e} in {_count(record.rounds, 'round', 'rounds')}",
            stages,
            *filter(None, [_weak_prompt(record)]),
            *record.doubts,
            *([f"unfinished: {record.unmerged}"] if record.unmerged else []),
        ]
    )


def _weak_prompt(record: ClassRecord) -> str:
    text, weight = record.prompt, record.prompt_weight
    if not text or weight >= 0.5:
        return ""
    if record.examples:
        return f"the prompt {text!r} counts for {weight:.0%}, beside the examples"
    if weight:
        return f"OWL-ViT is unsure of {text!r} here, so the prompt counts for {weight:.0%}"
    return f"OWL-ViT does not find {text!r} here, so the prompt was not used"


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
