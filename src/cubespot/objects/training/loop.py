"""The training loop."""

import math
import time
import zlib
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from accelerate import Accelerator
from threadpoolctl import threadpool_limits

from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.files import check_outputs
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
from cubespot.objects.training.run import BEST, LAST, Run
from cubespot.objects.training.scenes import Scene, describe, pixel_moments, survey

_SAVE_EVERY_SECONDS = 30.0
_MOST_EPOCHS, _FEWEST_STEPS = 220, 1000
"""A run limited only by time ends here, if it gets this far: more would overfit."""
_MAX_SETBACKS = 4
_MIN_SCORES = (0.01, 0.5)
_GOOD_ENOUGH = 0.95
_WINDOW_COST = 0.45
"""Predicting on a window costs about this share of training on one."""


def fit(
    training: Dataset,
    validation: Dataset | None,
    out: Path,
    options: TrainOptions,
    *,
    resume: bool,
    overwrite: bool,
    started: float,
) -> Run:
    """Train in `out`. The time budget runs from `started`, a reading of `time.monotonic`."""
    device = find_device(options.device)
    if device.index is not None:
        torch.cuda.set_device(device)
    accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision="no")
    scenes, facts = survey(training, validation)
    labels = b"".join(
        sample.xyxy.tobytes() + sample.labels.tobytes() for sample in training.samples
    )
    state = State(options=options, data=zlib.crc32(labels))
    tensors = None
    if resume:
        model, state, tensors = _resumed(out, state, training, facts["bands"])
        if validation is None and not state.finished:
            state.best = None
    else:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(options.seed)
            model = _new_model(scenes, facts, options)

    learner = Learner(model, accelerator, paper=PRESETS[state.options.preset].paper_recipe)
    if tensors is not None:
        learner.restore(tensors)
    checkpoints = Checkpoints(out, state, writes=accelerator.is_main_process)
    if checkpoints.writes:
        # Another run may have taken the folder while this one was loading.
        check_outputs([out / LAST], overwrite=resume or overwrite)
    # NumPy's idle BLAS threads would spin on the cores that torch needs.
    with threadpool_limits({"libscipy_openblas": 1, "libopenblas": 1}):
        return _Training(learner, Crops(scenes, model), validation, checkpoints, started).run()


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


def _new_model(scenes: list[Scene], facts: dict, options: TrainOptions) -> Sdcm:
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


class _Training:
    def __init__(
        self,
        learner: Learner,
        crops: Crops,
        validation: Dataset | None,
        checkpoints: Checkpoints,
        started: float,
    ) -> None:
        self.learner, self.crops, self.checkpoints = learner, crops, checkpoints
        self.validation = validation
        self.state, self.options = checkpoints.state, checkpoints.state.options
        self.preset = PRESETS[self.options.preset]
        self.losses: list[float] = []

        minutes, epochs = self.options.max_minutes, self.options.epochs
        if minutes is None and epochs is None:
            epochs = self.preset.epochs
            minutes = None if epochs else DEFAULT_MINUTES
        per_step = self.options.batch_size * learner.accelerator.num_processes
        steps = math.ceil((epochs or _MOST_EPOCHS) * crops.per_epoch / per_step)
        windows = sum(
            math.prod(math.ceil(side / crops.span) for side in sample.open().shape[:2])
            for sample in ([] if validation is None else validation.samples)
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

    def run(self) -> Run:
        state = self.state
        if state.finished:
            log.info("The run in %s has already finished.", self.checkpoints.folder)
            return self.checkpoints.finish()
        self._save()
        try:
            self._train()
        except KeyboardInterrupt:
            self._save()
            log.info("Saved step %d. Add --resume to the same command to go on.", state.steps)
            raise
        if self.checkpoints.writes:
            self._validate()
            self._close()
        self.learner.accelerator.wait_for_everyone()
        return self.checkpoints.finish()

    def _train(self) -> None:
        state, saved, validated = self.state, time.monotonic(), self.state.done
        with progress("Training", 1 - state.done) as advance:
            while state.done < 1:
                before = state.done
                self._step()
                advance(state.done - before)
                gap = self.clock.validation_gap()
                if validated + gap <= state.done < 1 - gap / 2:
                    validated = state.done
                    self._validate()
                if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                    self._save()
                    saved = time.monotonic()

    def _step(self) -> None:
        state, learner, accelerator = self.state, self.learner, self.learner.accelerator
        seed = [self.options.seed, accelerator.process_index, state.steps, state.setbacks]
        batch = self.crops.batch(self.options.batch_size, np.random.default_rng(seed))
        peak = (self.options.learning_rate or self.preset.learning_rate) / 2**state.setbacks
        rate = peak * rate_share(state.done, state.steps, paper=learner.paper)
        loss, mistakes = learner.step(batch, rate, state.steps)
        if math.isnan(loss):
            state.setbacks += 1
            if state.setbacks > _MAX_SETBACKS:
                raise self.checkpoints.diverged()
            log.warning("The loss turned NaN at step %d. Going on at half the rate.", state.steps)
            learner.fall_back()
            return
        self.crops.remember(batch, mistakes)
        self.losses.append(loss)
        state.steps += 1
        state.done = self.clock.done_after_step()
        if accelerator.num_processes > 1:
            # Each has its own clock, and all must take the same number of steps.
            own = torch.tensor([state.done], device=learner.device)
            state.done = accelerator.gather(own).max().item()

    def _save(self) -> None:
        self.checkpoints.save_last(self.learner.average, self.learner.state())
        self.clock.tick()

    def _validate(self) -> None:
        if self.validation is None or not self.checkpoints.writes:
            return
        state = self.state
        score = self._score(
            self.learner.average, views=1, step=state.steps, loss=fmean(self.losses[-100:] or [0])
        )
        state.history.append(score)
        log.info(
            "Step %d: loss %.3f, mAP50 %.3f, mAP50:95 %.3f",
            *(score.step, score.loss, score.map50, score.map50_95),
        )
        if state.best is None or score.merit >= state.best.merit:
            state.best = score
            self.checkpoints.save_best(self.learner.average)
        self._save()

    def _close(self) -> None:
        """Mark the best model finished, and make it average views if that pays."""
        state, best = self.state, self.learner.average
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
        assert self.validation is not None
        predictor, samples = Model(model.description, TorchRunner(model)), self.validation.samples
        found = [
            predictor.predict(sample.open(), min_score=SCORING_MIN_SCORE, views=views)
            for sample in samples
        ]
        metrics = evaluate_boxes(found, samples, self.validation.classes)
        return Score(
            step=step,
            loss=loss,
            views=views,
            map50=metrics.map50,
            map50_95=metrics.map50_95,
            # On an easy set the best threshold is the lowest true score, which new scenes miss.
            min_score=float(np.clip(metrics.threshold, *_MIN_SCORES)),
        )
