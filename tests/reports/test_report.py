import shutil

import numpy as np
import pytest

from coloc_dist.errors import ColocError
from coloc_dist.io import Item, fingerprint
from coloc_dist.io.names import EXPORT_MARKER
from coloc_dist.masks import Mask
from coloc_dist.reports import gallery
from coloc_dist.reports.report import report
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run
from tests.evaluation.runs import BOX, ELSEWHERE, Row, make_run, pool, unlisted, write_truth

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A page that may raise no error and ask for nothing but files that exist."""
    page, problems = browser.new_page(offline=True), []
    for event in ("pageerror", "dialog", "requestfailed"):
        page.on(event, lambda problem: problems.append(problem))
    yield page
    page.close()
    assert not problems


@pytest.fixture
def run(tmp_path, photo, clip):
    rows = [Row(photo(f"<b>{n}.jpg"), score=n / 10) for n in (2, 8, 5)]
    rows += [Row(photo("outsider.jpg"), present=False)]
    rows += [Row(clip, frame=f, shot=f // 20, score=0.3) for f in (0, 10, 20)]
    record = {"doubts": ["It splits in two."], "gaps": [1, 0.01, 0], "seconds": {"solve": 1}}
    run = make_run(tmp_path / "run", {MARKUP: rows}, {"/bad.jpg": "<i>empty"}, **record)
    Run.open(run).write_record(ClassRecord(label="cat", state="failed", reason="No memory."))
    return run


def test_a_moved_report_shows_everything_offline(tmp_path, run, page):
    truth = [("<b>8.jpg", "thing", BOX), ("<b>5.jpg", "thing", ELSEWHERE)]
    made = report(run, truth=write_truth(tmp_path / "truth.csv", truth))
    assert made == run / "report/index.html"
    page.goto((made.parent.rename(tmp_path / "moved #1") / "index.html").as_uri())
    assert "Failed: No memory." in page.inner_text(".classes")
    assert "Doubtful: It splits in two." in page.inner_text(".classes")
    assert "50.0" in page.inner_text(".figures")

    page.get_by_role("link", name=MARKUP).click()
    page.wait_for_selector("#above")
    assert page.inner_text("h1") == MARKUP
    assert page.locator("#above .name").all_inner_texts() == ["<b>8.jpg", "<b>5.jpg", "<b>2.jpg"]
    assert page.locator("#above .good").all_inner_texts() == ["IoU 1.00"]
    assert page.locator("#above rect.truth").count() == 2
    drawn, picture = (
        page.locator(f"#above {tag}").first.bounding_box() for tag in ("rect", "image")
    )
    assert (drawn["x"] - picture["x"]) / picture["width"] == pytest.approx(0.1, abs=0.03)
    assert page.locator("#outsiders .name").all_inner_texts() == ["outsider.jpg"]
    assert page.locator(".strip > *").count() == 4
    assert page.locator(".strip > :nth-child(3)").inner_text() == "cut"
    assert "<i>empty" in page.inner_text("#skipped")
    assert len(page.get_attribute("#solver polyline", "points").split()) == 3

    page.locator("input[type=range]").fill("0.5")
    assert page.inner_text("#kept") == "Keeps 2 of 6"
    assert page.locator("#below .name").all_inner_texts() == ["<b>2.jpg"]
    page.locator("#above figure").first.click()
    assert "100 × 80" in page.inner_text("dialog")


def test_long_lists_are_paged_and_large_classes_sampled(tmp_path, photo, page):
    path = photo("a.jpg")
    same = fingerprint(Item(str(path), "image", ""))
    classes = {f"class {n}": [Row(path)] for n in range(120)}
    classes["big"] = [
        Row(f"{path}{n or ''}", score=1 - n / 3000, fingerprint=same) for n in range(3000)
    ]
    page.goto(report(make_run(tmp_path / "run", classes), pictures=320).as_uri())
    assert page.locator(".classes a").count() == 100
    page.get_by_label("Find a class").fill("BIG")
    page.locator(".classes a").click()
    assert page.inner_text("#kept") == "Keeps 3,000 of 3,000"
    assert page.locator("figure").count() == 60
    page.get_by_role("button", name="Next").click()
    assert "61 to 120 of 200" in page.inner_text(".pager")


def test_only_the_chosen_box_and_the_sure_ones_are_drawn(tmp_path, photo, page):
    further = [(ELSEWHERE, 0.9), (ELSEWHERE, 0.5), *[(BOX, 0.49)] * 500]
    rows = [Row(photo(f"{n}.jpg"), score=n / 10, further=further) for n in (1, 4)]
    page.goto(report(make_run(tmp_path / "run", {"dog": rows})).as_uri())
    page.locator(".classes a").click()
    assert page.inner_text(".threshold code") == "coloc export"
    assert page.locator("#above rect").count() == 2
    assert page.get_attribute("#above .further", "d") == "M60 55H90V75H60Z" * 2
    page.locator("input[type=range]").fill("0.3")
    assert "under 0.5, which are not drawn" in page.inner_text(".threshold")


@pytest.mark.parametrize(("score", "shown"), [(0.4, 20), (0.6, 2)])
def test_crowded_images_keep_it_small(tmp_path, photo, monkeypatch, score, shown):
    monkeypatch.setattr(gallery, "MOST_BOXES", 1000)
    rows = [Row(photo(f"{n}.jpg"), further=[(ELSEWHERE, score)] * 499) for n in range(20)]
    made = report(make_run(tmp_path / "run", {"dog": rows}))
    [script] = made.parent.rglob("*.js")
    assert script.read_text().count('"thumbnail"') == shown
    assert script.stat().st_size < 25_000 and made.stat().st_size < 25_000


def test_thumbnails_are_reused(run, caplog):
    folder = report(run).with_name("index-files") / "thumbnails"
    made = {file: file.stat().st_ino for file in folder.iterdir()}
    assert len(made) == 7 and (folder.parent / EXPORT_MARKER).exists()
    report(run)
    assert {file: file.stat().st_ino for file in folder.iterdir()} == made
    assert not caplog.messages


def test_lost_and_changed_files_are_named_and_get_no_picture(tmp_path, run, photo, caplog):
    (tmp_path / "photos/outsider.jpg").unlink()
    photo("other.jpg").replace(tmp_path / "photos/<b>2.jpg")
    made = report(run)
    assert len([*made.parent.rglob("*.jpg")]) == 5
    for text in (caplog.text, made.read_text("utf-8")):
        assert "missing from the report: 2, such as" in text and "changed" in text


def test_a_report_replaces_no_input(tmp_path, photo):
    run = make_run(tmp_path / "run", {"dog": [Row(photo("index-files/thumbnails/1.jpg"))]})
    (tmp_path / "a-files").mkdir()
    truth = write_truth(tmp_path / "a-files/truth.csv", [("1.jpg", "dog", BOX)])
    for to in ("photos", "a.html", "run/boxes.parquet"):
        with pytest.raises(ColocError, match="another place"):
            report(run, truth=truth, to=tmp_path / to, overwrite=True)
    own = photo("b-files/thumbnails/mine.jpg")
    report(run, to=tmp_path / "photos/b.html", overwrite=True)
    assert own.exists()


def test_a_page_elsewhere_is_not_overwritten_unasked(tmp_path, run):
    (own := tmp_path / "index.html").write_text("mine")
    with pytest.raises(ColocError, match="--overwrite"):
        report(run, to=tmp_path)
    assert own.read_text() == "mine"
    assert report(run, to=own, overwrite=True).read_text("utf-8").startswith("<!doctype html>")


def test_masks_and_other_classes_are_drawn(tmp_path, photo, page):
    path, mask = photo("dog.jpg"), Mask(np.ones((5, 8), bool), 12, 20)
    cats = [Row(photo("cat.jpg")), unlisted(path, further=[(BOX, 0.4)]), unlisted("/gone.jpg")]
    made = report(make_run(tmp_path / "run", {"dog": [Row(path, masks=[mask])], MARKUP: cats}))
    page.goto(made.as_uri())
    page.get_by_role("link", name="dog").click()
    assert page.get_attribute("#above .mask", "d") == "M12 20 12 25 20 25 20 20Z"
    assert page.get_attribute("#above .other", "d") == "M60 55H90V75H60Z"
    assert page.text_content("#above text") == MARKUP

    page.go_back()
    page.get_by_role("link", name=MARKUP).click()
    assert page.text_content("#elsewhere text") == "dog"
    assert page.locator("#elsewhere .name").all_inner_texts() == ["dog.jpg"]
    assert page.locator("#elsewhere .further, #above .other").count() == 0
    assert page.inner_text("#kept") == "Keeps 1 of 1"


def test_an_apply_run_spends_its_pictures_on_what_it_found(tmp_path, photo, page):
    scores = {photo(f"{n}.jpg"): (0.9 if n < 5 else n / 200, 0.01) for n in range(80)}
    run = make_run(tmp_path / "run", pool(scores), applied=True)
    truth = write_truth(tmp_path / "truth.csv", [("0.jpg", "cat", BOX), ("9.jpg", "cat", BOX)])
    page.goto(report(run, pictures=60, truth=truth).as_uri())
    assert "cat 5 75 0 0.90 100.0" in " ".join(page.inner_text(".classes").split())
    page.get_by_role("link", name="cat").click()
    assert "the 24 best-scored of 75" in page.inner_text("#outsiders h2")
    assert page.locator("#above figure").count() == 5
    assert page.locator("#outsiders .name").first.inner_text() == "79.jpg"


def test_masks_and_other_classes_keep_it_small(tmp_path, photo, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_BOXES", 1000)
    masks = [Mask(np.random.default_rng(0).random((80, 100)) < 0.3, 0, 0)] * 10
    dogs = [Row(photo(f"{n}.jpg"), further=[(BOX, 0.9)] * 9, masks=masks) for n in range(20)]
    crowd = [((x, y, x + 9, y + 9), 0.9) for x in range(30) for y in range(30)]
    cats = [unlisted(row.path, further=crowd) for row in dogs]
    made = report(make_run(tmp_path / "run", {"dog": dogs, "cat": cats}))
    assert max(script.stat().st_size for script in made.parent.rglob("*.js")) < 60_000


def test_frames_of_one_video_in_several_galleries_get_their_thumbnails(tmp_path, clip):
    dogs = [Row(clip, frame=f, score=f / 50, present=f == 30) for f in (0, 10, 20, 30)]
    cats = [unlisted(clip, 0.5 + f / 100, frame=f) for f in (10, 20)]
    made = report(make_run(tmp_path / "run", {"dog": dogs, "cat": cats}, applied=True))
    assert len([*made.parent.rglob("*.jpg")]) == 4
