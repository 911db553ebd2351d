"""Which words decided an answer, and how large a part they had in it beside the other features."""

from shoal.kernels.arrays import Doubles, Floats, Record
from shoal.kernels.compiled import inlined
from shoal.learners.arithmetic import likeliest
from shoal.learners.classifier import panel as experts
from shoal.learners.classifier.memory import FREE_TEXT, Memory
from shoal.learners.classifier.panel import Panel
from shoal.learners.experts import OPINION_COUNT, OPINION_NAMES

_TEXT = OPINION_NAMES.index("text")


@inlined
def record_words(memory: Memory, panel: Panel, event: Record, shares: Floats, words: Doubles) -> None:
    """`shares` are the clusters' account of the answer, which is scaled to leave the words their part."""
    reading, of_words, of_features = memory.vocabulary.readings[0], 0.0, 0.0
    _find_rivals(event, memory.core.classes)
    experts.explain(panel, memory, event)
    for word in range(reading.word_count):
        of_words += max(reading.word_shares[word], 0)
    for place in range(memory.core.features):
        shares[place] *= memory.features[place].kind != FREE_TEXT
        of_features += shares[place]
    part = 0.0 if of_words == 0 else _part_of_text(memory, event) if of_features else 1.0
    for place in range(memory.core.features):
        shares[place] *= (1 - part) / (of_features + 1e-30)
    _record_largest(reading, part / (of_words + 1e-30), words)


@inlined
def _find_rivals(event: Record, classes: int) -> None:
    chances = event.probabilities
    event.label = likeliest(chances, classes)
    highest, chances[event.label] = chances[event.label], -1
    event.rival, chances[event.label] = likeliest(chances, classes), highest


@inlined
def _part_of_text(memory: Memory, event: Record) -> float:
    """In the lead of the answer over its rival."""
    text = others = 0.0
    for opinion in range(OPINION_COUNT):
        lead = event.opinions[event.label, opinion] - event.opinions[event.rival, opinion]
        if opinion == _TEXT:
            text = max(memory.mixer[0, opinion] * lead, 0.0)
        else:
            others += memory.mixer[0, opinion] * lead
    return text / (text + max(others, 0.0) + 1e-30)


@inlined
def _record_largest(reading: Record, scale: float, words: Doubles) -> None:
    """A word that comes twice is one reason. The last row takes the shares of the words that are not named."""
    shares = reading.word_shares
    for rank in range(len(words) - 1):
        best = 0
        for word in range(reading.word_count):
            best = word if shares[word] > shares[best] else best
        words[rank, 0], words[rank, 1], words[rank, 2] = (
            reading.columns[best],
            reading.starts[best],
            reading.ends[best],
        )
        for word in range(reading.word_count):
            if reading.keys[word] == reading.keys[best] and reading.columns[word] == reading.columns[best]:
                words[rank, 3] += max(shares[word], 0) * scale
                shares[word] = 0
    for word in range(reading.word_count):
        words[-1, 3] += max(shares[word], 0) * scale
