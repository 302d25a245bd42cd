"""What loggers, oscilloscopes, phones and sketches save."""

import json
import zipfile
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.errors import InputError
from edgeagent.recordings.dates import stamp_s, time_in_name
from edgeagent.recordings.differentiator import differentiated
from edgeagent.recordings.reader import open_recording
from edgeagent.recordings.recording import ReadOptions
from edgeagent.recordings.series import expand
from tests.support.recordings import G, labview, noise, rows_text, save_xlsx

XYZ = noise(600, 3)
X, Y, Z = XYZ.T
T = np.arange(len(X)) / 1000


@pytest.mark.parametrize(
    "text",
    [
        labview([X, Y * G], ["p", "q"], ["g", "m/s^2"], 1000),
        labview([X, Y * G], ["p", "q"], ["", "m/s^2"], 1000),
        "Vertical Units,V,mg\nTIME,p,q\n" + rows_text([T, X, Y * 1e3]),
        "Y_Unit_Label\tg\t\tmg\nX_Value\tp\tX_Value\tq\n" + rows_text([T, X, T, Y * 1e3], "\t"),
        "fs = 1000\n# units: g, mg\np,q\n" + rows_text([X, Y * 1e3]),
        "fs = 1000\np,q\nUnit,g,mg\n" + rows_text([X, Y * 1e3]),
        "Unit,mg,\nt,p,q\n" + rows_text([T, X * 1e3, Y * 1e3]),
        "Drive end unit: g\nq side unit: mg\nt,drive end,q side\n" + rows_text([T, X, Y * 1e3]),
        "t,p,q (mg)\ns,-,-\n" + rows_text([T, X, Y * 1e3]),
        "t,p (V),q (mg pk)\n" + rows_text([T, X, Y * 1e3]),
        json.dumps({"fs": 1000, "p_unit": "V", "q_unit": "mg", "p": list(X), "q": list(Y * 1e3)}),
        "Unit: g\nq,sample_rate\n" + rows_text([Y, T * 0 + 1000]),
    ],
    ids=range(12),
)
def test_each_channel_has_its_own_unit(table, text):
    recording = table(text, channel="q")
    assert (recording.info.calibrated, recording.info.rate_hz) == (True, 1000)
    np.testing.assert_allclose(recording.read()[:, 0], Y, atol=1e-7)


def test_a_channel_with_no_unit_takes_none_from_its_neighbour(table):
    assert not table(labview([X, Y], ["p", "q"], ["g", ""], 1000), channel="q").info.calibrated
    assert not table("Channel 1 unit: g\nt,p,q\n" + rows_text([T, X, Y]), channel="q").info.calibrated


def test_a_segment_at_another_rate_is_refused(table):
    with pytest.raises(InputError, match="another sample rate in line 618"):
        table(labview([X], ["p"], ["g"], 1000) + labview([X], ["p"], ["g"], 2000)).read()


@pytest.mark.parametrize(
    "heading",
    [
        "Legend,ch1,ch2,ch3",
        "# Columns: ch1,ch2,ch3",
        "Signal,ch1,ch2,ch3",
        "Legend,ch1,ch2,ch3\nOn/Off,ON,OFF,ON\nGain,1,1,1",
        "ch1,ch2,ch3,Comment",
        "ch1,ch2,ch3,ch4",
    ],
)
def test_a_spare_heading_shifts_no_name(table, heading):
    recording = table(f"{heading}\n{rows_text([X, Y, Z])}", rate_hz=1000, channel="ch2")
    np.testing.assert_array_equal(recording.read()[:, 0], Y)


def test_headings_that_may_be_shifted_are_not_used(table):
    with pytest.raises(InputError, match="no channel 'pump'; --channel can be 1, 2"):
        table("site,pump,motor\n" + rows_text([X, Y]), rate_hz=1000, channel="pump")


def test_a_number_that_could_be_two_channels_is_refused(table):
    rows = rows_text([T, X, Y])
    with pytest.raises(InputError, match=r"ambiguous.*'ai1' or 'ai2'"):
        table("t,ai1,ai2\n" + rows, channel="2")
    assert table("t,ai1,ai2\n" + rows, channel="3").info.channels == ("ai2",)
    np.testing.assert_array_equal(table("x-axis,1,2\ns,V,V\n" + rows, channel="2").read()[:, 0], Y)
    assert table("t,ai2,ai3\n" + rows, channel="2").info.channels == ("ai2",)
    assert table("t,p,q_m_s2\n" + rows, channel="2").info.channels == ("p",)


