"""Divides the effect of a text among its words, by their weights in the text expert."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Doubles
from shoal.learners.classifier.panel import Learned
from shoal.learners.experts.text import word_leads


class Words(NamedTuple):
    """The words and counts of an event, as the model read them."""

    columns: NDArray[np.uint32]
    starts: NDArray[np.uint32]
    ends: NDArray[np.uint32]
    keys: NDArray[np.uint64]
    leads: Doubles

    @classmethod
    def last_read(cls, learned: Learned, label: int, rival: int) -> "Words":
        reading = learned.common.vocabulary.readings[0]
        columns, starts, ends, keys = (
            reading[name][: reading["word_count"]].copy() for name in ("columns", "starts", "ends", "keys")
        )
        return cls(columns, starts, ends, keys, word_leads(learned.of_expert("text"), reading, label, rival))

    def divide(self, effect: float, among: NDArray[np.bool_], most: int) -> list[tuple[int, float]]:
        """The strongest words' places and effects. None where the words do not account for the effect."""
        places = np.flatnonzero(among)
        same = np.where(self.ends[places] > 0, self.keys[places], self.columns[places])
        _, firsts, kinds = np.unique(same, return_index=True, return_inverse=True)
        leads = np.bincount(kinds, self.leads[places])[order := firsts.argsort()]
        if leads.sum() * effect <= 0:
            return []
        strongest = np.argsort(-abs(leads), kind="stable")[:most]
        # Where the words nearly cancel, none is given more than the whole text.
        effects = leads[strongest] * abs(effect) / max(abs(leads.sum()), abs(leads).max())
        return list(zip(places[firsts[order][strongest]].tolist(), effects.tolist(), strict=True))
