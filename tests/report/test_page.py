"""The report, as a reader uses it in a browser."""

import csv
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

import cubespot
from cubespot.materials import page as review
from cubespot.objects.page import boxes_page
from cubespot.report import page as pages
from cubespot.report.overview import overview
from cubespot.report.page import render
from cubespot.report.preview import preview
from cubespot.report.table import Table
from cubespot.runs.record import read_run

HOSTILE = ["</script><script>alert(1)</script>", "=1+1 <img src=x onerror=alert(1)> {{7*7}}"]
YELLOW = (255, 214, 10)


def column(tab, title):
    titles = [text.strip() for text in tab.locator("#list th").all_text_contents()]
    return tab.locator(f"#list td:nth-child({titles.index(title) + 1})").all_text_contents()


def slide(tab, end):
    tab.locator("#slider").fill(tab.get_attribute("#slider", end))


def picture(tab, canvas="#map"):
    return tab.eval_on_selector(canvas, "canvas => canvas.toDataURL()")


def hover(tab, right=0, down=0):
    """The row and column under the pointer, when it is so far from the middle of the map."""
    box = tab.locator("#map").bounding_box()
    tab.mouse.move(box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 + down)
    return [int(part.split()[1]) for part in tab.text_content("#position").split(",")]


def plots(tab, line, spectrum):
    path = tab.get_attribute(f"[data-line={line}]", "d").replace("h0", "").replace("M", "L")
    heights = [float(point.split(",")[1]) for point in path.split("L")[1:]]
    return np.corrcoef(heights, np.delete(spectrum, 5))[0, 1] < -0.995


def middle_colour(tab):
    return tab.eval_on_selector(
        "#map",
        "c => [...c.getContext('2d').getImageData(c.width / 2 + 2, c.height / 2 + 2, 1, 1).data]",
    )


@pytest.fixture(scope="module")
def known(result, with_scores):
    """Three detections, and one candidate at row 20, column 70."""
    layers = np.where(np.isnan(result.maps.planes), np.nan, 0)
    layers[0, 10:13, 20:24], layers[1, 30:32, 8:10], layers[0, 40, 61] = 3, 2.5, 2
    layers[1, 20, 70] = 0.8
    return with_scores(result, layers, [1, 1])


@pytest.fixture(scope="module")
def report(known, tmp_path_factory):
    truth = np.zeros((60, 80), bool)
    truth[10:13, 20:24] = truth[5, 5] = True
    return known.save(tmp_path_factory.mktemp("report"), truth=truth) / "report.html"


def test_it_opens_on_the_saved_detections_and_the_decisions(show, report, known):
    tab = show(report)
    with (report.parent / "detections.csv").open() as file:
        saved = list(csv.DictReader(file))
    assert column(tab, "Material") == [row["material"] for row in saved] == ["blue", "red", "blue"]
    for title in ("Row", "Col", "Score"):
        assert list(map(float, column(tab, title))) == [float(row[title.lower()]) for row in saved]
    assert tab.locator("#decisions li").all_text_contents() == list(known.notes)
    assert column(tab, "On truth") == ["yes", "no", "no"]
    assert tab.locator("#metrics dt").count() == 6
    assert tab.eval_on_selector("#accuracy img", "image => image.naturalWidth") > 0


def test_the_slider_changes_the_list_and_the_overlay(show, report):
    tab = show(report)
    slide(tab, "min")
    assert column(tab, "Col")[3:] == ["70.0"]
    assert "1 candidate" in tab.text_content("#count")
    tab.click("#list tr.candidate")
    painted = middle_colour(tab)
    tab.click("#reset")
    assert len(column(tab, "Col")) == 3
    assert painted[0] > middle_colour(tab)[0] + 40
    slide(tab, "max")
    assert tab.text_content("#count") == "0 of 3 detections"
    assert tab.is_visible("#nothing-here") and not tab.is_visible("#nothing-saved")


def test_unconfirmed_objects_show_on_request(show, known, with_scores, tmp_path):
    layers = known.maps.planes.copy()
    layers[0, 30, 40] = 2.2  # bare ground
    tab = show(with_scores(known, layers, [1, 1], confirm=True).save(tmp_path) / "report.html")
    assert read_run(tmp_path)["unconfirmed"] == 1
    assert column(tab, "#") == ["1", "2", "3"]
    hidden = middle_colour(tab)
    tab.click("text=Show 1 unconfirmed")
    assert column(tab, "#") == ["1", "2", "3", "?4"]
    assert middle_colour(tab)[0] > hidden[0] + 20
    tab.click("#reset")
    slide(tab, "min")
    assert column(tab, "#")[3:] == ["?4", "?5"]


