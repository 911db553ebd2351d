"""A feature as a history keeps it: a key of two bytes, a standard score, and an order of magnitude."""

import math

from shoal.kernels.arrays import Bytes, Doubles, Floats, Integers
from shoal.kernels.compiled import inlined, part
from shoal.kernels.spans import write_integer
from shoal.learners.forecaster.features import LARGEST_NUMBER, HashedFeatures, Keys, key_of
from shoal.learners.forecaster.memory import FEATURE_BYTES, KEYS, ROWS, InputRows
from shoal.learners.forecaster.records import MONTH

TEXT_SCORE = 0
"""The score byte of a text. A number's is MIDDLE + PER_DEVIATION times its standard score."""
MIDDLE, PER_DEVIATION = 128, 30
CALENDAR = 1
"""The magnitude byte of a calendar input. Other texts have 0."""
LINEAR = 1
_SCALE_MEMORY = 20_000


@inlined
def feature_at(features: Bytes, at: int) -> tuple[int, int, int]:
    """The key, the score and the magnitude."""
    return int(features[at]) + 256 * int(features[at + 1]), int(features[at + 2]), int(features[at + 3])


@inlined
def add_linear(key: int, score: int, keys: Integers, values: Floats, count: int) -> int:
    """Append a number's standard score to the `count` inputs. Returns the new count."""
    if score != TEXT_SCORE:
        keys[count], values[count] = key_of(LINEAR, key, 0), (score - MIDDLE) / (2 * PER_DEVIATION)
    return count + (score != TEXT_SCORE)


@inlined
def tagged(key: int, classes: int) -> int:
    """The key of an input that is about classes, so that its weights can be forgotten with any of them."""
    return key + KEYS * classes


@part
def row_to_learn(cells: InputRows, tagged_key: int) -> int:
    """Give a key a row if it has none. Once all are taken, it shares one."""
    classes, key = divmod(tagged_key, KEYS)
    if cells.rows[key] == 0:
        full = cells.used.rows == ROWS
        cells.rows[key] = 1 + key % (ROWS - 1) if full else cells.used.rows
        if not full:
            cells.classes[cells.used.rows] = classes
        cells.used.shared += full
        cells.used.rows += not full
    return int(cells.rows[key])


@part
def count_of(names: Keys) -> int:
    count = 0
    while count < len(names) and names[count]:
        count += 1
    return count


@part
def write_features(cells: InputRows, features: HashedFeatures, record: int, target: Bytes) -> int:
    """Encode one record's features into `target`. Returns how many there are."""
    count = count_of(features.names[record])
    for place in range(count):
        key, number = int(features.names[record, place]), features.numbers[record, place]
        at = FEATURE_BYTES * place
        if math.isnan(number):
            target[at + 2], target[at + 3] = TEXT_SCORE, CALENDAR * (key <= MONTH)
            key = key_of(0, key, int(features.words[record, place]))
        else:
            target[at + 2] = _score(cells.scales[cells.rows[key_of(LINEAR, key, 0)]], number)
            doublings = min(max(math.frexp(number)[1] + 32, 1), 127) if number else 0
            target[at + 3] = doublings + 128 * (number < 0)
        write_integer(target, at, 2, key)
    return count


@part
def _score(scale: Doubles, number: float) -> int:
    score = (number - scale[1]) / math.sqrt(scale[2]) if scale[2] > 0 else 0.0
    return int(MIDDLE + 0.5 + PER_DEVIATION * min(max(score, -4.0), 4.0))


@part
def learn_scales(cells: InputRows, names: Keys, numbers: Doubles) -> None:
    """Update each number's running mean and variance."""
    for place in range(count_of(names)):
        if abs(numbers[place]) <= LARGEST_NUMBER:
            row = row_to_learn(cells, key_of(LINEAR, int(names[place]), 0))
            _learn_scale(cells.scales[row], numbers[place])


@part
def _learn_scale(scale: Doubles, number: float) -> None:
    count, mean, variance = min(scale[0] + 1, _SCALE_MEMORY), scale[1], scale[2]
    scale[0] = count
    if count <= 2:  # The smaller of the first two, since either might be an outlier.
        scale[1] = number if count == 1 or abs(number) < abs(mean) else mean
        return
    reach = 8 * math.sqrt(variance) if variance > 0 else max(1.0, abs(mean))
    change = min(max(number - mean, -reach), reach)
    scale[1] = mean + change / count
    scale[2] = variance + (change * change * (1 - 1 / count) - variance) / count
