"""Gives readings their waveforms, as views of the blocks that the monitor was fed.

Few waveforms are ever looked at. So none is copied until then, and none has to come back from a worker.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from edgeagent.monitor.reading import Reading
from edgeagent.signals import Block, Floats


class RecentSamples:
    def __init__(self) -> None:
        self._blocks: deque[Floats] = deque()
        self._count = 0

    def attach(self, block: Block, readings: list[Reading], held_samples: int) -> list[Reading]:
        """Call it for each block, with its readings and the monitor's `held_samples` after it."""
        block_start = self._count
        self._blocks.append(block.samples)
        self._count += len(block.samples)
        attached = [self._with_waveform(reading, block_start) for reading in readings]
        while self._blocks and self._count - len(self._blocks[0]) >= held_samples:
            self._count -= len(self._blocks.popleft())
        return attached

    def _with_waveform(self, reading: Reading, block_start: int) -> Reading:
        if not reading.measurement:
            return reading
        start, stop = (block_start + each for each in reading.waveform_span)
        pieces = tuple(self._between(start, stop))
        return replace(reading, measurement=replace(reading.measurement, pieces=pieces))

    def _between(self, start: int, stop: int) -> Iterator[Floats]:
        for samples in self._blocks:
            if start < len(samples) and stop > 0:
                yield samples[max(start, 0) : stop]
            start, stop = start - len(samples), stop - len(samples)
