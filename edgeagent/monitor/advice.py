"""What to do about a verdict, in one sentence."""

from edgeagent.monitor.findings import Finding
from edgeagent.states import BEARING, BEARING_FAULTS, Region, Urgency

_WHEN: dict[Urgency, str] = {"watch": "At the next visit", "plan": "Within the next weeks", "act_now": "Now"}

_BY_FAULT = {
    "imbalance": "check the rotor for deposits or damage and balance it, and check the alignment, which can "
    "look the same",
    "misalignment": "check the alignment and the coupling, and look for a bent shaft or a soft foot, which "
    "can look the same",
    "looseness": "check the hold-down bolts and the bearing fits, and look for rubbing, which "
    "can look the same",
    "gear": "inspect the teeth and the oil of the {component}",
    "belt": "inspect the {component} for damage, and check its tension and its pulleys",
}
_BY_REGION: dict[Region, str] = {
    "high": "check the lubrication, and look for cavitation, loose parts or a worn bearing",
    "low": "check the balance, the alignment and the mounting",
}


SENSOR = "Check the sensor, its cable and its settings, since the machine is not being watched."
NOTHING = "Nothing needs to be done."
NO_BASELINE = "Compare with a recording of the healthy machine to find what these checks cannot."


def for_fault(finding: Finding, urgency: Urgency, by_model: bool) -> str:
    component = finding.component or "machine"
    if finding.fault in (*BEARING_FAULTS, BEARING):
        verb = "listen to" if urgency == "watch" else "replace"
        action = f"{verb} the {finding.component or 'bearing'}, and check its lubrication"
    elif finding.fault in _BY_FAULT:
        action = _BY_FAULT[finding.fault].format(component=component)
    elif by_model:
        action = "inspect the machine for what your model reports"
    else:
        action = _BY_REGION[finding.region]
    return f"{_WHEN[urgency]}, {action}."
