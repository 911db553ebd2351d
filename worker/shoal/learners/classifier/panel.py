"""All the experts at once: their states side by side, and one compiled call for each thing that they do."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined, leaf_kernel, merged
from shoal.learners.classifier.handle import Addresses, accessors
from shoal.learners.classifier.memory import Memory
from shoal.learners.experts import EXPERTS, OPINIONS
from shoal.learners.experts.expert import Expert

Call = Callable[[Any, Memory, Any], None]
Panel: Any = NamedTuple("Panel", [(name, expert.state) for name, expert in EXPERTS.items()])  # type: ignore[misc]


class Learned(NamedTuple):
    """All that a classifier has learned."""

    common: Memory
    experts: Panel

    def of_expert(self, name: str) -> Any:
        return getattr(self.experts, name)


_written, opened = accessors(Learned)


@leaf_kernel
def fill_handle(addresses: Addresses, held: Any) -> None:
    _written(addresses, held)


def _each(calls: Iterable[Call | None]) -> Call:
    """numba cannot loop over functions, so each call is chained to those before it."""
    chain: Call = _nothing
    for place, call in enumerate(calls):
        chain = _chained(chain, call, place) if call else chain
    return chain


@merged
def _nothing(panel: Panel, memory: Memory, what: Any) -> None:
    pass


def _chained(earlier: Call, call: Call, place: int) -> Call:
    @merged
    def both(panel: Panel, memory: Memory, what: Any) -> None:
        earlier(panel, memory, what)
        call(panel[place], memory, what)

    return both


def _collecting(expert: Expert) -> Call:
    first, count = OPINIONS.index(expert.opinions[0]), len(expert.opinions)

    @inlined
    def collect(own: Any, memory: Memory, event: Record) -> None:
        for label in range(memory.core.classes):
            for opinion in range(count):
                event.opinions[label, first + opinion] = own.work.chances[opinion, label]

    return collect


consult_learners = _each(expert.teach and expert.consult for expert in EXPERTS.values())
consult_others = _each(None if expert.teach else expert.consult for expert in EXPERTS.values())
collect = _each(map(_collecting, EXPERTS.values()))
teach = _each(expert.teach for expert in EXPERTS.values())
amend = _each(expert.amend for expert in EXPERTS.values())
clear_feature = _each(expert.clear_feature for expert in EXPERTS.values())
clear_category = _each(expert.clear_category for expert in EXPERTS.values())
rescale = _each(expert.rescale for expert in EXPERTS.values())


@inlined
def convert(panel: Panel, memory: Memory, change: tuple[int, float, float]) -> None:
    rescale(panel, memory, change)
    if change[1] == 0:
        clear_feature(panel, memory, change[0])


@inlined
def new_category(panel: Panel, memory: Memory, category: int) -> None:
    """Unlike a merged part, this can be an argument."""
    clear_category(panel, memory, category)