def test_sorting_and_filtering(show, report):
    tab = show(report)
    tab.click("th:has-text('Col')")
    assert column(tab, "#") == ["2", "1", "3"]
    tab.click("th:has-text('Col')")
    assert column(tab, "#") == ["3", "1", "2"]
    tab.select_option("#kind", label="red (1)")
    assert column(tab, "Material") == ["red"]
    assert tab.text_content("#threshold") == "1.00 (fitted)"


def test_picking_shows_that_detections_chip_and_spectrum(show, report, values):
    tab = show(report)
    chip = picture(tab, "#chip")
    tab.click("#list tbody tr >> nth=1")
    assert picture(tab, "#chip") != chip
    assert tab.text_content("#chosen") == "Detection 2: red"
    assert hover(tab, -2, -2) == [30, 8]
    pixel, ground = values[30, 8], values[28, 8]
    lines = {"pixel": pixel, "target": pixel, "around": ground, "scene": np.nanmean(values, (0, 1))}
    assert all(plots(tab, line, spectrum) for line, spectrum in lines.items())
    tab.keyboard.press("ArrowDown")
    assert tab.text_content("#chosen") == "Detection 3: blue"
    tab.click("label:has-text('Difference')")
    assert plots(tab, "pixel", values[40, 61] - ground) and not plots(tab, "pixel", values[40, 61])


def test_zoom_pan_and_clicking_on_the_map(show, report):
    tab = show(report)
    box = tab.locator("#map").bounding_box()
    scale = min((box["width"] - 16) / 80, (box["height"] - 16) / 60)
    assert hover(tab, 21.5 * scale, 10.5 * scale) == [40, 61]
    tab.mouse.down()
    tab.mouse.up()
    assert tab.text_content("#chosen") == "Detection 3: blue"
    tab.click("#zoom-in")
    assert hover(tab, 21.5 * scale, 10.5 * scale) == [36, 53]
    tab.mouse.down()
    hover(tab)
    tab.mouse.up()
    assert hover(tab) == [36, 53]
    tab.click("#zoom-fit")
    assert hover(tab, 2, 2) == [30, 40]


def test_each_view_draws_something_else(show, report):
    tab = show(report)
    seen = {picture(tab)}
    for control in ("Score map", "Scene only", "Truth mask"):
        tab.click(f"label:has-text('{control}')")
        seen.add(picture(tab))
    assert len(seen) == 4


def test_an_empty_list_explains_itself(show, known, with_scores, tmp_path):
    tab = show(with_scores(known, known.maps.planes, [4, 4]).save(tmp_path) / "report.html")
    assert tab.text_content("#headline") == "No detections"
    assert "cubespot sensitivity" in tab.inner_text("#empty")
    tab.click("#reveal")
    assert column(tab, "Material") == ["blue", "red", "blue", "red"]


def test_names_stay_text(show, scene_file, paints, tmp_path):
    file = shutil.copy(scene_file, tmp_path / "<img src=x onerror=alert(1)>.tif")
    named = [replace(paint, name=name) for paint, name in zip(paints, HOSTILE, strict=True)]
    result = replace(cubespot.detect(file, named, method="mf"), notes=tuple(HOSTILE))
    tab = show(result.save(tmp_path) / "report.html")
    assert set(column(tab, "Material")) == set(HOSTILE)
    assert tab.locator("#decisions li").all_text_contents() == HOSTILE
    assert tab.text_content("header b") == file.name
    assert (tab.locator("script").count(), tab.locator("img").count()) == (2, 0)
    with (tmp_path / "detections.csv").open() as table:
        assert {row["material"] for row in csv.DictReader(table)} == {HOSTILE[0], f"'{HOSTILE[1]}"}


def test_two_results_in_one_notebook_keep_apart(show, known, with_scores, tmp_path):
    one = with_scores(replace(known, names=(HOSTILE[0],)), known.maps.planes[:1], [1])
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f"<meta charset=utf-8>{known._repr_html_()}{one._repr_html_()}", "utf-8")
    tab = show(notebook, "iframe")
    first, second = (tab.frame_locator(f"iframe >> nth={n}") for n in (0, 1))
    for frame in (first, second):
        frame.locator("body[data-ready]").wait_for()
    slider = first.locator("#slider")
    slider.fill(slider.get_attribute("max"))
    assert first.locator("#count").text_content() == "0 of 3 detections"
    assert second.locator("#count").text_content() == "2 detections"
    assert second.locator("h1").text_content() == f"Search for {HOSTILE[0]}"


