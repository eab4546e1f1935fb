"""Each way that tools lay out a dataset gives the same boxes."""

import numpy as np
import pytest
import tifffile
from label_files import BOXES, boxes_of, coco, cube, voc, voc_text, write, yolo
from PIL import Image

from cubespot.core.errors import OptionError, ReadError
from cubespot.io.labels import dataset_splits, read_dataset

OTHER = {"a": [("buoy", 1, 1, 5, 5)]}
SPLITS = {"train": OTHER, "val": BOXES}


def coco_pair(root):
    coco(root / "train.json", root / "images/train", OTHER)
    coco(root / "val.json", root / "images/val")


def coco_2017(root):
    for split, boxes in SPLITS.items():
        coco(root / f"annotations/instances_{split}2017.json", root / f"{split}2017", boxes)


def coco_in_split_folders(root):
    coco(root / "train/_annotations.coco.json", boxes=OTHER)
    coco(root / "valid/_annotations.coco.json")


def yolo_with_class_list(root):
    for split, boxes in SPLITS.items():
        yolo(root / "images" / split, root / "labels" / split, boxes)
    write(root / "classes.txt", "boat\r\nbuoy\r\n\r\n")


def yolo_config_from_another_machine(root):
    for split, boxes in SPLITS.items():
        yolo(root / "images" / split, root / "labels" / split, boxes)
    config = "path: C:\\sets\\x\ntrain: images/train\nval: images/val\ntest:\n"
    write(root / "data.yaml", config + "names:\n  0: boat\n  1: buoy\n")


def yolo_in_split_folders(root):
    yolo(root / "train/images", root / "train/labels", OTHER)
    yolo(root / "valid/images", root / "valid/labels")
    write(root / "data.yaml", "train: ../train/images\nval: ../valid/images\nnames: [boat, buoy]")


def yolo_with_image_lists(root):
    yolo(root / "images", root / "labels", BOXES | {"c": OTHER["a"]})
    write(root / "t.txt", "./images/c.npy\n")
    write(root / "v.txt", "./images/a.npy\n\n./images/b.npy\n")
    write(root / "set.yml", "train: t.txt\nval: [v.txt]\nnames: [boat, buoy]")


def voc_devkit(root):
    root = root / "VOCdevkit/VOC2007"
    voc(root / "JPEGImages", root / "Annotations", BOXES | {"c": OTHER["a"]})
    for name, ids in {"train": "c", "val": "a\r\nb\r\n", "trainval": "a\nb\nc"}.items():
        write(root / f"ImageSets/Main/{name}.txt", ids)
    write(root / "ImageSets/Main/boat_val.txt", "a  1\nb -1\n")


def voc_in_split_folders(root):
    voc(root / "train", root / "train", OTHER)
    voc(root / "Validation", root / "Validation")


@pytest.mark.parametrize(
    "layout",
    [
        *(coco_pair, coco_2017, coco_in_split_folders, voc_devkit, voc_in_split_folders),
        *(yolo_with_class_list, yolo_config_from_another_machine, yolo_in_split_folders),
        yolo_with_image_lists,
    ],
)
def test_splits(tmp_path, layout):
    layout(tmp_path)
    assert {"train", "val"} <= set(dataset_splits(tmp_path))
    dataset = read_dataset(tmp_path, split="val")
    assert boxes_of(dataset) == BOXES
    assert dataset.split == "val"
    assert (dataset.samples[0].xyxy.dtype, dataset.samples[0].labels.dtype) == ("f4", "i8")
    assert list(boxes_of(read_dataset(tmp_path, split="train")).values()) == [OTHER["a"]]
    with pytest.raises(OptionError, match=r"several splits.*train"):
        read_dataset(tmp_path)
    with pytest.raises(OptionError, match="no 'test' split"):
        read_dataset(tmp_path, split="test")


