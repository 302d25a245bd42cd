"""The cache of machine code, through new processes, as a service would meet it after a power cut."""

import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from edgeagent.dsp.jit import kernel

MODULE = """
from edgeagent.dsp.jit import kernel

@kernel
def grow(x):
    return x * {factor}
"""

PROBE = """
import json, small
print(json.dumps([small.grow(7), bool(small.grow.stats.cache_hits)]))
"""


def python(code, folder, **environment):
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **environment}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def probe(folder, before="", **environment):
    """The kernel's answer, and whether its code came from the cache."""
    return tuple(python(before + PROBE, folder, NUMBA_CACHE_DIR=str(folder / "cache"), **environment))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "small.py").write_text(MODULE.format(factor=2))
    return tmp_path


def blank_machine_code(content):
    at = content.index(b"\x7fELF")
    return content[:at] + bytes(64) + content[at + 64 :]


def test_a_damaged_cache_is_rebuilt(folder):
    assert probe(folder) == (14, False)
    for damage in lambda _: b"", lambda content: content[: len(content) // 2], blank_machine_code:
        (path,) = folder.rglob("*.kernel")
        path.write_bytes(damage(path.read_bytes()))
        assert probe(folder) == (14, False)
        assert probe(folder) == (14, True)


def test_the_code_of_an_older_version_is_not_run(folder):
    probe(folder)
    (folder / "small.py").write_text(MODULE.format(factor=3))
    assert probe(folder) == (21, False)
    assert probe(folder, before="import numba; numba.__version__ += '.1'") == (21, False)
    assert len(list(folder.rglob("*.kernel"))) == 1


def test_the_code_for_another_processor_is_not_run(folder):
    probe(folder)
    assert probe(folder, NUMBA_CPU_NAME="generic") == (14, False)
    assert probe(folder) == (14, True)


@pytest.mark.parametrize("private", ["_rebuild", "_reduce"])
def test_a_numba_that_has_changed_costs_only_the_cache(folder, private):
    change = f"from numba.core.compiler import CompileResult; del CompileResult.{private}"
    assert [probe(folder, before=change) for _ in range(2)] == [(14, False)] * 2


def test_a_read_only_installation_uses_the_users_cache_folder(folder):
    for name in "cache", "__pycache__":
        (folder / name).touch()
    assert [probe(folder, XDG_CACHE_HOME=str(folder / "home")) for _ in range(2)] == [(14, False), (14, True)]


def test_no_writable_folder_is_needed(folder):
    for name in "cache", "__pycache__", "home":  # Not even root can make a folder where a file is.
        (folder / name).touch()
    assert probe(folder, HOME=str(folder / "home"), XDG_CACHE_HOME=str(folder / "home")) == (14, False)


def test_a_full_disk_costs_only_the_cache(folder):
    fill_up = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert probe(folder, before=fill_up) == (14, False)
    assert not list(folder.rglob("*.kernel"))


def test_a_warm_start_compiles_nothing_and_imports_little(tmp_path):
    code = """
import json, sys
from edgeagent import dsp
lazy = "numba" not in sys.modules
dsp.warm_up()
from numba.core import event
import numpy as np
x = np.random.default_rng(0).standard_normal(2000)
with event.install_recorder("numba:compile") as compiled:
    dsp.itd(x), dsp.ceitdan(x), dsp.rcmae(x.round(), m=3, tolerance=1), dsp.mde(x[::2], m=3, normalize=0)
    dsp.approximate_energy(x), dsp.approximate_period(x, 8000, curve="power")
print(json.dumps([lazy, len(compiled.buffer), "scipy.linalg" in sys.modules]))
"""
    python(code, tmp_path)
    assert python(code, tmp_path) == [True, 0, False]


@kernel
def wait_for(flag):
    flag[0] = 1
    tries_left = 10**9
    while tries_left and np.random.random() >= flag[1]:  # The call keeps the load inside the loop.
        tries_left -= 1
    return tries_left > 0


def test_a_kernel_releases_the_gil():
    flag, seen = np.zeros(2), []
    thread = threading.Thread(target=lambda: seen.append(wait_for(flag)))
    thread.start()
    while thread.is_alive() and not flag[0]:
        pass
    flag[1] = 1
    thread.join()
    assert seen == [True]


WATCH_AFTER_WARM_UP = """
import json, sys
from edgeagent import diagnose, dsp
from edgeagent.sources.simulated import Machine, swing

def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("edgeagent.dsp.")]
    kernels = [each for module in modules for each in vars(module).values() if hasattr(each, "signatures")]
    return sorted({f"{each.__name__}{signature}" for each in kernels for signature in each.signatures})

dsp.warm_up()
before = loaded()
diagnose(Machine(profile=swing()).run(6, "outer_race", 0.5), 12000, rpm=1797)
diagnose(Machine(rpm=40).run(31, "cage", 0.5), 12000, rpm=40, bearing="6205")
print(json.dumps([before, loaded()]))
"""


def test_no_kernel_is_left_to_compile_while_a_machine_is_watched(tmp_path):
    before, after = python(WATCH_AFTER_WARM_UP, tmp_path)
    assert any(each.startswith("best_path") for each in after)
    assert after == before