@pytest.mark.parametrize(
    ("high", "low"), [("∞", "-∞"), ("9.9E+37", "-9.9E+37"), ("+OVER", "-OVER"), ("Overrange", "Under range")]
)
def test_a_mark_for_over_range_is_the_furthest_value(table, high, low):
    samples = table(f"x\n0.1\n{high}\n0.5\n-0.2\n{low}\n0.3\n0.1\n", rate_hz=100).read()
    assert samples[:, 0].tolist() == [0.1, 0.5, 0.5, -0.2, -0.2, 0.3, 0.1]


def test_words_that_go_on_too_long_are_no_trailer(table):
    with pytest.raises(InputError, match="line 602 has 'ERR'"):
        table("x\n" + rows_text([X]) + "ERR\n" * 201, rate_hz=100).read()


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("2024-01-31 08:30:00.0000000 PM", stamp_s),
        ("1/31/2024, 8:30:00\u202fp.m.", stamp_s),
        ("31.01.2024 20:30:00:000", stamp_s),
        ("pump 2024-01-31 at 8.30.00 PM.wav", time_in_name),
        ("pump_20240131_0830pm.wav", time_in_name),
    ],
)
def test_pm_is_the_afternoon(text, read):
    assert read(text) == datetime(2024, 1, 31, 20, 30, tzinfo=UTC).timestamp()
    assert (stamp_s("12:00:01 AM"), stamp_s("12:00:01 PM")) == (1, 43_201)


@pytest.mark.parametrize("stamp", ["{} -> ", "[{}] ", "{} > "])
def test_a_terminal_s_stamps_give_the_rate_and_chatter_is_a_gap(table, stamp):
    lines = rows_text(np.tile(XYZ, (10, 1)).T).splitlines()
    lines[3000:3000] = ["FIFO overrun"]
    text = "".join(
        f"{stamp.format(f'08:30:{n // 33 * 0.033:06.3f}')}{line}\n" for n, line in enumerate(lines)
    )
    recording = table(text)
    assert recording.info.rate_hz == 1000
    assert [(len(block.samples), block.after_gap) for block in recording.blocks()] == [
        (3000, False),
        (3000, True),
    ]


def test_a_heading_behind_a_terminal_s_stamp_names_the_columns(table):
    lines = ["Ready", "temp,x,y,z", *rows_text([X + 20, X, Y, Z]).splitlines()]
    recording = table("".join(f"08:30:00.000 -> {line}\n" for line in lines), rate_hz=1000)
    np.testing.assert_array_equal(recording.read(), XYZ)


@pytest.mark.parametrize(
    "document",
    [
        {"unit": "g", "samples": XYZ.tolist()},
        {"channels": [{"name": n, "unit": "g", "data": list(v)} for n, v in zip("xyz", XYZ.T, strict=True)]},
        {"unit": "g", "data": [{"accel": list(row), "gyro": list(-row)} for row in XYZ]},
        {"accel_unit": "g", "gyro_unit": "dps", "accel": XYZ.tolist(), "gyro": (-XYZ).tolist()},
    ],
    ids=range(4),
)
def test_three_axes_in_json(table, document):
    recording = table(json.dumps(document), rate_hz=1000)
    assert recording.info.calibrated and (recording.read() == XYZ).all()


def test_a_header_that_comes_again_with_another_unit_is_refused(table):
    with pytest.raises(InputError, match="line 603 has 'Unit: mg'"):
        table(f"Unit: g\nx,y\n{rows_text([X, Y])}Unit: mg\nx,y\n{rows_text([X, Y])}", rate_hz=100).read()


@pytest.mark.parametrize(
    ("first", "second", "changed"),
    [
        ("# unit: g", "# unit: mg", "unit"),
        ("# fs: 1000", "# fs: 2000", "sample rate"),
        ("CH 1,CH 2", "CH 2,CH 1", "heading"),
    ],
)
def test_a_comment_or_heading_that_comes_again_changed_is_refused_unless_it_is_last(
    table, first, second, changed
):
    text = f"{first}\n{rows_text([X, Y])}{second}\n"
    assert len(table(text, rate_hz=1000, channel="1").read()) == len(X)
    with pytest.raises(InputError, match=f"another {changed} in line 602"):
        table(text + rows_text([X, Y]), rate_hz=1000, channel="1").read()


