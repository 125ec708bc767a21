"""The steps, counts and time left that real jobs report."""

import numpy as np
import pytest

import workbench as api
from tests.models import dense
from tests.support import DECODERS
from workbench.base.settings import home


def progress_of(run, *arguments, **options):
    events = []
    run(*arguments, on_event=events.append, **options)
    return [each for each in events if isinstance(each, api.Progress)]


def steps_run(events):
    """Each that was announced must have run, in that order."""

    def name(step):
        return f"{step.part}: {step.name}" if step.part else step.name

    for event in events:
        states = [step.state for step in event.steps]
        assert states == sorted(states) and states.count("running") == 1
    positions = [[step.state for step in event.steps].index("running") for event in events]
    assert positions == sorted(positions)
    assert set(positions) == set(range(len(events[-1].steps)))
    return list(map(name, events[-1].steps))


@pytest.fixture
def model(tmp_path):
    return dense(tmp_path / "m.onnx")


def test_a_job_has_only_its_own_steps_and_counts_its_samples(model, out, tmp_path):
    plain = progress_of(api.compile_model, model, out, target="cpu", verify="none", name="plain")
    assert steps_run(plain) == ["Prepare", "Compile", "Publish"]

    np.savez(samples := tmp_path / "samples.npz", x=np.random.default_rng(0).normal(size=(24, 64)).astype("f"))
    events = progress_of(api.compile_model, model, out, target="cpu", quantize="w8a16", samples=samples, estimate=True)
    assert steps_run(events) == ["Prepare", "Quantize", "Compile", "Verify", "Latency", "Publish"]
    counts = [each.count for each in events if each.detail.startswith("calibrating")]
    assert {each.done for each in counts} == set(range(counts[0].total))

    events = progress_of(api.evaluate, out / "m-cpu", samples)
    assert steps_run(events) == ["Prepare", "Compare"]
    assert {(each.count.done, each.count.total) for each in events if each.count} == {(n, 24) for n in range(24)}


KINDS = {
    "shapes": (
        None,
        {"dims": {"batch": [1, 2]}},
        ["batch=2: Compile", "batch=1: Compile", "Combine"],
    ),
    "any-npu": (
        None,
        {"target": "any-npu"},
        ["Compile", *(f"{each}: Build" for each in ("Snapdragon X2 Elite", "Intel NPU", "AMD Ryzen AI NPU"))],
    ),
    "pipeline": ("gpt2-concat", {"pipeline": True, "context_length": 32}, ["decoder: Compile"]),
    "chat": ("llama-gqa", {"window": 16}, ["Compile"]),
}


@pytest.mark.emulator
@pytest.mark.parametrize(("decoder", "options", "expected"), KINDS.values(), ids=KINDS)
def test_each_kind_of_job_goes_through_the_steps_that_it_announces(model, out, decoder, options, expected):
    events = progress_of(api.compile_model, DECODERS / decoder if decoder else model, out, verify="none", **options)
    assert steps_run(events)[1 : 1 + len(expected)] == expected


def test_the_time_left_comes_from_the_same_job_done_afresh(model, out):
    def has_time_left(**options):
        events = progress_of(api.compile_model, model, out, target="cpu", **options)
        return any(each.seconds_left is not None for each in events)

    assert not has_time_left(name="first")
    assert not has_time_left(name="cached")
    assert has_time_left(name="forced", force=True)
    assert not has_time_left(name="other", dims={"batch": 7})
    (home() / "durations.json").write_text('{"a": [')
    assert not has_time_left(name="damaged", force=True)
