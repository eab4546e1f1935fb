"""Pascal VOC: an XML file for each image. HOD-1 unpacks in this layout."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from cubespot.core.errors import ReadError
from cubespot.io.labels.assemble import Box, Labelled, Labels
from cubespot.io.labels.images import ImageFinder, child, listing, stem
from cubespot.io.labels.text import number, read_bytes, read_lines

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_IMAGE_FOLDERS = ("JPEGImages", "images", "cubes")
# GDAL and EnMAP keep their own XML beside a cube.
_SIDECARS = (".aux.xml", "metadata.xml")


def annotations_in(folder: Path) -> list[Path]:
    """The XML label files directly in a folder."""
    files = [path for path in listing(folder) if path.suffix.lower() == ".xml"]
    return [path for path in files if not path.name.lower().endswith(_SIDECARS)]


def read_voc_list(path: Path, folder: Path) -> Labels:
    """Read the annotations in `folder` that an ImageSets/Main/*.txt file lists."""
    held = {stem(file.stem): file for file in annotations_in(folder)}
    files = []
    for line in read_lines(path):
        # A list for one class follows each name with 1, 0 or -1.
        name = line if stem(line) in held else line.rsplit(maxsplit=1)[0]
        if stem(name) not in held:
            raise ReadError(
                f"{path} lists '{line[:200]}', which has no XML file in {folder}. "
                "Put it there, or remove the line."
            )
        files.append(held[stem(name)])
    return read_voc(list(dict.fromkeys(files)))


def read_voc(files: Sequence[Path]) -> Labels:
    """Read annotation files of one folder."""
    if not files:
        return Labels("Pascal VOC", [], [])
    folder = files[0].absolute().parent
    nearby = [child(base, name) for base in (folder, folder.parent) for name in _IMAGE_FOLDERS]
    by_split = child(folder.parent.parent, "images")
    finder = ImageFinder([folder, *nearby, by_split and by_split / folder.name, folder.parent])
    images = [_read_file(path, finder) for path in files]
    owners: dict[Path, Path] = {}
    for entry in images:
        if (owner := owners.setdefault(entry.image, entry.label_file)) != entry.label_file:
            raise ReadError(
                f"{owner} and {entry.label_file} both describe {entry.image.name}. "
                "Add the image that is missing, or remove one of the two."
            )
    boxes = [box for entry in images for _, box in entry.boxes]
    # The format counts whole pixels from 1, with both ends included. Many tools write edges.
    if any(min(box[:2]) < 1 or not all(value.is_integer() for value in box) for box in boxes):
        note = "Some corners are 0 or fractions, so all are read as pixel edges counted from 0."
    else:
        note = "Corners are read as whole pixels counted from 1, as Pascal VOC defines them."
        for entry in images:
            entry.boxes = [(name, _edges(box)) for name, box in entry.boxes]
    classes = sorted({name for entry in images for name, _ in entry.boxes})
    return Labels("Pascal VOC", classes, images, [note])


def _edges(box: Box) -> Box:
    return min(box[::2]) - 1, min(box[1::2]) - 1, max(box[::2]), max(box[1::2])


def _read_file(path: Path, finder: ImageFinder) -> Labelled:
    root = _parse(path)
    # People rename files and leave <filename> as it was, so the XML file's own name comes first.
    image = finder.get(path.stem) or finder.find(_text(root, "filename") or path.stem, path)
    entry = Labelled(image, path)
    width, height = _text(root, "size/width"), _text(root, "size/height")
    if width and height:
        entry.size = (
            number(width, f"The width in {path}"),
            number(height, f"The height in {path}"),
        )
    for position, item in enumerate(root.iterfind("object"), start=1):
        where = f"object {position} in {path}"
        if not (name := _text(item, "name")):
            raise ReadError(f"There is no <name> for {where}. Add its class.")
        if item.find("bndbox") is None:
            raise ReadError(f"There is no <bndbox> for {where}. Export upright boxes.")
        left, top, right, bottom = (
            number(_text(item, f"bndbox/{tag}"), f"<{tag}> of {where}") for tag in _CORNERS
        )
        entry.boxes.append((name, (left, top, right, bottom)))
    return entry


def _parse(path: Path) -> Element:
    contents = read_bytes(path)
    try:
        root = fromstring(contents.lstrip())
    except DefusedXmlException:
        raise ReadError(
            f"{path} defines XML entities, which labels never need and which can exhaust memory. "
            "Remove its <!DOCTYPE> part."
        ) from None
    except (ParseError, ValueError, LookupError) as error:
        raise ReadError(f"{path} is not valid XML ({error}). Correct it.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise ReadError(
            f"{path} is not a Pascal VOC file, which starts with <annotation>. "
            "Move it out of the folder, or export the labels as Pascal VOC, COCO or YOLO."
        )
    return root


def _text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()
