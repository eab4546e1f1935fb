"""Scenes with known answers, and the searches to make in them. Most are simulated."""

from dataclasses import dataclass, replace

import numpy as np
from grounds import NM
from scipy import ndimage

from cubespot.background.whitening import unit_rows
from cubespot.simulation.textures import WIDTHS, fractal, stamp

SQUARE = np.ones((3, 3), bool)
UNSURE = -1


@dataclass(frozen=True)
class Task:
    """One search, with 1 at the material, 0 elsewhere and `UNSURE` where neither can be said."""

    kind: str
    target: np.ndarray
    answer: np.ndarray


@dataclass(frozen=True)
class World:
    scene: str
    """The real scene that it draws on; empty if none."""
    cube: np.ndarray
    tasks: list


@dataclass(frozen=True)
class Humps:
    """A library of smooth spectra, whose few broad features often agree by chance."""

    places: np.ndarray
    width: float
    count: int

    def draw(self, rng, *, living=False):
        centres, widths = rng.uniform(size=self.count), self.width * _spread(rng, 0.2, self.count)
        humps = np.exp(-(((self.places[:, None] - centres) / widths) ** 2))
        return (
            rng.uniform(0.05, 0.2) + humps @ rng.uniform(0.05, 0.45, self.count) / self.count**0.5
        )


def real(ground, library, rng):
    """A scene's own labels: clicks, spectra from the ground, and class means a little wrong."""
    ground = ground.varied(rng, crop=rng.random() < 0.4)
    cube, tasks = ground.cube, []
    sizes = ground.labels.sum(axis=(0, 1))
    present = np.flatnonzero(sizes >= (5 if ground.objects else 100))
    for label in rng.choice(present, 6) if len(present) else ():
        truth = ground.labels[..., label]
        answer = np.where(ground.known, truth, UNSURE)
        measured = len(ground.spectra) and rng.random() < 0.7
        if measured:
            target = ground.spectra[label]
            target = _rough(target, ground, rng, 0.3) if rng.random() < 0.6 else target
            tasks.append(Task("real spectrum", target, answer))
        elif not ground.objects and rng.random() < 0.25:
            tasks.append(Task("real class", _rough(cube[truth].mean(axis=0), ground, rng), answer))
        else:
            kind = "real click" if ground.objects else "real area"
            tasks.append(_click(kind, cube, truth, answer, rng))
    return World(ground.name, cube, tasks)


def objects(ground, library, rng):
    """Things of a few materials, from part of a pixel to a hundred pixels, some of them alike."""
    cube, noise = ground.cube.copy(), _noise_level(ground.cube) * _noise_share(rng)
    blur = rng.choice([0, rng.uniform(0.3, 1.0)], p=[0.25, 0.75])
    materials, covers = [], []
    clicked = rng.random() < 0.35
    for _ in range(rng.integers(1, 4) if clicked else rng.integers(2, 7)):
        material = ground.seen(library.draw(rng)) * _spread(rng, 0.2)
        if materials and rng.random() < 0.3:
            other = materials[rng.integers(len(materials))]
            material = other + rng.uniform(0.15, 0.6) * (material - other)
        # Whoever clicks an aircraft means the others too, which are seldom of quite one paint.
        variety = _between(rng, 0.02, 0.4) if clicked else _between(rng, 0.005, 0.2)
        cover = _place_objects(cube, material, variety, ground, library, noise, blur, rng)
        covers = [*(earlier * (1 - cover) for earlier in covers), cover]
        materials.append(material)
    cube *= _shade(cube.shape[:2], rng)
    tasks = []
    for material, cover in zip(materials, covers, strict=True):
        answer = _holds(cover, ground)
        if clicked and cover.max() > 0.4:
            answer = np.where(ground.labels.any(axis=2) & ground.objects, UNSURE, answer)
            tasks += [_click("click", cube, cover > 0.6 * cover.max(), answer, rng) for _ in "ab"]
        else:
            target = _rough(material, ground, rng)
            for other, elsewhere in zip(materials, covers, strict=True):
                if 0 < np.linalg.norm(other - material) < 1.5 * np.linalg.norm(target - material):
                    answer = np.where((elsewhere > 0.05) & (answer == 0), UNSURE, answer)
            tasks.append(Task("objects", target, answer))
    return World(ground.name, cube, [*tasks, *_absent(ground, library, rng, materials, 3)])


