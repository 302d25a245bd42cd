"""Messages, frames and names for the tests of the page, the report, Home Assistant and `watch`."""

import http.client
import json
import shutil
import socket
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np

from edgeagent.config.delivery import StorageConfig
from edgeagent.daemon.bus import iso_time
from edgeagent.machine.designations import orders_by_designation
from edgeagent.machine.drivetrain import Drivetrain
from edgeagent.monitor.reading import Entropies, Levels, Measurement
from edgeagent.outputs.messages import EventMessage, LevelValues, MeasurementMessage, StateMessage
from edgeagent.outputs.stores import StoresOutput
from edgeagent.outputs.web.output import WebOutput
from edgeagent.signals import SignalInfo
from edgeagent.sources.simulated import Machine
from edgeagent.states import Fault
from edgeagent.storage.state_folder import StateFolder
from tests.support.processes import EDGEAGENT, background, free_port, wait_for

AWKWARD = "<img src=x onerror=alert(1)> \"q\" 'q' \\ [bold red]{{ 7*7 }} $\\x$ &amp; насос 泵"
CALIBRATED = LevelValues(velocity_rms_mm_s=1.5, acceleration_rms_g=0.2, crest_factor=3.0, kurtosis=3.0)
UNCALIBRATED = LevelValues(acceleration_rms_raw=0.2, crest_factor=3.0, kurtosis=3.0)


def _message(kind, point, **fields):
    stamp = {"device": "plant", "time": iso_time(time.time()), "boot_id": "b", "seq": 0, "point": point}
    verdict = {"state": "ok", "condition": "ok", "fault": "normal", "health_score": 98}
    return kind(**stamp | verdict | fields)


def state(point="pump", valid_for_s=600, **fields):
    usual = {
        "reason": "as learned",
        "acknowledged": False,
        "urgency": "none",
        "valid_until": iso_time(time.time() + valid_for_s),
    }
    return _message(StateMessage, point, **usual | fields)


def measurement(point="pump", levels=CALIBRATED, **fields):
    return _message(MeasurementMessage, point, rate_hz=12000.0, levels=levels, **fields)


def event(point="pump", **fields):
    return _message(EventMessage, point, **{"reason": "changed", "urgency": "none"} | fields)


OUTER_RACE = Fault(
    fault="outer_race",
    component="bearing 6205",
    urgency="act_now",
    evidence="outer-race tone at 107.5 Hz",
    frequency_hz=107.5,
    order=3.585,
    level_db=-20.0,
)
ALARM = {"state": "alarm", "condition": "alarm", "fault": "outer_race", "health_score": 12}
EXPLAINED = {
    "faults": [OUTER_RACE],
    "reason": OUTER_RACE.evidence,
    "urgency": "act_now",
    "advice": "Replace it.",
}


def machine_frame(severity=0.0, axes=1, seed=0, rpm=1800.0):
    """A second of a simulated machine with an outer-race fault, which is strongest on the last axis."""
    machines = [Machine(rpm=rpm, seed=seed + axis) for axis in range(axes)]
    columns = [each.run(1, "outer_race", severity * (n + 1) / axes) for n, each in enumerate(machines)]
    info = SignalInfo(12000.0, tuple("xyz"[:axes]), calibrated=True)
    levels = Levels(0.2, 0.6, 3.0, 3.0, 0.1, 0.3, 1.5)
    return frame(waveform=np.column_stack(columns), info=info, levels=levels, rpm=rpm)


def frame(**fields):
    """A second of 0.5 g RMS at 100 Hz, with an envelope line at a 6205's outer-race frequency."""
    hz = np.arange(0, 1000, 0.25)
    entropies = Entropies(np.linspace(0.9, 0.5, 20), np.linspace(1.5, 0.4, 25))
    usual = {
        "waveform": 1 + 0.5 * np.sqrt(2) * np.sin(2 * np.pi * np.arange(12000) / 120)[:, None],
        "info": SignalInfo(12000.0, ("x",), calibrated=True),
        "rate_hz": 12000.0,
        "levels": Levels(0.5, 0.71, 1.41, 1.5, 0.01, 0.02, 7.8, "D"),
        "rpm": 1800.0,
        "orders": orders_by_designation("6205"),
        "drivetrain": Drivetrain.of_designations("6205"),
        "entropies": entropies,
        "baseline_entropies": entropies,
        "class_scores": {"normal": 0.1, "outer_race": 0.9},
        "envelope_hz": hz,
        "envelope_db": 35.0 * (hz == 107.5),
        "limits": {"rms": (0.6, 1.2)},
    }
    fields = usual | fields
    return Measurement((fields.pop("waveform"),), **fields)


