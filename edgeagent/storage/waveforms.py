"""The waveforms behind warnings and alarms, as WAV files that `diagnose` reads.

Each file carries its own format version, which `recordings/formats/wav.py` writes and reads.
"""

import itertools
import re
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edgeagent.config.delivery import StorageConfig
from edgeagent.errors import InputError
from edgeagent.file_names import file_stem
from edgeagent.monitor.reading import Measurement
from edgeagent.problems import Problems
from edgeagent.recordings.formats.wav import write_wav

# The number, not the time, says which file is older: the clock may have stepped.
_NAME = re.compile(r"(?P<number>[0-9]+)_(?P<point>[A-Za-z0-9-]+)_[0-9TZ]*_(?P<occasion>[A-Za-z0-9-]*)\.wav")
CAPTURES_SHARE = 0.25
"""Of the cap. Beyond it, waveforms that a user asked for make room before any that raised a warning."""


class WaveformStore:
    def __init__(self, state_dir: Path, storage: StorageConfig) -> None:
        self.problems = Problems()
        self._folder = state_dir / "evidence"
        self._cap_bytes = storage.evidence_mb * 1e6
        self._lock = threading.Lock()
        newest = 0
        with suppress(OSError):  # There is no folder yet, or saving will say what is wrong with it.
            newest = max((int(name["number"]) for name in self._files()), default=0)
            for cut_short in self._folder.glob(".*.partial"):
                cut_short.unlink()
        self._numbers = itertools.count(newest + 1)

    def new_name(self, point: str, time_iso: str, why: str) -> str:
        """It does not touch the disk, so an event can name a file that is still to be written."""
        stamp = re.sub(r"\.[0-9]*|[^0-9TZ]", "", time_iso)
        occasion = re.sub("[^A-Za-z0-9]", "-", why)[:20]
        return f"{next(self._numbers):06}_{file_stem(point)}_{stamp}_{occasion}.wav"

    def save(self, name: str, measurement: Measurement) -> bool:
        info = replace(
            measurement.info,
            rate_hz=measurement.rate_hz,
            rpm=measurement.rpm or measurement.info.rpm,
            orders=measurement.orders or measurement.info.orders,
        )
        try:
            self._folder.mkdir(exist_ok=True)
            write_wav(self._folder / name, measurement.waveform, info)
            with self._lock:
                if (self._folder / name).exists():  # Another point's save may have made room already.
                    self._make_room(name)
        except OSError as error:
            # libsndfile does not say why a write fell short.
            cause = error.strerror or "the write fell short; is the disk full?"
            self.problems.report("disk", f"cannot save a waveform: {cause}")
            return False
        self.problems.clear("disk")
        return True

    def holds(self, name: str) -> bool:
        return len(name) <= 255 and bool(_NAME.fullmatch(name)) and (self._folder / name).is_file()

    def path(self, name: str) -> Path:
        if not self.holds(name):
            raise InputError("there is no such waveform; it may have made room for newer ones")
        return self._folder / name

    def _files(self) -> list[re.Match[str]]:
        """Oldest first. Files that others put in the folder are left alone."""
        names = filter(None, (_NAME.fullmatch(path.name) for path in self._folder.iterdir()))
        return sorted(names, key=lambda name: int(name["number"]))

    def _make_room(self, newest: str) -> None:
        sizes = {name: (self._folder / name.string).stat().st_size for name in self._files()}
        while sum(sizes.values()) > self._cap_bytes and len(sizes) > 1:
            name = self._least_needed(sizes, [name for name in sizes if name.string != newest])
            del sizes[name]
            (self._folder / name.string).unlink()

    def _least_needed(self, sizes: dict[re.Match[str], int], older: list[re.Match[str]]) -> re.Match[str]:
        """The point that holds the most gives way, and each point's last alarm stays the longest."""
        last_alarms = set({name["point"]: name for name in sizes if name["occasion"] == "alarm"}.values())
        candidates = [name for name in older if name not in last_alarms] or older
        captures = {name: size for name, size in sizes.items() if name["occasion"] == "capture"}
        if sum(captures.values()) > CAPTURES_SHARE * self._cap_bytes:
            candidates = [name for name in candidates if name in captures] or candidates
        held_bytes: Counter[str] = Counter()
        for name in older:
            held_bytes[name["point"]] += sizes[name]
        return max(candidates, key=lambda name: held_bytes[name["point"]])
