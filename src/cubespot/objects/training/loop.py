"""The training loop."""

import math
import signal
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.progress import log, progress
from cubespot.engine.devices import find_device
from cubespot.io.labels import Dataset
from cubespot.objects.metrics import evaluate_boxes
from cubespot.objects.model.runner import TorchRunner
from cubespot.objects.model.sdcm import Sdcm
from cubespot.objects.model.stored import place, read_model
from cubespot.objects.predictor import SCORING_MIN_SCORE, Model
from cubespot.objects.training.checkpoints import Checkpoints, Score, State, read_last
from cubespot.objects.training.clock import Clock
from cubespot.objects.training.crops import Crops
from cubespot.objects.training.learner import Learner
from cubespot.objects.training.optimiser import rate_share
from cubespot.objects.training.options import DEFAULT_MINUTES, PRESETS, TrainOptions
from cubespot.objects.training.pretrained import load_pretrained
from cubespot.objects.training.processes import joined
from cubespot.objects.training.run import BEST, LAST, Run, RunFolder
from cubespot.objects.training.scenes import LabelledCube, check_cubes, describe, pixel_moments

_SAVE_EVERY_SECONDS = 30.0
_MOST_EPOCHS, _FEWEST_STEPS = 220, 1000
"""A run limited only by time ends here, if it gets this far: more would overfit."""
_MAX_SETBACKS = 4
_RECENT_LOSSES, _HARD_NEGATIVES = 100, 256
_MIN_SCORES = (0.01, 0.5)
_GOOD_ENOUGH = 0.95
_WINDOW_COST = 0.45
"""Predicting on a window costs about this share of training on one."""


def fit(
    training: Dataset,
    validation: Dataset | None,
    folder: RunFolder,
    options: TrainOptions,
    *,
    resume: bool,
    started: float,
) -> Run:
    """Train in a folder. The time budget runs from `started`, a reading of `time.monotonic`."""
    device = find_device(options.device)
    scenes, held_out, facts = check_cubes(training, validation)
    labels = b"".join(
        sample.xyxy.tobytes() + sample.labels.tobytes() for sample in training.samples
    )
    state = State(options=options, data=zlib.crc32(labels))
    tensors = None
    if resume:
        model, state, tensors = _resumed(folder.work, state, training, facts["bands"])
        if validation is None and not state.finished:
            state.best = None
    else:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(options.seed)
            model = _new_model(scenes, facts, options)

    # NumPy's idle BLAS threads would spin on the cores that torch needs.
    with joined(device) as processes, threadpool_limits({"libscipy_openblas": 1, "libopenblas": 1}):
        learner = Learner(model, processes, paper=PRESETS[state.options.preset].paper_recipe)
        if tensors is not None:
            learner.restore(tensors)
        checkpoints = Checkpoints(folder.work, state, writes=processes.index == 0)
        _Training(learner, Crops(scenes, model), held_out, checkpoints, started).run()
        if checkpoints.writes:
            folder.publish()
        processes.gather(None)
    map50, map50_95 = (state.best.map50, state.best.map50_95) if state.best else (None, None)
    return Run(
        folder.out / BEST, folder.out / LAST, map50, map50_95, state.steps, state.seconds / 60
    )


def _resumed(out: Path, asked: State, training: Dataset, bands: int) -> tuple[Sdcm, State, dict]:
    model, state, tensors = read_last(out)
    if (state.data, model.description.bands) != (asked.data, bands):
        raise MismatchError(
            f"{out / LAST} was trained on other data than {training.path}. "
            "Give the same training set, or start a new run in another --out."
        )
    given = asked.options.model_dump(exclude_defaults=True, exclude={"device", "encoder_weights"})
    if changed := [name for name in given if given[name] != getattr(state.options, name)]:
        raise OptionError(
            f"The run in {out} was started with another {changed[0]}. Leave that option out to "
            "resume it, or start a new run in another --out."
        )
    return model, state, tensors


def _new_model(scenes: list[LabelledCube], facts: dict, options: TrainOptions) -> Sdcm:
    description = describe(scenes, facts, options)
    model = Sdcm(description)
    wavelengths = None if description.wavelengths is None else np.array(description.wavelengths)
    model.filter.fit(*pixel_moments(scenes, description.span), wavelengths)
    if options.pretrained or options.encoder_weights:
        load_pretrained(model, options)
    log.info(
        "Training %.1fM parameters on crops of %d pixels, scaled %.2fx.",
        sum(weight.numel() for weight in model.parameters()) / 1e6,
        description.span,
        description.window / description.span,
    )
    return model


@contextmanager
def _interrupts_held() -> Iterator[list[int]]:
    """Note a first Ctrl-C in a list, since half a step could not be resumed. A second one stops."""
    interrupts: list[int] = []
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield interrupts
        return

    def note(number: int, _: object) -> None:
        interrupts.append(number)
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, note)
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, usual)


