"""What every learner is: settings, names and declared arrays, which only lessons change."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from typing import Any, ClassVar, Generic, Self, TypeVar

from shoal.errors import NewerFormatError
from shoal.learners.labels import KnownClasses, Label
from shoal.learners.layout import Lengths, allocate, check, contents_of, stored_columns, stored_views

SettingsType = TypeVar("SettingsType")
Tree = TypeVar("Tree")
LessonType = TypeVar("LessonType")


class Learner(ABC, Generic[SettingsType, Tree, LessonType]):
    """Its state is a function of its lessons and their order, and of nothing else.

    One thread may use it at a time. A copy shares nothing that changes, so it may go to another.
    """

    settings_type: ClassVar[Any]
    memory_type: ClassVar[Any]
    fixed_settings: ClassVar[tuple[str, ...]]
    """Those that cannot change once it has learned."""
    way_out: ClassVar[str] = ""
    edition: ClassVar[int]
    """Raise it when the same lessons would teach something else, or when an array or a setting goes."""

    settings: SettingsType
    _classes: KnownClasses
    _memory: Tree

    @abstractmethod
    def __init__(self, settings: SettingsType) -> None: ...

    @property
    @abstractmethod
    def lessons(self) -> int: ...

    @abstractmethod
    def learn(self, lessons: LessonType) -> None:
        """Replay what a learner of this kind was taught, here or on another replica."""

    @classmethod
    def revision(cls) -> int:
        """Rises with every change in how it learns: by itself, if that adds an array or a setting."""
        return 1000 * cls.edition + len(stored_columns(cls.memory_type)) + len(fields(cls.settings_type))

    @property
    def classes(self) -> list[Label]:
        return self._classes.labels

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._move_to(self._room())
        twin._derive()
        return twin

    def reconfigured(self, settings: SettingsType) -> Self:
        """A copy under other settings. Raises ValueError, with the reason, if what was learned cannot be kept."""
        if not self.lessons:
            return type(self)(settings)
        for name in self.fixed_settings:
            if getattr(settings, name) != (value := getattr(self.settings, name)):
                raise ValueError(
                    f"the model has learned with {name} = {value}, which cannot change{self.way_out}"
                )
        for name, held in self._held().items():
            if getattr(settings, name) < held:
                raise ValueError(f"{name} cannot be less than the {held} that the model holds")
        twin = self.copy()
        twin.settings = settings
        twin._derive()
        return twin

    def to_state(self) -> dict[str, Any]:
        settings = asdict(self.settings)  # type: ignore[call-overload]
        arrays = {name: view.copy() for name, view in stored_views(self._memory, self._lengths()).items()}
        ordered = {name: _in_order(value) for name, value in settings.items()}
        return {"settings": ordered, "names": self._names(), "arrays": arrays}

    @classmethod
    def from_state(cls, state: object) -> Self:
        """What `to_state` described, now or in an earlier release. Raises ValueError unless it is sound.

        A setting that it lacks has its default, and an array starts fresh.
        """
        given, names, arrays = (_part(state, name) for name in ("settings", "names", "arrays"))
        require_known(given, (field.name for field in fields(cls.settings_type)))
        require_known(arrays, stored_columns(cls.memory_type))
        settings = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
        learner = cls(cls.settings_type(**settings))
        arrays = learner._take_names(names, arrays)
        learner._move_to(learner._room(check(cls.memory_type, arrays, learner._lengths())))
        learner._restore(arrays)
        if len(arrays) < len(stored_columns(cls.memory_type)):
            check(cls.memory_type, stored_views(learner._memory, learner._lengths()), learner._lengths())
        learner._derive()
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        """Kernels need their arrays aligned, which a field-by-field copy would not keep."""
        return self.from_state, (self.to_state(),)

    def _move_to(self, room: Lengths) -> None:
        """Put what has been learned into new arrays."""
        self._memory = allocate(self.memory_type, room, contents_of(self._memory, self._lengths()))

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        """Write checked arrays over fresh ones. The lengths go first, as the others' views follow from them."""
        for of_lengths in True, False:
            for name, view in stored_views(self._memory, self._lengths()).items():
                if name in arrays and of_lengths == (view.ndim == 0):
                    view[...] = arrays[name]

    @abstractmethod
    def _lengths(self) -> Lengths:
        """The axes and limits that follow from the settings and the names."""

    def _room(self, wanted: Lengths | None = None) -> Lengths:
        """How long the axes are, or must be made to hold these lengths."""
        return self._lengths()

    @abstractmethod
    def _held(self) -> Mapping[str, int]:
        """For each setting that is a limit, how much of it is taken."""

    @abstractmethod
    def _names(self) -> dict[str, list[Any]]: ...

    @abstractmethod
    def _take_names(self, names: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        """Check and adopt stored names. Returns the stored arrays, rearranged where they go by names."""

    @abstractmethod
    def _derive(self) -> None:
        """Work out what follows from the settings and the names, and so is not stored."""


def require_known(names: Iterable[object], known: Iterable[str]) -> None:
    """Stored data has passed its checksum, so a strange name in it comes from a later release."""
    if strange := set(names).difference(known):
        raise NewerFormatError(
            f"The model has {min(map(repr, strange))[:80]}, which this release does not know. "
            "Run the release that wrote it, or a later one."
        )


def _part(state: object, name: str) -> dict[str, Any]:
    if not isinstance(state, dict) or not isinstance(part := state.get(name), dict):
        raise ValueError(f"the model's state lacks its {name}")
    return part


def _in_order(setting: object) -> object:
    """So that equal settings give equal checksums."""
    return dict(sorted(setting.items())) if isinstance(setting, dict) else setting