def simulated_point(name, machine="pump 1", **source):
    """A [[point]] table whose baseline is learned from ten seconds of signal."""
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in {"type": "simulated", **source}.items())
    return (
        f"[[point]]\nname = {json.dumps(name)}\nmachine = {json.dumps(machine)}\n[point.source]\n{keys}"
        f"[point.baseline]\nlearn_hours = {10 / 3600}\nmin_frames = 4\n"
    )


@contextmanager
def running_agent(folder, *tables, device="pump-house", web=""):
    """`edgeagent run` with its page at `.url`."""
    port, config, log = free_port(), folder / "agent.toml", folder / "agent.log"
    head = f"device = {json.dumps(device)}\nstate_dir = 'state'\n[web]\nport = {port}\n{web}"
    config.write_text("\n".join([head, *tables]))

    def listens():
        assert agent.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with background([*EDGEAGENT, "run", "--config", config], log) as agent:
        wait_for(listens, 200)
        agent.url = f"http://127.0.0.1:{port}/"
        yield agent


class RecordingControls:
    def __init__(self):
        self.commands = []
        self.frame, self.bad_samples = frame(), None

    def command(self, command, point):
        self.commands.append((command, point))

    def latest(self, point):
        return self.frame

    def rejected(self, point):
        return self.bad_samples


class Plant:
    """The history and the page of an agent, fed by hand."""

    def __init__(self, folder, machines, web=None):
        self.folder, self.controls = StateFolder(folder, StorageConfig()), RecordingControls()
        self.outputs = [StoresOutput(self.folder, self.controls, machines)]
        self.outputs[0].start()
        if web:
            self.outputs.append(WebOutput(web, "plant", [*machines], self.controls, self.folder))
            self.url = self.outputs[-1].url

    def publish(self, *messages):
        for message in messages:
            for output in self.outputs:
                output.publish(message)

    def run(self, point, times_s, frame, explained=None, **verdict):
        """A change of state at the first time, and then a measurement and a state at each."""
        self.controls.frame, explained = frame, explained or {}
        self.publish(event(point, time=iso_time(times_s[0]), seq=int(times_s[0]), **verdict, **explained))
        for stamp in map(iso_time, times_s):
            self.publish(measurement(point, time=stamp, rpm=frame.rpm, **verdict))
            self.publish(state(point, time=stamp, **verdict, **explained))

    def close(self):
        for each in (*self.outputs, self.folder):
            each.close()


def fetch(url, body=None, **headers):
    """The answer, with its bytes in `.body`. A body makes it a POST. Redirects are not followed."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=60)
    try:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", f"{parts.path}?{parts.query}", body, headers)
        answer = connection.getresponse()
        answer.body = answer.read()
        return answer
    finally:
        connection.close()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "the browser tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def open_page(browser, url, size=DESKTOP, fragment=""):
    """A page whose `.complaints` gathers script errors, refused resources and requests to other places."""
    page = browser.new_page(**size)
    page.set_default_timeout(90_000)
    page.complaints = complaints = []
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on(
        "request",
        lambda request: request.url.removeprefix("blob:").startswith(url) or complaints.append(request.url),
    )
    page.goto(url + fragment)
    return page


def smallest_chart_text_px(page):
    return page.evaluate("""Math.min(...[...document.querySelectorAll("svg text")]
        .filter((text) => text.checkVisibility() && text.getBoundingClientRect().width)
        .map((text) => [parseFloat(getComputedStyle(text).fontSize), text.getScreenCTM()])
        .map(([size, { a, b }]) => size * Math.hypot(a, b)))""")


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]