@pytest.mark.parametrize(
    ("layout", "part"),
    [
        (coco_2017, "annotations/instances_val2017.json"),
        (yolo_with_class_list, "images/val"),
        (yolo_with_class_list, "labels/val"),
        (yolo_in_split_folders, "valid"),
        (yolo_with_image_lists, "v.txt"),
        (voc_devkit, "VOCdevkit/VOC2007/ImageSets/Main/val.txt"),
        (voc_devkit, "VOCdevkit/VOC2007/ImageSets/Main/boat_val.txt"),
    ],
)
def test_one_split_by_its_own_path(tmp_path, monkeypatch, layout, part):
    layout(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert boxes_of(read_dataset(part)) == boxes_of(read_dataset(part, split="train")) == BOXES


def test_labels_beside_their_cubes(tmp_path, monkeypatch):
    yolo(tmp_path, tmp_path)
    write(tmp_path / "classes.txt", "boat\nbuoy")
    write(tmp_path / "README.txt", "Taken in 2020.\n1 flight")
    write(tmp_path / "a.npy.aux.xml", "<PAMDataset/>")
    write(tmp_path / "._a.txt", b"\0\5\x16")
    monkeypatch.chdir(tmp_path)
    assert boxes_of(read_dataset(".")) == BOXES


def test_a_cube_wins_over_its_preview(tmp_path):
    voc(tmp_path, tmp_path)
    Image.new("RGB", (40, 20)).save(tmp_path / "a.jpg")
    assert read_dataset(tmp_path).samples[0].open().shape == (20, 40, 5)
    path = coco(tmp_path / "set.json")
    write(path, path.read_text().replace(".npy", ".jpg"))
    assert read_dataset(path).samples[0].open().shape == (20, 40, 5)


def test_boxes_follow_a_window(tmp_path):
    yolo(tmp_path, tmp_path)
    assert boxes_of(read_dataset(tmp_path, window="1:9,6:25")) == {
        "a": [("0", 0, 1, 6, 6)],
        "b": [],
    }


def test_folders_that_are_no_dataset_or_several(tmp_path):
    cube(tmp_path / "a.npy")
    with pytest.raises(ReadError, match="holds no box labels"):
        read_dataset(tmp_path)
    coco(tmp_path / "north.json")
    coco(tmp_path / "south.json")
    with pytest.raises(ReadError, match=r"several datasets \(north.json, south.json"):
        read_dataset(tmp_path)


def test_hod1(tmp_path, rng):
    root = tmp_path / "VOC2007"
    pages = rng.integers(1, 255, (96, 20, 40), dtype=np.uint8)
    for name, kind in {"000001": "leaf_real_hy", "000002": "pen_screen_hy"}.items():
        write(root / f"Annotations/{name}.xml", voc_text(name, [(kind, 0, 0, 8, 6)]))
        (root / "JPEGImages").mkdir(exist_ok=True)
        tifffile.imwrite(root / f"JPEGImages/{name}.tiff", pages)
    write(root / "ImageSets/Main/trainval.txt", "000001\n")
    write(root / "ImageSets/Main/test.txt", "000002\n")
    train, val = (read_dataset(tmp_path, split=split) for split in ("train", "val"))
    assert boxes_of(train) == {"000001": [("leaf_real_hy", 0, 0, 8, 6)]}
    assert (val.split, val.classes) == ("test", ("pen_screen_hy",))
    np.testing.assert_array_equal(train.samples[0].open().stored(), pages.transpose(1, 2, 0))


def hod3k(root, rng, lines):
    frame = rng.integers(1, 1024, (32, 64), dtype=np.uint16)
    for split, folder in {"train": "raw_hsi_train", "val": "hsi_dataset/HSI/val"}.items():
        renderings = root / "hsi_dataset/hsidetection/sa_information"
        write(renderings / f"labels/{split}/0001.txt", lines)
        for place, image in [
            (root / folder, Image.fromarray(frame)),
            (renderings / "images" / split, Image.new("RGB", (16, 8))),
        ]:
            place.mkdir(parents=True)
            image.save(place / "0001.png")
    return frame


@pytest.mark.parametrize("part", [".", "hsi_dataset", "hsi_dataset/hsidetection/sa_information"])
def test_hod3k(tmp_path, rng, part):
    frame = hod3k(tmp_path, rng, "".join(f"{n} .5 .5 {(n + 1) / 4} .5\n" for n in range(4)))
    for split in ("train", "val"):
        dataset = read_dataset(tmp_path / part, split=split)
        assert dataset.counts() == {"people": 2, "bike": 1, "car": 1}
        assert boxes_of(dataset)["0001"][1] == ("bike", 4, 2, 12, 6)
        np.testing.assert_array_equal(dataset.samples[0].open().stored()[..., 6], frame[1::4, 2::4])


def test_hod3k_names_follow_the_papers_counts(tmp_path, rng):
    lines = [
        f"{label} .5 .5 .5 {n / 4000 + 0.1}\n" for n, label in enumerate([3] * 1094 + [1] * 408)
    ]
    hod3k(tmp_path, rng, "".join(lines))
    assert read_dataset(tmp_path, split="val").counts() == {"people": 0, "bike": 1094, "car": 408}


@pytest.mark.parametrize(("name", "boxes"), [("ships", (218, 60)), ("trees", (723, 216))])
def test_real_sets(data, name, boxes):
    sets = [read_dataset(data / "boxes" / name, split=split) for split in ("train", "val")]
    assert tuple(sum(dataset.counts().values()) for dataset in sets) == boxes
