"""What the forecaster of numbers learns from all entities together, and its working space."""

from typing import Annotated, NamedTuple

from shoal.kernels.arrays import Doubles, Floats, Record
from shoal.learners.layout import AMOUNT, COUNT, REAL, Array, Values, scratch
from shoal.learners.targets import MOST_NUMBER

LONGEST_CYCLE = 10_000
LONGEST_FOUND = 672
MOST_PERIODS = 22_400
"""Of one entity's history, with room for the steps ahead."""
START = 2 * LONGEST_CYCLE + 128
"""Where a window begins in its array. The room before it is for extending the series backwards."""
MOST_INPUTS = 12

# A design's rows. The first terms differ between steps, and the others do not.
VARYING, TERMS = 19, 48
TARGET, FLOOR, VOLATILITY, ROWS = range(TERMS, TERMS + 4)
TRAITS, PROFILES, CANDIDATES = 16, 6, 8
KNOTS = 5
"""A term's weight is learned at this many steps, and interpolated between them."""
BASES = KNOTS + 2
"""After the knots come two bases for the traits' effect on a weight: in all steps alike, and fading."""
LEVELS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99)

# Where each kind of running mean begins among `SeriesMemory.means`.
CANDIDATE_ERRORS, SHAPES, DAYS, SLOPES, MEANS = 0, 16, 1040, 1680, 4096

_CORE = dict.fromkeys(("lessons", "designs", "refresh_at", "run", "period_size"), COUNT) | {
    "period": Values("i8", -(2**63), 2**63),
    "cycle": Values("i8", 0, LONGEST_FOUND),
}
_CALENDAR = {"place": COUNT, "effect": REAL, "products": Values("f8", -1e15, 1e15)}
_CALENDAR |= dict.fromkeys(("squared_products", "squares"), Values("f8", 0, 1e15))
_WINDOW = START + MOST_PERIODS + 128


class SeriesMemory(NamedTuple):
    core: Annotated[Record, Array((), _CORE)]
    """`designs` counts the designs learned, `period_size` those of one period, and `cycle` is most entities' season."""
    weights: Annotated[Floats, Array((KNOTS + 2 * TRAITS, TERMS), REAL)]
    averaged: Annotated[Floats, Array((KNOTS + 2 * TRAITS, TERMS), REAL)]
    """The weights' recent mean. It is steadier, so forecasts use it."""
    curvature: Annotated[Floats, Array((TERMS, TERMS), REAL)]
    inverse: Annotated[Floats, Array((TERMS, TERMS), REAL)]
    trait_means: Annotated[Floats, Array((TRAITS,), REAL)]
    trait_variances: Annotated[Floats, Array((TRAITS,), AMOUNT, fill=1)]
    width_weights: Annotated[Floats, Array((KNOTS + TRAITS + 1,), REAL)]
    quantiles: Annotated[Floats, Array((len(LEVELS),), REAL)]
    """The quantiles of the errors, in units of their expected size."""
    votes: Annotated[Floats, Array((LONGEST_FOUND + 1,), AMOUNT)]
    means: Annotated[Floats, Array((MEANS,), REAL)]
    evidence: Annotated[Floats, Array((MEANS,), AMOUNT)]
    calendar: Annotated[Record, Array((), _CALENDAR)]
    """The latest day's effect, and fading sums of how effects and errors agreed."""
    labels: Annotated[Doubles, Array((64,), Values("f8", -MOST_NUMBER, MOST_NUMBER))]
    """The latest labels of all entities, for those that have none yet."""


class Design(NamedTuple):
    """One forecast's terms by step, in the entity's unit and as changes to `base`. Last axes are whole lanes."""

    rows: Annotated[Floats, scratch("f4", ROWS, "lanes")]
    traits: Annotated[Floats, scratch("f4", TRAITS)]
    """Measures of what kind of series it is, on which the terms' weights depend."""
    base: Annotated[Floats, scratch("f4", "lanes")]
    candidates: Annotated[Floats, scratch("f4", CANDIDATES, "lanes")]
    """Whole forecasts: the blend's, and simple ones."""
    widths: Annotated[Floats, scratch("f4", "lanes")]
    """The expected absolute errors."""
    bases: Annotated[Floats, scratch("f4", BASES, "lanes")]
    gates: Annotated[Floats, scratch("f4", TRAITS)]
    """The traits, standardised."""
    effective: Annotated[Floats, scratch("f4", BASES, TERMS)]
    """Each base's weights, given the traits."""
    spare: Annotated[Floats, scratch("f4", 2, 128)]
    system: Annotated[Doubles, scratch("f8", TERMS, TERMS)]


class Windows(NamedTuple):
    """An entity's past in order of time, from START on."""

    raw: Annotated[Doubles, scratch("f8", MOST_PERIODS)]
    extremes: Annotated[Doubles, scratch("f8", 2, 8)]
    labels: Annotated[Floats, scratch("f4", _WINDOW)]
    known: Annotated[Floats, scratch("f4", _WINDOW)]
    """1 where the label is real, and 0 where it was filled in."""
    inputs: Annotated[Floats, scratch("f4", MOST_INPUTS, _WINDOW)]
    changes: Annotated[Floats, scratch("f4", MOST_INPUTS + 1, _WINDOW)]
    slopes: Annotated[Doubles, scratch("f8", 7, MOST_INPUTS)]
    system: Annotated[Doubles, scratch("f8", MOST_INPUTS, MOST_INPUTS)]
    effect: Annotated[Floats, scratch("f4", _WINDOW)]
    """What the inputs add to the labels."""
    series: Annotated[Floats, scratch("f4", _WINDOW)]
    """The labels less that effect, in the entity's unit."""
    profiles: Annotated[Floats, scratch("f4", PROFILES, START + 128)]
    spare: Annotated[Floats, scratch("f4", 2, _WINDOW)]
