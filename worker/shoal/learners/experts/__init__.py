"""The experts of the default classifier. Each is a file that defines `EXPERT`, and a line here."""

from importlib import import_module

from shoal.kernels.lanes import WIDTH
from shoal.learners.experts.expert import Expert

_MODULES = (
    "shoal.learners.experts.votes",
    "shoal.learners.experts.forest",
    "shoal.learners.experts.profiles",
    "shoal.learners.experts.priors",
    "shoal.learners.experts.additive",
    "shoal.learners.experts.network",
    "shoal.learners.experts.text",
)
EXPERTS: dict[str, Expert] = {name.rpartition(".")[2]: import_module(name).EXPERT for name in _MODULES}
"""By the name under which each one's state is stored."""
OPINIONS = [opinion for expert in EXPERTS.values() for opinion in expert.opinions]
OPINION_NAMES = tuple(opinion.name for opinion in OPINIONS)
OPINION_COUNT = len(OPINIONS)
SERVED = OPINION_COUNT
"""In a class's lanes, the experts' opinions are followed by the blend of them that was served."""

assert len(set(OPINION_NAMES)) == OPINION_COUNT < WIDTH, "opinions need names and lanes of their own"
