"""The papers' experiments, each on a tiny generated set in its data set's layout."""

import numpy as np
import pytest
from distributed import Client
from PIL import Image
from scipy.io import savemat

from coloc_dist import Run, evaluate, read_truth
from jobs import object_discovery, papers, pascal07, pascal_6x2, youtube_objects

BOX = [16, 12, 48, 36]
ONE_BASED = [17, 13, 48, 36]


@pytest.fixture(scope="module")
def cluster():
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=1, **loopback) as client:
        yield client.scheduler.address


@pytest.fixture
def run(cluster, tmp_path, capsys):
    """Run a job, and return its last table's cells by the first word of each line."""

    def run(job, data, *more):
        options = ["--out", tmp_path / "out", "--recipe", "sift", "--scheduler", cluster, *more]
        job.main([*map(str, [data, *options])])
        lines = map(str.split, capsys.readouterr().out.splitlines())
        return {words[0]: words[1:] for words in lines if words}

    return run


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def photo(path, seed, shown=True):
    pixels = np.random.default_rng(seed).integers(90, 110, (48, 64, 3), np.uint8)
    if shown:
        pixels[12:36, 16:48] = 250, 40, 40
        pixels[12:36:4, 16:48] = 20
    save(path, pixels)


@pytest.fixture
def voc(tmp_path):
    things = [("horse", "Left", 0, 0)] * 2 + [("horse", "Left", 1, 0), ("horse", "Left", 0, 1)]
    things += [("dog", "Left", 0, 0), ("horse", "Right", 0, 0), ("horse", "Left", 0, 0)]
    voc = tmp_path / "VOC2007"
    for folder in ("Annotations", "ImageSets/Main"):
        (voc / folder).mkdir(parents=True)
    for number, (name, pose, truncated, difficult) in enumerate(things):
        photo(voc / f"JPEGImages/{number}.jpg", number)
        # The dog's truth is off the object, so that the means differ.
        box = [1, 1, 4, 4] if name == "dog" else ONE_BASED
        corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box)
        (voc / f"Annotations/{number}.xml").write_text(
            f"<annotation><object><name>{name}</name><pose>{pose}</pose>"
            f"<truncated>{truncated}</truncated><difficult>{difficult}</difficult>"
            f"<bndbox>{corners}</bndbox></object></annotation>"
        )
    for part, ids in {"train": "0 1 2", "val": "3 4 5", "trainval": "0 1 2 3 4 5"}.items():
        (voc / f"ImageSets/Main/{part}.txt").write_text(ids.replace(" ", "\n"))
    return voc


def test_the_protocols(voc):
    def ids(classes):
        return {label: "".join(path.stem for path in paths) for label, paths in classes.items()}

    assert ids(pascal_6x2.six_by_two(voc)) == {"horse_left": "01", "horse_right": "5"}
    assert ids(papers.pascal07(voc)) == {"horse": "0125", "dog": "4"}


def scored(tmp_path, truth):
    """Each class's figures in the job's last run."""
    classes = evaluate(tmp_path / "out/run", truth).classes.to_pylist()
    return {row["label"]: row for row in classes}


def test_pascal_6x2(run, voc, tmp_path):
    table = run(pascal_6x2, voc)
    full = scored(tmp_path, voc)["horse_left"]["corloc"]
    assert table["horse_left"][2:] == [f"{full:.1f}", "12.5", "37.5", "43.8"]
    assert table["bus_left"][:3] == ["-"] * 3
    ablated = [Run.open(folder).settings for folder in (tmp_path / "out/run/earlier").iterdir()]
    assert [settings["discriminability"] for settings in ablated] == [0, 0]
    assert sorted(bool(settings["similarity"]) for settings in ablated) == [False, True]


def test_pascal07(run, voc, tmp_path):
    table = run(pascal07, voc, "--boxes", 5)
    images = evaluate(tmp_path / "out/run", voc).images.to_pylist()
    *train, val = (row["hit"] for row in images if row["label"] == "horse")
    horse = 100 * np.mean([*train, val])
    expected = [horse / 2, 50, horse, 100 * np.mean(train), 50 * val]
    assert table["default"][:5] == [f"{value:.1f}" for value in expected]
    assert table["5"][-3:] == ["-", "51.0", "-"]


def test_object_discovery(run, tmp_path):
    for label in object_discovery.LABELS:
        for number in range(5):
            mask = np.zeros((48, 64), np.uint8)
            mask[12:36, 16:48] = 255 * (number > 0)
            photo(tmp_path / f"data/{label}100/{number:04d}.jpg", number, shown=number > 0)
            save(tmp_path / f"data/{label}100/GroundTruth/{number:04d}.png", mask)
    table = run(object_discovery, tmp_path / "data")
    car = scored(tmp_path, tmp_path / "data")["Car"]
    assert (car["images"], car["outsiders"], car["upper_bound"]) == (4, 1, 100)
    assert table["Car"][:3] == [f"{car[name]:.1f}" for name in object_discovery.FIGURES]
    assert table["Car"][-1] == "93.3"
    assert Image.open(tmp_path / "out/noise.png").size == (1200, 400)


def test_youtube_objects(run, voc, tmp_path):
    for video in range(3):
        shot = tmp_path / f"data/dog/data/{video:04d}/shots/001"
        for frame in range(1, 12):
            photo(shot / f"frame{frame:04d}.jpg", video)
        cells = np.empty(1, object)
        cells[0] = np.array([48, 13, 17, 36])
        if video:
            savemat(shot / "frame0004.jpg_sticks.mat", {"coor": cells})
        (shot.parent / "002").mkdir()
    table = run(youtube_objects, tmp_path / "data", "--voc", voc)
    dog = scored(tmp_path, tmp_path / "out/truth.csv")["dog"]
    assert (dog["images"], dog["upper_bound"]) == (2, 100)
    assert table["dog"][3:] == [f"{dog['corloc']:.1f}", "38.3", "38.3", "33.9", "35.6"]
    frames = Run.open(tmp_path / "out/run").table("images")["frame"].to_pylist()
    assert frames == [None, 0, 10, 0, 10]


def test_youtube_objects_version_2(tmp_path):
    data = tmp_path / "data"
    for number in range(1, 7):
        photo(data / f"cat/{number:08d}.jpg", number)
    for folder in ("Ranges", "GroundTruth/cat"):
        (data / folder).mkdir(parents=True)
    savemat(data / "Ranges/ranges_cat.mat", {"ranges": [[1, 3], [2, 6], [1, 1]]})
    records = np.array([("cat00000005", np.uint16([ONE_BASED]))], [("im", "O"), ("boxes", "O")])
    savemat(data / "GroundTruth/cat/bb_gtTest_cat.mat", {"bb_gtTest": records})
    (shot,) = youtube_objects.prepare(data, tmp_path / "out")["cat"]
    assert sorted(int(link.resolve().stem) for link in shot.iterdir()) == [3, 4, 5, 6]
    truth = read_truth(tmp_path / "out/truth.csv")
    assert truth.boxes("cat", str(shot), 2, 64, 48).tolist() == [BOX]
