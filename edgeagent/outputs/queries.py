"""What `export` and `report` ask of a state folder. A running agent holds its lock, and answers for it."""

import sys
from typing import Generic, Protocol, TypeVar

import msgspec

from edgeagent.outputs.history import last_state, stored_events
from edgeagent.outputs.messages import EventMessage
from edgeagent.outputs.period import Comparison, PointPeriod, point_period
from edgeagent.outputs.wording import unix_time
from edgeagent.storage.history import History
from edgeagent.storage.spectra import SpectraStore
from edgeagent.storage.trend_rows import TrendRow
from edgeagent.units import DAY_S

Answer = TypeVar("Answer")

PAGE_ROWS = 2000
"""Each is soon read, so that saving and the page get their turn in between."""


class Stores(Protocol):
    history: History
    spectra: SpectraStore


class Query(msgspec.Struct, Generic[Answer], tag=True):
    def answer(self, stores: Stores) -> Answer:
        raise NotImplementedError


class Ask(Protocol):
    def __call__(self, query: Query[Answer], /) -> Answer: ...


class PointNames(Query[list[str]]):
    def answer(self, stores: Stores) -> list[str]:
        return stores.history.point_names()


class LastHeardAt(Query[float | None]):
    point: str

    def answer(self, stores: Stores) -> float | None:
        last = last_state(stores.history, self.point)
        return unix_time(last.message.time) if last else None


class _OfPoint(Query[Answer]):
    point: str
    from_s: float
    to_s: float


class Days(_OfPoint[list[TrendRow]]):
    def answer(self, stores: Stores) -> list[TrendRow]:
        return stores.history.trend(self.point, self.from_s, self.to_s, DAY_S)


class PageOfRows(_OfPoint[list[TrendRow]]):
    def answer(self, stores: Stores) -> list[TrendRow]:
        return stores.history.page_of_rows(self.point, self.from_s, self.to_s, PAGE_ROWS)


class Events(_OfPoint[list[EventMessage]]):
    def answer(self, stores: Stores) -> list[EventMessage]:
        events = stored_events(stores.history, self.point, sys.maxsize, self.to_s)
        return [event for event in reversed(events) if unix_time(event.time) >= self.from_s]


class Period(_OfPoint[PointPeriod]):
    comparison: Comparison

    def answer(self, stores: Stores) -> PointPeriod:
        return point_period(
            stores.history, stores.spectra, self.point, self.from_s, self.to_s, self.comparison
        )


AnyQuery = PointNames | LastHeardAt | Days | PageOfRows | Events | Period
