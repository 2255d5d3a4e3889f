import tarfile

import pyarrow.parquet as pq
import pytest

from benchmarks.rehearsal import write_imagenet
from jobs import imagenet
from jobs.imagenet_figures import heights

SIZES = {"n00000001": 5, "n00000002": 4, "n00000003": 2}


@pytest.fixture
def study(tmp_path):
    """The last synset, and one image of the second, have no boxes."""
    write_imagenet(tmp_path, SIZES)
    rows = (tmp_path / "boxes.csv").read_text().splitlines()
    (tmp_path / "boxes.csv").write_text("\n".join(rows[:-3]))
    (tmp_path / "is_a.txt").write_text("n00000001 n00000002\nn00000002 n9\nn00000001 n8\n")
    return tmp_path


def test_the_study_on_a_tar_of_tars(study, capsys):
    with tarfile.open(study / "train.tar", "w") as outer:
        for inner in sorted((study / "images").iterdir()):
            outer.add(inner, inner.name)
    imagenet.main(
        f"{study}/train.tar --boxes {study}/boxes.csv --hierarchy {study}/is_a.txt "
        f"--out {study}/run --protocol paper --words 32 --workers 1 --drop-features".split()
    )
    assert "2 classes and 8 images have boxes" in capsys.readouterr().out
    tables = {p.stem: pq.read_table(p).to_pydict() for p in study.glob("run-figures/*.parquet")}
    assert tables["table4"]["published"] == [37.42, 53.2]
    assert sum(tables["figure8a"]["percent"]) == pytest.approx(100)
    assert tables["figure8b"]["height"] == [2, 3]
    first, ours = tables["table4"]["corloc"]
    assert sum(tables["figure9"]["gain"]) / 2 == pytest.approx(ours - first)
    assert len(list(study.glob("run-figures/*.png"))) == 3


def test_a_dry_run_writes_nothing(study, capsys):
    imagenet.main(
        f"{study}/images --boxes {study}/boxes.csv --out {study}/run "
        "--protocol paper --dry-run".split()
    )
    assert "Estimated from 8 images" in capsys.readouterr().out
    assert not (study / "run").exists()


def test_boxes_that_name_a_breed_are_run_and_scored(study):
    (study / "xml").mkdir()
    for row in (study / "boxes.csv").read_text().splitlines()[1:]:
        name = row.partition(",")[0]
        # One class names its breed in every file, the other in a few.
        label = "Maltese_dog" if name.startswith("n00000002") else name[:9]
        label = "English_springer" if name.startswith("n00000001") and name[-1] in "12" else label
        (study / f"xml/{name}.xml").write_text(
            f"<annotation><filename>%s</filename><object><name>{label}</name><bndbox><xmin>1</xmin>"
            "<ymin>1</ymin><xmax>50</xmax><ymax>50</ymax></bndbox></object></annotation>"
        )
    imagenet.main(
        f"{study}/images --boxes {study}/xml --out {study}/run "
        "--protocol paper --words 32 --workers 1".split()
    )
    scored = pq.read_table(study / "run-figures/figure9.parquet").sort_by("label")
    assert scored["images"].to_pylist() == [5, 3]


def test_a_leaf_has_height_one(study):
    assert heights(study / "is_a.txt", ["n00000001", "n00000002", "n8", "n7"]) == [3, 2, 1, 1]


def test_imagenet_as_distributed(shared_data):
    truth = imagenet.read_boxes(shared_data / "imagenet/boxes")
    classes = imagenet.annotated(str(shared_data / "imagenet/images"), truth, None)
    assert [len(paths) for paths in classes.values()] == [80] * 5
