"""Arrays in, arrays out. The public functions load on first use, since numba is slow to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeagent.dsp.decomposition import ceitdan, itd
    from edgeagent.dsp.dispersion import dispersion_entropy, mde
    from edgeagent.dsp.periodicity import approximate_energy, approximate_period
    from edgeagent.dsp.regularity import apen, rcmae

__all__ = [
    "apen",
    "approximate_energy",
    "approximate_period",
    "ceitdan",
    "dispersion_entropy",
    "itd",
    "mde",
    "rcmae",
    "warm_up",
]

_MODULE_OF = {
    "apen": "regularity",
    "approximate_energy": "periodicity",
    "approximate_period": "periodicity",
    "ceitdan": "decomposition",
    "dispersion_entropy": "dispersion",
    "itd": "decomposition",
    "mde": "dispersion",
    "rcmae": "regularity",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    function = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return function


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, so that the first real window does not wait."""
    import numpy as np

    from edgeagent.dsp import approximate_period, ceitdan, mde, rcmae
    from edgeagent.dsp.envelope import analyse_envelope
    from edgeagent.dsp.impacts import impact_peak
    from edgeagent.dsp.line_sums import peak_depths
    from edgeagent.dsp.moments import moments, normalised
    from edgeagent.dsp.speed_path import best_path

    window = np.arange(4096.0) ** 2 % 1009
    axes, _ = normalised(window[None])
    moments(axes)
    impact_peak(axes, 12000, 1000, 1)
    analyse_envelope(np.tile(window, 3), 12000, 900, None)
    peak_depths(axes[0], axes[0], window, 1, 1.0)
    best_path(axes, 1)
    mde(window)
    rcmae(window)
    approximate_period(ceitdan(window, max_components=1)[0], 12000)
