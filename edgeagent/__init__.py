"""A bearing monitor: accelerometer in, fault states out."""

from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from edgeagent.monitor.diagnosis import diagnose as diagnose
else:

    def __getattr__(name: str) -> object:
        # On first use, so that `edgeagent --help` does not wait for numba.
        if name == "diagnose":
            from edgeagent.monitor.diagnosis import diagnose

            return diagnose
        if name == "dsp":
            import edgeagent.dsp

            return edgeagent.dsp
        raise AttributeError(f"module 'edgeagent' has no attribute {name!r}")
