"""From a config's tables to points that can run."""

from functools import cache

from edgeagent.config.agent import AgentConfig
from edgeagent.config.sources import ReplayConfig, SimulatedConfig, SourceConfig
from edgeagent.daemon.point import Point
from edgeagent.learn.model import load_model
from edgeagent.sources.factory import make_source
from edgeagent.sources.feed import Feed


def make_feed(source: SourceConfig) -> Feed:
    speed = source.speed if isinstance(source, ReplayConfig | SimulatedConfig) else "max"
    return Feed(make_source(source), None if speed == "max" else speed, source)


def plan_points(config: AgentConfig) -> list[Point]:
    shared_feed, shared_model = cache(make_feed), cache(load_model)
    return [
        Point(
            name=point.name,
            feed=shared_feed(point.opened_source()),
            settings=point.monitor_settings(),
            model=shared_model(point.model) if point.model else None,
            channels=point.channels,
            machine=point.machine,
            speed_topics=point.speed_topics(),
            tacho=point.tacho,
            source=point.source_identity(),
        )
        for point in config.points
    ]
