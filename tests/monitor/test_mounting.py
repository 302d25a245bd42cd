import numpy as np
import pytest

from edgeagent.sources.simulated import Machine
from tests.support.monitoring import Bench, states_of

UPRIGHT, ON_ITS_SIDE = (0, 0, 1), (1, 0, 0)


class Triaxial(Bench):
    def __init__(self, gravity_g=UPRIGHT, calibrated=True):
        super().__init__(info={"channels": ("x", "y", "z"), "calibrated": calibrated})
        self.machines = [Machine(seed=axis) for axis in range(3)]
        self.hear(24, 1, gravity_g)
        assert self.verdict.state == "ok"

    def hear(self, seconds, gain, gravity_g):
        axes = [gain * machine.run(seconds) + self.noise(seconds) for machine in self.machines]
        return self.feed(np.column_stack(axes) + gravity_g)


@pytest.mark.parametrize("gain", [0, 0.1, 0.35])
def test_a_sensor_that_has_turned_and_hears_little_has_come_off(gain):
    bench = Triaxial()
    bench.hear(1, 3, ON_ITS_SIDE)  # The knock of its fall.
    assert states_of(bench.hear(30, gain, ON_ITS_SIDE)) == ["ok", "sensor_fault"]
    assert "come off" in bench.verdict.reason
    bench.hear(6, 1, UPRIGHT)
    assert bench.verdict.state == "ok"


def test_a_sensor_that_comes_off_while_the_agent_is_down_is_found_too():
    bench = Triaxial()
    bench.restart()
    assert states_of(bench.hear(5, 0, ON_ITS_SIDE)) == ["sensor_fault"]


@pytest.mark.parametrize(
    ("before_g", "after_g", "calibrated"),
    [
        (UPRIGHT, (0.1, -0.1, 1.1), True),  # Its zero drifts as it cools.
        ((0, 0, 0), (0.6, 0, 0), True),  # An IEPE input settles.
        (UPRIGHT, ON_ITS_SIDE, False),
    ],
)
def test_other_offsets_leave_a_stop_a_stop(before_g, after_g, calibrated):
    bench = Triaxial(before_g, calibrated)
    assert states_of(bench.hear(10, 0, after_g)) == ["ok", "stopped"]


def test_a_sensor_that_is_mounted_anew_takes_its_new_direction():
    bench = Triaxial()
    assert states_of(bench.hear(6, 1, ON_ITS_SIDE) + bench.hear(6, 0, ON_ITS_SIDE)) == ["ok", "stopped"]
    bench.hear(6, 0, UPRIGHT)
    assert bench.verdict.state == "sensor_fault"
    bench.monitor.acknowledge()
    bench.hear(12, 0, UPRIGHT)
    assert bench.verdict.state == "stopped"
