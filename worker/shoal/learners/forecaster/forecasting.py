"""One forecast: every expert's view of every step, blended. It changes nothing in the model."""

from shoal.kernels.arrays import Bytes, Floats
from shoal.kernels.compiled import inlined, merged
from shoal.kernels.spans import copy_bytes
from shoal.learners.forecaster import additive, counts, mixer, sequences
from shoal.learners.forecaster import history as histories
from shoal.learners.forecaster.context import Context, Workspace, context_at
from shoal.learners.forecaster.history import FLAGS, FORECAST, HEAD, History
from shoal.learners.forecaster.memory import FIRST_CLASS, VIEWS, Memory, Shape
from shoal.learners.forecaster.seasons import count_season, cycle_of
from shoal.learners.forecaster.shares import add_scaled, as_view, likeliest, set_scaled, total_of

TRANSITIONS, TREND, QUICK, STEADY, SEQUENCES, RECENT, USUAL, SEASON = range(VIEWS)


@merged
def forecast(
    memory: Memory,
    shape: Shape,
    history: History,
    age: int,
    viewed_step: int,
    work: Workspace,
    predicted: Bytes,
    probabilities: Floats,
) -> None:
    """Forecast from a period. The latest period's origin keeps the forecast, for scoring and for the mixer."""
    context = context_at(memory, shape, history, age, False, work)
    for segment in range(shape.segments):
        sequences.assign(memory.clusters, context, segment, work.chances[segment])
    origin, end = history.origins[age], FIRST_CLASS + shape.classes
    for step in range(shape.horizon):
        segment = ((step + 1) * shape.segments - 1) // shape.horizon
        clustered = shape.segments > 0 and total_of(work.chances[segment]) > 0
        set_scaled(work.views[SEASON], memory.classes.known, 0.5)
        count_season(history.labels, age, step, cycle_of(memory.seasons, shape), work.views[SEASON])
        _gather_views(memory, context, step, segment if clustered else -1, work)
        if shape.textbook and clustered:
            best = likeliest(work.chances[segment], 0)
            set_scaled(work.blend, memory.clusters.profiles[step, best], 1.0)
            mixer.smooth(work.blend, memory.classes)
            predicted[step] = memory.clusters.representatives[best, step]
        else:
            mixer.blend(memory.mixer, memory.classes, work.views, step, work.blend)
            predicted[step] = likeliest(work.blend[:end], FIRST_CLASS)
        for place in range(shape.classes):
            probabilities[step, place] = work.blend[FIRST_CLASS + place]
        if age == 0 and step == viewed_step:
            mixer.keep(work.views, shape.classes, origin[history.views_at :])
    if age == 0:
        origin[FLAGS] |= FORECAST
        origin[histories.VIEWED_STEP], origin[histories.VIEWED_CLASSES] = viewed_step, shape.classes
        origin[histories.MADE_FROM] = context.current
        copy_bytes(predicted, 0, shape.horizon, origin, HEAD)


@inlined
def _gather_views(memory: Memory, context: Context, step: int, segment: int, work: Workspace) -> None:
    """Where an expert has nothing to go on, the transition counts speak for it. `segment` is -1 without clusters."""
    views, classes = work.views, memory.classes
    counts.predict(memory.counts, classes, context, step, views[TRANSITIONS], views[TREND])
    additive.predict(memory.additive, classes, context, step, additive.LATEST, views[QUICK])
    additive.predict(memory.additive, classes, context, step, additive.AVERAGED, views[STEADY])
    if segment >= 0:
        sequences.predict(memory.clusters, work.chances[segment], step, views[SEQUENCES])
    else:
        set_scaled(views[SEQUENCES], views[TRANSITIONS], 1.0)
    set_scaled(views[RECENT], classes.known, 0.3)
    add_scaled(views[RECENT], work.recent, 1.0)
    set_scaled(views[USUAL], classes.known, 0.4)
    add_scaled(views[USUAL], work.usual, 1.0)
    for expert in range(VIEWS):
        as_view(views[expert])