class _Training:
    def __init__(
        self,
        learner: Learner,
        crops: Crops,
        validation: list[LabelledCube],
        checkpoints: Checkpoints,
        started: float,
    ) -> None:
        self.learner, self.crops, self.checkpoints = learner, crops, checkpoints
        self.validation = validation
        self.state, self.options = checkpoints.state, checkpoints.state.options
        self.preset = PRESETS[self.options.preset]

        minutes, epochs = self.options.max_minutes, self.options.epochs
        if minutes is None and epochs is None:
            epochs = self.preset.epochs
            minutes = None if epochs else DEFAULT_MINUTES
        per_step = self.options.batch_size * learner.processes.count
        steps = math.ceil((epochs or _MOST_EPOCHS) * crops.per_epoch / per_step)
        windows = sum(
            math.prod(math.ceil(side / crops.span) for side in cube.shape) for cube in validation
        )
        self.clock = Clock(
            self.state,
            seconds=None if minutes is None else 60 * minutes,
            steps=steps if epochs else max(steps, _FEWEST_STEPS),
            validation_steps=_WINDOW_COST * windows / self.options.batch_size,
            # Small objects gain most from views. Models that need no enlarging stay quick.
            tries_views=crops.window > crops.span and not self.preset.paper_recipe,
            last_tick=started,
        )

    def run(self) -> None:
        state = self.state
        if state.finished:
            log.info("The run in %s has already finished.", self.checkpoints.folder)
        else:
            self._save()
            self._train()
            if self.checkpoints.writes:
                self._validate()
                self._close()
        self.checkpoints.finish()

    def _train(self) -> None:
        state, saved = self.state, time.monotonic()
        with progress("Training", 1 - state.done) as advance, _interrupts_held() as interrupts:
            while state.done < 1:
                before = state.done
                self._step()
                advance(state.done - before)
                gap = self.clock.validation_gap()
                if state.validated + gap <= state.done < 1 - gap / 2:
                    state.validated = state.done
                    self._validate()
                if interrupts or time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                    self._save()
                    saved = time.monotonic()
                if interrupts:
                    log.info(
                        "Saved step %d. Add --resume to the same command to go on.", state.steps
                    )
                    raise KeyboardInterrupt

    def _step(self) -> None:
        state, learner, processes = self.state, self.learner, self.learner.processes
        seed = [self.options.seed, processes.index, state.steps, state.setbacks]
        rng = np.random.default_rng(seed)
        batch = self.crops.batch(self.options.batch_size, rng, state.hard_negatives)
        peak = (self.options.learning_rate or self.preset.learning_rate) / 2**state.setbacks
        rate = peak * rate_share(state.done, state.steps, paper=learner.paper)
        # An encoder may drop paths at random, and must do so alike after a resume.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(rng.integers(2**32)))
            loss, false_alarms = learner.step(batch, rate, state.steps)
        if math.isnan(loss):
            state.setbacks += 1
            if state.setbacks > _MAX_SETBACKS:
                raise self.checkpoints.diverged()
            log.warning("The loss turned NaN at step %d. Going on at half the rate.", state.steps)
            learner.fall_back()
            return
        state.losses = [*state.losses, loss][-_RECENT_LOSSES:]
        state.steps += 1
        # Each process has its own clock, and all must take the same number of steps.
        everyone = processes.gather((self.clock.done_after_step(), batch.locate(false_alarms)))
        state.done = max(done for done, _ in everyone)
        found = [place for _, places in everyone for place in places]
        state.hard_negatives = [*state.hard_negatives, *found][-_HARD_NEGATIVES:]

    def _save(self) -> None:
        self.checkpoints.save_last(self.learner.model, self.learner.state())
        self.clock.tick()

    def _validate(self) -> None:
        if not self.validation or not self.checkpoints.writes:
            return
        state = self.state
        score = self._score(
            self.learner.model, views=1, step=state.steps, loss=fmean(state.losses or [0])
        )
        state.history.append(score)
        log.info(
            "Step %d: loss %.3f, mAP50 %.3f, mAP50:95 %.3f",
            *(score.step, score.loss, score.map50, score.map50_95),
        )
        if state.best is None or score.merit >= state.best.merit:
            state.best = score
            self.checkpoints.save_best(self.learner.model)
        self._save()

    def _close(self) -> None:
        """Mark the best model finished, and make it average views if that pays."""
        state, best = self.state, self.learner.model
        if state.best is not None:
            if state.best.step != state.steps:
                best = place(read_model(self.checkpoints.folder / BEST)[0], self.learner.device)
            if views := self.clock.affordable_views():
                score = self._score(best, views=views, step=state.best.step, loss=state.best.loss)
                if score.merit > state.best.merit and state.best.map50 < _GOOD_ENOUGH:
                    log.info("Averaging %d views does better: mAP50 %.3f.", views, score.map50)
                    state.best = score
        self.clock.tick()
        state.finished = True
        self.checkpoints.save_best(best)
        self._save()

    def _score(self, model: Sdcm, *, views: int, step: int, loss: float) -> Score:
        predictor = Model(model.description, TorchRunner(model))
        found = [
            predictor.search(cube.matched, min_score=SCORING_MIN_SCORE, views=views)[0]
            for cube in self.validation
        ]
        samples = [cube.sample for cube in self.validation]
        metrics = evaluate_boxes(found, samples, model.description.classes)
        return Score(
            step=step,
            loss=loss,
            views=views,
            map50=metrics.map50,
            map50_95=metrics.map50_95,
            # On an easy set the best threshold is the lowest true score, which new scenes miss.
            min_score=float(np.clip(metrics.threshold, *_MIN_SCORES)),
        )