@pytest.mark.parametrize(
    ("heading", "line", "sources"),
    [
        ("t,sensor,x\n", "{t},{source},{x}\n", ["ACC", "ACC", "ACC", "GYR"]),
        ("", "{source};{t};{x}\n", ["A", "B"]),
        ("t,channel,accel\n", "{t},{source},{x}\n", [1, 2, 3]),
        ("", '{{"t": {t}, "device": "{source}", "x": {x}}}\n', ["a", "b"]),
        ("", "ch={source} ax={x}\n", [1, 2]),
    ],
)
def test_sensors_that_take_turns_are_not_one_signal(table, heading, line, sources):
    def text(sources):
        return heading + "".join(
            line.format(t=t, source=s, x=x) for t, x in zip(T, X, strict=True) for s in sources
        )

    with pytest.raises(InputError, match=f"the rows of {sources[0]}.* in turn"):
        table(text(sources), rate_hz=1000)
    np.testing.assert_array_equal(table(text(sources[:1]), rate_hz=1000).read()[:, 0], X)


@pytest.mark.parametrize(("interval_s", "as_json"), [(60, False), (60, True), (0.5, True)])
def test_runs_with_one_stamp_each_are_bursts_and_give_no_rate(table, interval_s, as_json):
    times_s = 1.7e9 + interval_s * np.arange(10)
    text = "ts,x\n" + rows_text([np.repeat(times_s, 60), X])
    if as_json:
        text = "\n".join(
            json.dumps({"ts": t, "x": list(x)}) for t, x in zip(times_s, X.reshape(10, -1), strict=True)
        )
    blocks = list(table(text, rate_hz=1000).blocks())
    assert [(len(block.samples), block.ends_burst) for block in blocks] == [(60, True)] * 10
    np.testing.assert_allclose([block.time_s for block in blocks], times_s, rtol=0, atol=1e-4)
    with pytest.raises(InputError, match="only stamps runs of samples; pass --rate"):
        table(text)


def test_runs_whose_stamps_follow_on_join_up_at_the_stated_rate(table):
    times_s = 1.7e9 + 0.06 * np.arange(10) + X[:10] / 30
    runs = zip(times_s, X.reshape(10, -1), strict=True)
    recording = table("\n".join(json.dumps({"ts": t, "fs": 1000, "x_g": list(x)}) for t, x in runs))
    assert recording.info.rate_hz == 1000
    assert [(len(block.samples), block.after_gap) for block in recording.blocks()] == [(600, False)]


def test_gravity_shows_which_of_six_unnamed_columns_are_acceleration(table):
    recording = table(rows_text([X, Y, Z, X, Y, Z + G]), rate_hz=1000)
    assert recording.info.channels == ("4", "5", "6")
    with pytest.raises(InputError, match="--channel"):
        table(rows_text([X, Y, Z + 1, X, Y, Z + G]), rate_hz=1000)


@pytest.mark.parametrize("period_us", [0, 200_000])
def test_saved_buffers_are_bursts(table, period_us):
    stamps = np.arange(600) % 50 * 312.5 // 1 + np.arange(600) // 50 * period_us
    recording = table(rows_text([stamps, X], ",", ["{:.0f}", "{}"]))
    assert recording.info.rate_hz == 3200
    assert [(len(b.samples), b.ends_burst, b.after_gap) for b in recording.blocks()] == [
        (50, True, False)
    ] * 12


@pytest.mark.parametrize(("unit", "mm_s"), [("mm/s", 1), ("in/s", 25.4), ("ips", 25.4), ("m/s", 1000)])
@pytest.mark.parametrize("hz", [10, 160, 1000])
def test_velocity_becomes_acceleration(table, unit, mm_s, hz):
    t = np.arange(2560) / 2560
    columns = [t, np.sin(2 * np.pi * hz * t)]
    expected_g = 2 * np.pi * hz * np.cos(2 * np.pi * hz * t) * mm_s / 1000 / G
    for heading, typed in ((f"t,v ({unit})\n", None), ("", unit)):
        recording = table(heading + rows_text(columns), unit=typed)
        assert recording.info.calibrated
        np.testing.assert_allclose(recording.read()[:-32, 0], expected_g[:-32], atol=1e-3 * expected_g.max())