def traces(ground, library, rng):
    """Single pixels that hold a few percent of a material whose spectrum is well known."""
    cube, tasks = ground.cube.copy(), []
    pixels = _valid(cube)
    inverse = np.linalg.pinv(np.atleast_2d(np.cov(pixels.T)), 1e-12, hermitian=True)
    materials = [ground.seen(library.draw(rng)) for _ in range(3)]
    for material in materials:
        apart = material - pixels.mean(axis=0)
        fill = min(_between(rng, 3, 40) / np.sqrt(apart @ inverse @ apart + 1e-9), 1)
        cover = np.zeros(cube.shape[:2])
        count = min(int(_between(rng, 1, 100)), cover.size // 50)
        cover.flat[rng.choice(cover.size, count)] = fill * _spread(rng, rng.uniform(0, 0.3), count)
        if rng.random() < 0.25:
            cover = ndimage.maximum_filter(cover, rng.integers(2, 4))
        cube += cover.clip(0, 1)[..., None] * (material - cube)
        target = _rough(material, ground, rng, 0.1) if rng.random() < 0.3 else material
        tasks.append(Task("traces", target, (cover > 0).astype(int)))
    return World(ground.name, cube, [*tasks, *_absent(ground, library, rng, materials, 3)])


def specks(ground, library, rng):
    """One to four plain pixels, which leave their mark on the statistics of a small scene."""
    if rng.random() < 0.6:
        side = rng.integers(18, 50)
        cut = {
            name: getattr(ground, name)[:side, : side + 8] for name in ("cube", "labels", "known")
        }
        ground = replace(ground, **cut)
    if np.isnan(ground.cube).all():
        return World(ground.name, ground.cube, [])
    cube, material = ground.cube.copy(), ground.seen(library.draw(rng))
    cover = np.zeros(cube.shape[:2])
    cover.flat[rng.choice(cover.size, rng.integers(1, 5))] = min(_between(rng, 0.2, 1.6), 1)
    if rng.random() < 0.2:
        cover = ndimage.maximum_filter(cover, 2)
    noise = _noise_level(cube) * rng.integers(2)
    cube = _mixed(cube, material, cover, noise, rng)
    targets = [material * _spread(rng, 1e-3), _rough(material, ground, rng, 0.3)]
    return World(ground.name, cube, [Task("specks", t, (cover > 0).astype(int)) for t in targets])


def areas(ground, library, rng):
    """One material over 1% to 90% of the scene, whole or as a share of each pixel."""
    shape, material = ground.cube.shape[:2], ground.seen(library.draw(rng))
    field = fractal(shape, rng, size=_between(rng, 1, 80), roughness=rng.uniform(0, 0.5))
    if rng.random() < 0.35:
        field = _rectangles(shape, rng)
    cover = (field > np.quantile(field, 1 - _between(rng, 0.01, 0.92, 0.45))).astype(float)
    if rng.random() < 0.5:
        cover = ndimage.gaussian_filter(cover, rng.uniform(0.3, 1))
    partial = rng.random() < 0.35
    fill = _between(rng, 0.07, 0.9) if partial else 1
    noise = _noise_level(ground.cube) * _noise_share(rng)
    painted = _textured(material, shape, rng)
    cube = _mixed(ground.cube, painted, fill * cover, noise, rng)
    answer = np.where(cover > 0.4, 1, np.where(cover < 0.1, 0, UNSURE))
    tasks = [
        Task("areas", _rough(material, ground, rng, 0.2 if partial else 1), answer) for _ in "ab"
    ]
    if not partial and (answer == 1).any():
        tasks.append(_click("area click", cube, answer == 1, answer, rng))
    return World(ground.name, cube, [*tasks, *_absent(ground, library, rng, [material], 2)])


def land_cover(ground, library, rng):
    """A landscape of several classes, some nearly alike, as crops are."""
    cube, shares, classes = _landscape(ground, library, rng)
    tasks = []
    for label in rng.choice(len(classes), 6):
        share = shares[..., label]
        answer = np.where(share > 0.5, 1, np.where(shares.max(axis=2) > 0.5, 0, UNSURE))
        if (share > 0.5).sum() < 30:
            continue
        if rng.random() < 0.75:
            tasks.append(_click("land click", cube, share > 0.5, answer, rng))
            continue
        target = _rough(classes[label], ground, rng, 0.6)
        alike = np.linalg.norm(classes - classes[label], axis=1) < np.linalg.norm(
            target - classes[label]
        )
        answer = np.where(alike[shares.argmax(axis=2)] & (answer == 0), UNSURE, answer)
        tasks.append(Task("land class", target, answer))
    return World(ground.name, cube, [*tasks, *_absent(ground, library, rng, classes, 1)])


def minerals(ground, library, rng):
    """Rock that shows the features of library minerals, shallower, darker and mixed."""
    low, high = [(1980, 2490), (1980, 2490), (1500, 2490), (400, 2490)][rng.integers(4)]
    nm = np.arange(low, high, rng.choice([7, 10, 10, 15]))
    response = np.exp(-0.5 * ((NM[:, None] - nm) / 4) ** 2)
    spectra = library.spectra @ (response / response.sum(axis=0))
    logs, place = np.log(spectra), np.linspace(-1, 1, len(nm))
    trend = np.polynomial.legendre.legvander(place, 2 + (high - low) // 500)
    features = logs - logs @ np.linalg.pinv(trend).T @ trend.T
    odds = library.mineral * features.std(axis=1).clip(0, 0.08) ** 2
    chosen = rng.choice(len(odds), 14, replace=False, p=odds / odds.sum())
    count, shape = rng.integers(3, 9), tuple(rng.integers(35, 90, 2))
    level, residue = rng.uniform(0.15, 0.5), _tint(len(nm), rng, rng.uniform(0, 0.1))
    residue *= np.exp(-rng.uniform(0, 0.6) * ((place + 1) / 2) ** rng.uniform(3, 12))
    residue *= _spread(rng, _between(rng, 0.001, 0.015), len(nm))
    shares = _shares(shape, count, rng)
    shares += rng.uniform(0, 0.4) * (_shares(shape, count, rng) - shares)
    if rng.random() < 0.5:  # veins and boulders, finer than a pixel's neighbourhood
        shares *= _spread(rng, rng.uniform(0.1, 0.9), shares.shape)
        shares /= shares.sum(axis=2, keepdims=True)
    depth = rng.uniform(0.25, 1, count) * rng.uniform(0.6, 1.1)
    rocks = np.exp(
        depth[:, None] * (logs[chosen[:count]] - logs[chosen[:count]].mean(axis=1)[:, None])
    )
    rocks = [ndimage.gaussian_filter1d(rock, rng.uniform(0.2, 2)) for rock in rocks]
    rocks = np.array([rock * _tint(len(nm), rng, 0.03) for rock in rocks])
    plain = _tint(len(nm), rng, 0.05) + rng.uniform(0, 0.6) * (rocks.mean(axis=0) - 1)
    exposed = (rng.uniform(0.5, 1) + 0.15 * fractal(shape, rng, size=8)).clip(0.2, 1)[..., None]
    cube = level * residue * (exposed * (shares @ rocks) + (1 - exposed) * plain)
    cube *= np.exp(rng.uniform(0.03, 0.25) * fractal(shape, rng, size=6))[..., None]
    if rng.random() < 0.4:
        order = rng.permutation(shape[0])
        cube, shares = cube[order], shares[order]
    shown = np.log(cube.clip(1e-6))
    shown = unit_rows((shown - shown @ np.linalg.pinv(trend).T @ trend.T).reshape(-1, len(nm)))
    cube += level / _between(rng, 30, 400) * rng.standard_normal(cube.shape)
    directions = features / np.linalg.norm(features, axis=1, keepdims=True)
    tasks = []
    for index in [*chosen[: min(count, 5)], *chosen[-2:]]:
        kin = np.flatnonzero(library.families == library.families[index])
        asked = rng.choice(kin) if rng.random() < 0.5 else index
        asked = asked if directions[asked] @ directions[index] > 0.85 else index
        own = shares @ (chosen[:count] == index)
        twins = shares @ (directions[chosen[:count]] @ directions[index] > 0.75)
        holds = (own > 0.3) & ((shown @ directions[index]).reshape(shape) > 0.45)
        answer = np.where(holds, 1, np.where(twins > 0.15, UNSURE, 0))
        tasks.append(Task("minerals" if own.any() else "absent", spectra[asked], answer))
    return World("", cube, tasks)


def plain(ground, library, rng):
    """One surface and its noise, which must list nothing but what was put there."""
    shape, bands = tuple(rng.integers(20, 130, 2)), int(_between(rng, 3, 200))
    level = _tint(bands, rng, rng.choice([0, 0.1, 0.5]))
    noise = _tint(bands, rng, rng.choice([0, 0, 0.5])) / _between(rng, 1.5, 300)
    values = rng.standard_normal((*shape, bands))
    if rng.random() < 0.2:
        values = rng.uniform(-1.7, 1.7, values.shape)
    if rng.random() < 0.3:
        values += _between(rng, 0.3, 5) * rng.standard_normal((*shape, 1)) * level
    if rng.random() < 0.1:
        level, noise = 0 * level, noise / noise.mean()
    cube, targets = level + noise * values, []
    for _ in range(6):
        away = np.log(_tint(bands, rng, 1)) if rng.random() < 0.4 else rng.standard_normal(bands)
        targets.append(level + noise * _between(rng, 2.5, 200) * away / np.linalg.norm(away))
    answers = np.zeros((len(targets), *shape), int)
    for number, target in enumerate(targets[: rng.integers(4)]):
        held = np.zeros(shape, bool)
        held.flat[rng.choice(held.size, int(_between(rng, 1, 1 + held.size / 300)))] = True
        held = ndimage.maximum_filter(held, rng.choice([1, 1, 2, 3, 4]))
        fill = min(_between(rng, 4.5, 100) / np.linalg.norm((target - level) / noise), 1)
        whole = target + noise * values[held] * rng.integers(2)
        cube[held] = whole if rng.random() < 0.4 else cube[held] + fill * (target - cube[held])
        answers[:number, held] = 0
        answers[number, held] = 1
        # With so few bands, two of the spectra may point the same way.
        alike = unit_rows((targets - level) / noise) @ unit_rows((target - level) / noise) > 0.9
        alike[number] = False
        answers[alike[:, None, None] & held] = UNSURE
    return World("", cube, [Task("plain", *pair) for pair in zip(targets, answers, strict=True)])


def artificial(ground, library, rng):
    """Ground with no real clutter, and the library that it is made of."""
    shape = tuple(rng.integers(18, 110, 2))
    bands = int(_between(rng, 3, 200))
    last = rng.choice([1000, 2450])
    response = np.exp(-0.5 * ((NM[:, None] - np.linspace(420, last, bands)) / 4) ** 2)
    if rng.random() < 0.45:
        library = Humps((NM - 420) / (last - 420), _between(rng, 0.04, 0.3), rng.integers(1, 6))
    ground = replace(
        ground,
        name="",
        cube=np.zeros((*shape, bands)),
        labels=np.zeros((*shape, 0), bool),
        known=np.ones(shape, bool),
        response=response / response.sum(axis=0),
        black=np.zeros(bands),
        white=np.ones(bands),
    )
    classes = np.array(
        [ground.seen(library.draw(rng, living=True)) for _ in range(rng.integers(1, 9))]
    )
    cube = rng.dirichlet(np.full(len(classes), _between(rng, 0.3, 3)), shape) @ classes
    if rng.random() < 0.4:
        cube = _shares(shape, len(classes), rng) @ classes
    elif rng.random() < 0.3:
        cube = ndimage.gaussian_filter(cube, (*[rng.uniform(0.5, 3)] * 2, 0))
    cube *= _spread(rng, rng.choice([0, 0.03, 0.15]), (*shape, 1))
    cube += (
        (rng.random() > 0.1)
        * cube.mean()
        / _between(rng, 5, 1000)
        * rng.standard_normal(cube.shape)
    )
    return replace(ground, cube=cube.astype(np.float32)), library


def _landscape(ground, library, rng):
    shape, pixels = (
        ground.cube.shape[:2],
        _valid(ndimage.uniform_filter(np.nan_to_num(ground.cube), (3, 3, 1))),
    )
    classes = []
    from_library, related = rng.random() < 0.35, rng.uniform(0, 0.8)
    for _ in range(int(_between(rng, 2, 17))):
        if from_library:
            spectrum = ground.seen(library.draw(rng, living=True))
        else:
            tried = pixels[rng.integers(len(pixels), size=4)]
            gaps = [np.linalg.norm(tried - other, axis=1) for other in classes] or [np.ones(4)]
            spectrum = tried[np.min(gaps, axis=0).argmax()]
        if classes and rng.random() < related:
            other = classes[rng.integers(len(classes))]
            spectrum = (other + _between(rng, 0.03, 0.4) * (spectrum - other)) * _tint(
                len(other), rng, 0.01
            )
        classes.append(spectrum)
    classes = np.array(classes)
    shares = _shares(shape, len(classes), rng)
    strength = _between(rng, 0.01, 0.25)
    cube = shares @ classes * _textured(np.ones(classes.shape[1]), shape, rng, strength)
    for other in classes[rng.integers(len(classes), size=3)]:
        weeds = fractal(shape, rng, size=_between(rng, 3, 40)).clip(0)[..., None]
        cube += strength * rng.uniform(0, 0.8) * weeds * (other - cube)
    clutter = np.nan_to_num(ground.cube - ndimage.uniform_filter(ground.cube, (5, 5, 1)))
    cube += _between(rng, 0.02, 0.5) * clutter
    cube += _noise_level(ground.cube) * _between(rng, 0.5, 3) * rng.standard_normal(cube.shape)
    return cube, shares, classes


def _shares(shape, count, rng):
    """(rows, cols, count) abundances: fields with edges, or classes that shade into each other."""
    if rng.random() < 0.5:
        size, roughness = _between(rng, 6, 50), rng.uniform(0, 0.5)
        fields = [fractal(shape, rng, size=size, roughness=roughness) for _ in range(count)]
        odds = np.exp(_between(rng, 1.5, 8) * (np.dstack(fields) + rng.normal(0, 0.4, count)))
        return odds / odds.sum(axis=2, keepdims=True)
    seeds = rng.uniform(0, shape, (int(count * _between(rng, 1, 6)), 2))
    offsets = np.abs(np.indices(shape).transpose(1, 2, 0)[..., None, :] - seeds)
    field = (offsets.max(axis=3) if rng.random() < 0.5 else np.hypot(*offsets.T).T).argmin(axis=2)
    own = np.eye(count)[np.arange(len(seeds)) % count]
    own += _between(rng, 0.01, 0.3) * rng.dirichlet(np.ones(count), len(seeds))
    shares = (own / own.sum(axis=1, keepdims=True))[field]
    return ndimage.gaussian_filter(shares, (*[rng.uniform(0.1, 1)] * 2, 0))


def _rectangles(shape, rng):
    """A field that is highest about a few points, and falls off in squares or stripes."""
    seeds = rng.uniform(0, shape, (rng.integers(1, 5), 2))
    offsets = np.abs(np.indices(shape).transpose(1, 2, 0)[..., None, :] - seeds.round())
    return -(offsets * [rng.choice([0, 1, 1, 2]), 1]).max(axis=3).min(axis=2) + 0.0


def _place_objects(cube, material, variety, ground, library, noise, blur, rng):
    """Paint objects into the cube, and return the share of each pixel that they cover."""
    shape = cube.shape[:2]
    length = _between(rng, 1, min(12, min(shape) / 4))
    count = max(min(int(_between(rng, 1, 80)), int(0.03 * shape[0] * shape[1] / length**2)), 1)
    kind = rng.choice(["rectangle", "rectangle", "ellipse", "cross"])
    fill = 1 if rng.random() < 0.7 else rng.uniform(0.2, 1)
    centre, reach = rng.uniform(0, shape), _between(rng, 8, 200)
    cover, shadow = np.zeros(shape), rng.uniform(0.2, 0.7) * (rng.random() < 0.3)
    for _ in range(count):
        size = length * _spread(rng, 0.3)
        patch = np.ones([max(round(size), 1)] * 2)
        if blur:
            patch = stamp(kind, size, size * rng.uniform(*WIDTHS[kind]), rng.uniform(0, 3.2), rng)[
                0
            ]
        patch = ndimage.gaussian_filter(np.pad(fill * patch, 2), blur)[: shape[0], : shape[1]]
        room = np.subtract(shape, patch.shape) + 1
        top, left = (rng.normal(centre, reach) % room).astype(int)
        place = np.s_[top : top + patch.shape[0], left : left + patch.shape[1]]
        own = material * _tint(len(material), rng, variety) * _spread(rng, 1.5 * variety)
        if rng.random() < 2 * variety:  # another paint on part of it
            own = own + rng.uniform(0, 0.3 + variety) * (ground.seen(library.draw(rng)) - own)
        cube[place] *= 1 - shadow * np.roll(patch, (1, 1), (0, 1))[..., None]
        painted = own * _spread(rng, 1.5 * variety, (*patch.shape, 1))
        cube[place] = _mixed(cube[place], painted, patch, noise, rng)
        cover[place] += patch * (1 - cover[place])
    return cover


def _holds(cover, ground):
    """An object's pixels and its rim hold the material, as far as it shows in them."""
    most = ndimage.maximum_filter(cover, 5)
    holds = (cover > 0.08 * most) & (cover > 0.03)
    return np.where(holds, 1, np.where(cover > 0.01, UNSURE, 0))


def _mixed(below, painted, cover, noise, rng):
    """Replace a share of each pixel, and give back the noise that went with it."""
    cover = cover[..., None]
    fresh = np.sqrt((1 - (1 - cover) ** 2).clip(0)) * noise * rng.standard_normal(below.shape)
    return below + cover * (painted - below) + fresh


def _textured(material, shape, rng, strength=None):
    """(rows, cols, bands): a material whose brightness and tint vary from place to place."""
    strength = _between(rng, 0.003, 0.15) if strength is None else strength
    size = _between(rng, 0.5, 30)
    fields = np.dstack(
        [fractal(shape, rng, size=size, roughness=rng.uniform(0.2, 0.8)) for _ in range(4)]
    )
    tints = [np.log(_tint(len(material), rng, strength / 4)) for _ in range(3)]
    return material * np.exp(fields @ np.vstack([np.full(len(material), strength), *tints]))


def _shade(shape, rng):
    if rng.random() > 0.15:
        return 1
    field = fractal(shape, rng, size=60, roughness=0)
    lit = np.where(field > rng.uniform(0, 1), rng.uniform(0.08, 0.6), 1)
    return lit[..., None].astype(np.float32)


def _click(kind, cube, truth, answer, rng):
    """A pixel well inside the material."""
    depth = ndimage.distance_transform_edt(truth & np.isfinite(cube[..., 0])).clip(0, 2) ** 3
    if not depth.any():
        return Task(kind, np.ones(cube.shape[2]), np.full(truth.shape, UNSURE))
    row, col = np.unravel_index(rng.choice(depth.size, p=depth.ravel() / depth.sum()), depth.shape)
    return Task(kind, cube[row, col].astype(np.float32), answer)


def _absent(ground, library, rng, present, count):
    """Searches for materials that are not there."""
    tasks, pixels = [], _valid(ground.cube)[::3]
    for _ in range(count):
        target, unlike = ground.seen(library.draw(rng)) * _spread(rng, 0.2), np.array(present)
        if rng.random() < 0.15:  # like the ground, but further off than a library would be
            tint = _tint(len(target), rng, _between(rng, 0.15, 0.6))
            target, unlike = rng.choice(pixels) * tint, np.vstack([unlike, pixels])
        if (unit_rows(unlike) @ unit_rows(target)).max() < np.cos(0.12):
            tasks.append(Task("absent", target, np.zeros(ground.cube.shape[:2], int)))
    return tasks


def _rough(material, ground, rng, strength=1.0):
    """The spectrum as a library has it: other light, tint, haze, band errors and wavelengths."""
    if rng.random() < 0.2:
        return material
    bands, size = len(material), strength * _between(rng, 0.1, 1)
    shifted = np.interp(
        np.arange(bands) + size * rng.normal(0, bands / 400), np.arange(bands), material
    )
    haze = size * rng.normal(0, 0.03) * ground.white * _tint(bands, rng, 0.3)
    speckle = _spread(rng, size * _between(rng, 0.002, 0.05), bands)
    return shifted * _spread(rng, 0.2 * size) * _tint(bands, rng, 0.12 * size) * speckle + haze


def _tint(bands, rng, strength):
    """(bands,) factors that change smoothly with wavelength."""
    orders = np.arange(1, 9)
    waves = np.cos(np.pi * np.outer(orders, np.linspace(0, 1, bands)))
    return np.exp(strength * 1.15 * (rng.standard_normal(8) / orders) @ waves)


def _noise_level(cube):
    """(bands,): what is left of each band when it is predicted from the others."""
    pixels = _valid(cube)[::3]
    spread = pixels.std(axis=0) + 1e-9
    correlation = np.atleast_2d(np.cov((pixels / spread).T)) + 1e-7 * np.eye(len(spread))
    left = spread / np.sqrt(np.diag(np.linalg.inv(correlation)))
    return np.minimum(left, 0.2 * np.abs(pixels).mean())


def _noise_share(rng):
    return rng.choice([0, 1, _between(rng, 0.3, 4)], p=[0.15, 0.5, 0.35])


def _valid(cube):
    pixels = cube.reshape(-1, cube.shape[2])
    return pixels[np.isfinite(pixels[:, 0]) & pixels.any(axis=1)].astype(float)


def _between(rng, low, high, power=1.0):
    """A number whose logarithm is uniform, or leans high for a power under 1."""
    return low * (high / low) ** (rng.random() ** power)


def _spread(rng, strength, size=None):
    return np.exp(rng.normal(0, strength, size))


def draw_world(grounds, library, seed):
    """One world of any kind."""
    rng = np.random.default_rng(seed)
    kinds = [real, objects, traces, areas, land_cover, minerals, plain]
    make = kinds[rng.choice(len(kinds), p=[0.125, 0.34, 0.11, 0.135, 0.135, 0.095, 0.06])]
    make = specks if seed % 8 == 7 else make
    usable = [
        ground
        for ground in grounds.values()
        if (ground.labels.size if make is real else min(ground.cube.shape[:2]) > 50)
    ]
    ground = usable[rng.integers(len(usable))]
    unreal = {objects: 0.25, areas: 0.25, traces: 0.35, specks: 0.7}
    if make in unreal and rng.random() < unreal[make]:
        ground, library = artificial(ground, library, rng)
    elif make is not real:
        ground = ground.varied(rng)
    if np.isfinite(ground.cube[..., 0]).mean() < 0.3:
        return World(ground.name, ground.cube, [])
    return make(ground, library, rng)