def test_boxes_have_the_same_page(show, scene_file, tmp_path):
    xyxy = np.array([[20, 10, 24, 13], [8, 30, 10, 32], [1, 1, 9, 9]], np.float32)
    scores = np.array([0.9, 0.35, 0.12], np.float32)
    table = Table(cubespot.open_cube(scene_file), ["ship", HOSTILE[0], "ship"], scores, xyxy)
    page = boxes_page(table, classes=["ship", HOSTILE[0]], threshold=0.35)
    (tmp_path / "report.html").write_text(render(page), "utf-8")
    tab = show(tmp_path / "report.html")
    assert column(tab, "Class") == ["ship", HOSTILE[0]]
    slide(tab, "min")
    assert column(tab, "Score") == ["0.90", "0.35", "0.12"]
    assert tab.is_visible("#chip") and not tab.is_visible("#plot")
    assert (np.asarray(overview(page)) == YELLOW).all(axis=2).sum() > 300


def test_one_pixel_survives_a_reduced_picture(show, with_scores, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(review, "preview", partial(preview, max_pixels=50_000))
    cube = rng.random((3001, 200, 3), np.float32)
    cube[1501, 101] = (9, 0.01, 9)
    layers = rng.random((1, 3001, 200))
    layers[0, 1501, 101] = 5
    with_scores(cubespot.detect(cube, method="rx"), layers, [2]).save(tmp_path)
    with Image.open(tmp_path / "overview.png") as image:
        brightness = np.asarray(image)[115:-90, 308:408].astype(int).sum(axis=2)
    assert (brightness > 650).sum() == 1
    tab = show(tmp_path / "report.html")
    centre = "c => [...c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data]"
    assert tab.eval_on_selector("#chip", centre) == [255, 0, 255, 255]
    tab.click("label:has-text('Score map')")
    brightest = """c => {
        const pixels = c.getContext('2d').getImageData(0, 0, c.width, c.height).data;
        return pixels.some((red, at) => at % 4 == 0 && red == 252 && pixels[at + 2] > 150
                                        && pixels[at + 2] < 190);
    }"""
    assert tab.eval_on_selector("#map", brightest)


def test_a_long_list_is_cut_and_says_so(show, known, tmp_path, monkeypatch):
    for module in (pages, review):
        monkeypatch.setattr(module, "MAX_DETECTIONS", 2)
    tab = show(known.save(tmp_path) / "report.html")
    assert column(tab, "#") == ["1", "2"]
    assert tab.text_content("#headline") == "3 detections"
    assert "All are in detections.csv" in tab.inner_text("#results")


def test_noise_that_does_not_compress_stays_under_ten_megabytes(with_scores, rng):
    cube = rng.integers(1, 255, (3000, 1000, 3), np.uint8)
    result = cubespot.detect(cube[:30, :30], cube[0, :2], method="mf")
    result = with_scores(result, result.maps.planes, [9, 9])
    page = review.result_page(result)
    layers = rng.random((2, 3000, 1000), np.float32)
    overlay = review.make_overlay(layers, [0.1, 0.1])
    html = render(replace(page, picture=preview(cubespot.open_cube(cube)), overlay=overlay))
    assert 2e6 < len(html) < 5.5e6  # the rest is for a full list, with its spectra and chips


@pytest.mark.parametrize(
    ("scene", "target"),
    [
        ("hysu-full.tif", "scenes/hysu-field-spectra.txt"),
        ("sandiego-1.mat", None),
        ("enmap-potsdam.tif", "formats/sli/library_berlin.sli:tartan"),
    ],
)
def test_real_scenes(show, data, tmp_path, scene, target):
    wanted = {"target": data / target} if target else {"target_pixel": (10, 87)}
    result = cubespot.detect(data / "scenes" / scene, **wanted)
    tab = show(result.save(tmp_path) / "report.html")
    found = [detection.row for detection in result.detections()]
    assert list(map(float, column(tab, "Row"))) == pytest.approx(found, abs=0.06)
    slide(tab, "min")
    assert len(column(tab, "Row")) > len(found)
    assert tab.locator("#spectrum path").count() == 4