def test_an_acceleration_in_m_s_is_not_taken_for_a_velocity(table):
    recording = table("t,Acceleration (m/s)\n" + rows_text([T, X]))
    assert not recording.info.calibrated and (recording.read()[:, 0] == X).all()


@settings(max_examples=40)
@given(cuts=st.lists(st.integers(0, 600), max_size=6), rows=st.integers(0, 600))
def test_differentiating_in_pieces_changes_nothing(cuts, rows):
    def joined(pieces):
        return np.concatenate([XYZ[:0], *differentiated(pieces, [1], 1000)])

    pieces = joined(np.split(XYZ[:rows], sorted(cuts)))
    np.testing.assert_allclose(pieces, joined([XYZ[:rows]]), atol=1e-9)
    np.testing.assert_array_equal(pieces[:, ::2], XYZ[:rows, ::2])


@pytest.mark.parametrize("hole", [10, 300, 590])
def test_differentiating_never_spans_a_gap(table, hole):
    def read(rows):
        return table("t (s),v (mm/s)\n" + rows_text([(T + (T[hole] <= T))[rows], X[rows]])).read()

    np.testing.assert_allclose(read(slice(None)), np.r_[read(slice(hole)), read(slice(hole, None))])


@pytest.mark.parametrize("lines", [False, True])
def test_json_records_of_several_sensors_are_kept_apart(table, lines):
    records = [
        {"sensor": sensor, "t": t, "x": x * gain, "y": y * gain, "z": z * gain}
        for t, (x, y, z) in zip(T, XYZ, strict=True)
        for sensor, gain in (("Gyroscope", 9), ("Accelerometer", 1))
    ]
    recording = table("\n".join(map(json.dumps, records)) if lines else json.dumps(records))
    assert recording.info.rate_hz == 1000
    np.testing.assert_array_equal(recording.read(), XYZ)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"x": [*X, "oops"]}), "'oops', not a number, in x"),
        ('{"x": 1}\n' * 20 + '{"x": ', "line 21 is cut short"),
        (json.dumps([{"x": x, "y": x} for x in X] + [{"x": 1}]), "differ in length"),
        ('{"a":' * 40 + "1" + "}" * 40, "over 32 deep"),
        ('{"a": "b"}', "no vibration signal"),
        ("X=0,5;Y=0,25;Z=1,5\n" * 20, "decimal commas"),
        ("x:1\nx:2\nx:0\n" * 1000 + "a:1 b:2\n" * 1001, "1001 lines that are not like its samples"),
    ],
    ids=range(7),
)
def test_what_is_unclear_is_refused(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text, rate_hz=100).read()


def test_json_in_a_folder_is_a_recording_only_where_there_is_no_other(tmp_path):
    (tmp_path / "1.json").touch()
    assert [entry.path.name for entry in expand(tmp_path, ReadOptions())] == ["1.json"]
    (tmp_path / "1.wav").touch()
    assert [entry.path.name for entry in expand(tmp_path, ReadOptions())] == ["1.wav"]


@pytest.mark.parametrize(("kind", "subtype"), [("MP3", None), ("OGG", "VORBIS"), ("OGG", "OPUS")])
def test_compressed_sound(tmp_path, kind, subtype):
    soundfile.write(tmp_path / "a", 0.5 * np.sin(np.arange(48_000) / 10), 48_000, subtype, format=kind)
    recording = open_recording(tmp_path / "a")
    assert recording.info.rate_hz == 48_000 and recording.read().std() == pytest.approx(
        0.5 / 2**0.5, rel=0.03
    )


def test_each_sheet_s_columns_are_channels(tmp_path):
    def sheet(name, unit):
        return [["Time (s)", f"{name} ({unit})"], *np.c_[T, X].tolist()]

    save_xlsx(tmp_path / "a", {"Gyro": sheet("w", "rad/s"), "Run 1": sheet("a", "g")})
    recording = open_recording(tmp_path / "a")
    assert (recording.info.channels, recording.info.rate_hz) == (("Run 1.a",), 1000)
    np.testing.assert_array_equal(recording.read()[:, 0], X)


def test_a_sheet_that_would_not_fit_in_memory_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a", "w") as book:
        book.writestr("xl/worksheets/sheet1.xml", '<worksheet><dimension ref="A1:XFD1048576"/>')
    with pytest.raises(InputError, match="over 30,000,000 cells"):
        open_recording(tmp_path / "a")
