"""Untidy labels give the right boxes; wrong ones give an error with the file and the cause."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_files import (
    BOXES,
    CLASSES,
    boxes_of,
    coco,
    coco_document,
    cube,
    voc,
    voc_text,
    write,
    yolo,
    yolo_text,
)

from cubespot.core.errors import CubespotError, MismatchError, ReadError
from cubespot.io.labels import read_dataset


def edited_coco(folder, edit):
    path = coco(folder / "set.json")
    document = coco_document()
    edit(document)
    return write(path, json.dumps(document))


def named_yolo(folder):
    yolo(folder, folder)
    write(folder / "data.yaml", "train: .\nnames: [boat, buoy]\n")


def test_boxes_are_fitted_to_the_image_and_each_change_is_noted(tmp_path):
    untidy = [(-5, 2, 6, 30), (50, 2, 60, 8), (3, 3, 3, 9), (12, 9, 8, 4), (12, 9, 8, 4)]
    boxes = {"a": [("boat", *box) for box in untidy], "b": []}
    dataset = read_dataset(coco(tmp_path / "set.json", boxes=boxes))
    assert boxes_of(dataset) == {
        "a": [("boat", 0, 2, 6, 20), *[("boat", 8, 4, 12, 9)] * 2],
        "b": [],
    }
    assert dataset.samples[1].xyxy.shape == (0, 4)
    for cause in ("wholly outside", "cut at the edge", "no area", "Repeated", "no boxes"):
        assert sum(cause in note and ": 1 (first in" in note for note in dataset.notes) == 1


def test_boxes_in_other_units_are_refused(tmp_path):
    boxes = {"a": [("boat", 5e5 + n, 4e6, 5e5 + 30, 4e6 + 30) for n in range(3)]}
    with pytest.raises(MismatchError, match=r"3 of the 3 boxes.*a\.npy.*map units"):
        read_dataset(coco(tmp_path / "set.json", boxes=boxes))


def test_labels_drawn_on_an_enlarged_preview_are_scaled(tmp_path):
    path = edited_coco(tmp_path, lambda d: d["images"][0].update(width=80, height=40))
    assert boxes_of(read_dataset(path))["a"][0] == ("boat", 2, 1, 6, 3.5)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d["images"][0].update(width=20, height=40), "a.npy is 20 wide and 40 high"),
        (lambda d: d["images"][0].update(file_name="gone.tif"), "names the image 'gone.tif'"),
        (lambda d: d["images"][1].update(file_name="may/a.npy"), "both 'a.npy' and 'may/a.npy'"),
        (lambda d: d["images"][1].update(id=0), "Two images .* have the id 0"),
        (lambda d: d["annotations"][1].update(category_id=3), "Annotation 2 .* category id 3"),
        (lambda d: d["annotations"][0].update(image_id=9), "image id 9"),
        (lambda d: d["annotations"][0].update(bbox=[1, 2, 3]), "'bbox' of annotation 1"),
        (lambda d: d["annotations"][0].update(bbox=[1, 2, 3, float("nan")]), "'nan'"),
        (lambda d: d.pop("images"), "not a COCO dataset"),
        (lambda d: d.update(images=[], annotations=[]), "lists no images"),
    ],
)
def test_wrong_coco(tmp_path, edit, message):
    with pytest.raises(CubespotError, match=message) as error:
        read_dataset(edited_coco(tmp_path, edit))
    assert "set.json" in str(error.value)


@pytest.mark.parametrize(
    "edit",
    [
        lambda d: d["images"][0].update(file_name="C:\\Users\\me\\scans\\A.NPY"),
        lambda d: d["images"][0].update(id="0", width="40", height=20.0),
        lambda d: d["annotations"][0].update(bbox=["4", "2,0", 8, 5], category_id=7.0),
        lambda d: d["annotations"][0].update(bbox=[], segmentation=[[4, 2, 12, 3, 6, 7]]),
        lambda d: d["annotations"].append(d["annotations"][0] | {"iscrowd": 1}),
        lambda d: d["categories"].reverse(),
    ],
)
def test_untidy_coco(tmp_path, edit):
    dataset = read_dataset(edited_coco(tmp_path, edit))
    assert boxes_of(dataset) == BOXES
    assert list(dataset.classes) == CLASSES


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace(" ", "\t").replace(".", ","),
        lambda text: text.replace(" ", ";").replace(".", ",") + ";;;;\n",
        lambda text: text.replace(" ", ","),
        lambda text: text.replace(" ", ", "),
        lambda text: "Harbour labels\nclass x y w h\n" + text + "# checked",
        lambda text: "2024 survey, 3 May\n" + text,
        lambda text: text.replace("\n", " 0.93\n"),
        lambda text: "boat" + text[1:],
        lambda text: "0 .1 .1 .3 .1 .2 .35\n" + text.splitlines()[1],
    ],
)
def test_untidy_yolo(tmp_path, resave):
    named_yolo(tmp_path)
    write(tmp_path / "a.txt", resave(yolo_text(BOXES["a"])))
    assert boxes_of(read_dataset(tmp_path)) == BOXES


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.txt", "2 .5 .5 .1 .1", r"line 1 of .*a\.txt is 2, .* to 1 \(boat, buoy\)"),
        ("a.txt", "0 .5 .5 .1", "4 values on line 1"),
        ("a.txt", "0 20 10 4 4", "not in fractions"),
        ("a.txt", "0 .5 .5 .1 .1".encode("utf-16"), "not UTF-8"),
        ("a.txt", " " * (9 << 20), "larger than 8 MB"),
        ("c.txt", "0 .5 .5 .1 .1", r"c\.txt has no image"),
        ("data.yaml", "train: gone\nnames: [a]", "names 'gone'"),
        ("data.yaml", "train: .\nnames: {1: a, 2: b}", "from 0 with no gap"),
        ("data.yaml", "train: .\nnames: " + "[" * 5000, "not valid YAML"),
        ("data.yaml", "train: .\nnames: !!python/object/apply:print [[x]]", "list of class names"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_wrong_yolo(tmp_path, name, contents, message):
    named_yolo(tmp_path)
    write(tmp_path / name, contents)
    with pytest.raises(ReadError, match=message):
        read_dataset(tmp_path)


def test_voc_corners_counted_from_zero(tmp_path):
    boxes = [("boat", 0, 2, 12, 7), ("boat", 3, 3, 9, 9)]
    cube(tmp_path / "a.npy")
    write(tmp_path / "a.xml", voc_text("a", boxes, first=0))
    assert boxes_of(read_dataset(tmp_path)) == {"a": boxes}


def test_a_copied_voc_file_does_not_label_the_wrong_image(tmp_path):
    voc(tmp_path, tmp_path)
    write(tmp_path / "c.xml", voc_text("a", BOXES["b"]))
    with pytest.raises(ReadError, match=r"c\.xml both describe a\.npy"):
        read_dataset(tmp_path)


def test_entity_bomb(tmp_path):
    voc(tmp_path, tmp_path)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    write(tmp_path / "a.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e12;</a>')
    with pytest.raises(ReadError, match=r"a\.xml defines XML entities"):
        read_dataset(tmp_path)


def test_mixed_band_counts(tmp_path):
    path = coco(tmp_path / "set.json")
    cube(tmp_path / "b.npy", bands=4)
    with pytest.raises(MismatchError, match=r"b\.npy has 4 bands, but a\.npy has 5"):
        read_dataset(path)


def test_with_classes(tmp_path):
    dataset = read_dataset(coco(tmp_path / "set.json"))
    assert dataset.with_classes(["raft", "Buoy", "boat"]).samples[0].labels.tolist() == [2, 1]
    with pytest.raises(MismatchError, match=r"set\.json has a box of class 'buoy' in a\.npy"):
        dataset.with_classes(["boat"])


def test_numbered_classes_take_a_models_names(tmp_path):
    write(tmp_path / "classes.txt", "of\nanother\ndataset")
    yolo(tmp_path / "set", tmp_path / "set")
    assert boxes_of(read_dataset(tmp_path / "set").with_classes(CLASSES)) == BOXES


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    root = tmp_path_factory.mktemp("sets")
    coco(root / "coco/set.json")
    named_yolo(root / "yolo")
    voc(root / "voc", root / "voc")
    return root


def assert_sound_or_refused(path, contents):
    original = path.read_bytes()
    write(path, contents)
    try:
        dataset = read_dataset(path.parent)
    except CubespotError as error:
        assert len(str(error)) < 1000
        return
    finally:
        write(path, original)
    for sample in dataset.samples:
        left, top, right, bottom = sample.xyxy.T
        assert ((left >= 0) & (left < right) & (right <= 40)).all()
        assert ((top >= 0) & (top < bottom) & (bottom <= 20)).all()
        assert set(sample.labels) <= set(range(len(dataset.classes)))


PIECES = st.binary(max_size=4) | st.sampled_from(
    [b"-", b"e999", b"nan", b"\n", b"[", b"{}", b'"', b"null", b"../", b"<", b"&a", b"9" * 400]
)


@pytest.mark.parametrize("name", ["coco/set.json", "yolo/a.txt", "yolo/data.yaml", "voc/a.xml"])
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), PIECES), max_size=3))
def test_damaged_files(sets, name, edits):
    contents = (sets / name).read_bytes()
    for place, length, piece in edits:
        start = int(place * len(contents))
        contents = contents[:start] + piece + contents[start + length :]
    assert_sound_or_refused(sets / name, contents)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)
FIELDS = [(part, key) for part, entries in coco_document().items() for key in entries[0]]


@given(st.sampled_from([*FIELDS, ("annotations", "iscrowd")]), JSON)
def test_any_value_in_any_coco_field(sets, field, value):
    document = coco_document()
    document[field[0]][0][field[1]] = value
    assert_sound_or_refused(sets / "coco/set.json", json.dumps(document))


def test_class_names_typed_in_two_ways_are_one_class(tmp_path):
    voc(tmp_path, tmp_path, {"a": [("Boat", 1, 1, 5, 5)], "b": [("boat ", 2, 2, 6, 6)]})
    assert read_dataset(tmp_path).counts() == {"Boat": 2}
