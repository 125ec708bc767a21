"""Whole folders, through Qualcomm's compiler and the real GenAI runtime."""

import json
import os
import re
import shutil
import threading
from pathlib import Path

import onnx
import pytest

from tests.plans.chat.folders import config_of, copy_of, generated, with_vision
from tests.plans.chat.runtime import cosines, require_accepted, run_python
from tests.support import DECODERS, workbench
from workbench.api import JobFailed, compile_model
from workbench.base.errors import Cancelled
from workbench.base.events import Progress
from workbench.plans.chat import decoder_plan as planner
from workbench.plans.chat.padding import Padding
from workbench.records.report.figures import tone
from workbench.records.report.verdict import verdict
from workbench.stages.verify import durations

SNAPDRAGON = "snapdragon-x-elite"
UNSHARED = {"target": SNAPDRAGON, "window": 16, "share_weights": False}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stages_of(folder):
    return config_of(folder)["model"]["decoder"]["pipeline"][0]


def binary_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob("*.bin"))


def users_options(config):
    config["search"]["temperature"] = 0.7
    decoder = config["model"]["decoder"]
    decoder["session_options"]["intra_op_num_threads"] = 1
    decoder["run_options"] = {"memory.enable_memory_arena_shrinkage": "cpu:0"}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """Compiled, then moved."""
    root = tmp_path_factory.mktemp("package")
    source = copy_of("llama-gqa", root / "my chät", users_options)
    (source / "chat_template.jinja").write_text("{% for m in messages %}!{{ m['content'] }}!A:{% endfor %}")
    before = contents(source)
    report = compile_model(source, root / "out", verify="none", require_full_npu=True, **UNSHARED)
    assert contents(source) == before
    return source, Path(shutil.move(report.output, root / "moved")), report


@pytest.mark.emulator
def test_logits_agree_for_prompts_around_the_window_and_with_the_old_pad_token(package):
    source, folder, _ = package
    prompts = [list(range(40, 40 + length)) for length in (1, 5, 16, 17, 40)] + [[50, 51, 0, 52, 53]]
    for steps in cosines(source, folder, prompts):
        assert len(steps) > 1
        assert min(steps) >= 0.999


def test_the_folder_is_complete_and_holds_no_absolute_path(package):
    source, folder, _ = package
    files = contents(folder)
    assert files[Path("chat_template.jinja")] == (source / "chat_template.jinja").read_bytes()
    assert {Path("tokenizer.json"), Path("tokenizer_config.json")} <= files.keys()
    assert not {Path("model.onnx"), Path("model.onnx.data")} & files.keys()
    for name, data in files.items():
        assert name.stem in ("report", "compile") or source.parent.name.encode() not in data, name


def test_the_users_options_reach_every_stage(package):
    _, folder, _ = package
    assert config_of(folder)["search"]["temperature"] == 0.7
    stages = stages_of(folder)
    assert all(stage["run_options"] == {"memory.enable_memory_arena_shrinkage": "cpu:0"} for stage in stages.values())
    assert [stages[name]["session_options"]["intra_op_num_threads"] for name in ("prompt", "token")] == [1, 1]


def test_the_report_counts_the_files_nodes_and_calls_the_split_planned(package):
    _, folder, report = package
    models = [onnx.load(path, load_external_data=False) for path in folder.glob("*.onnx")]
    operators = [node.op_type for model in models for node in model.graph.node]
    placement = report.placement
    assert placement.partitions == operators.count("EPContext") == 8
    assert (placement.operators["MatMul"], placement.operators["GroupQueryAttention"]) == ({"npu": 11}, {"cpu": 2})
    assert placement.cpu_nodes == len(operators) - 8
    assert {(each.op, each.planned) for each in placement.fallbacks} == {
        ("GroupQueryAttention", True),
        ("Gather", True),
    }


@pytest.mark.emulator
def test_the_reports_usage_lines_generate(package):
    _, folder, report = package
    usage = report.usage.replace(repr(report.output), repr(str(folder))).replace("print(", "pieces.append(")
    usage = usage.replace(', end="")', ")").replace("while not", "while len(pieces) < 3 and not")
    printed = run_python(f"import json\npieces = []\n{usage}\nprint('/', json.dumps(''.join(pieces)))")
    expected = workbench("ask", folder, "Hello", "--max-tokens", 3).stdout
    assert json.loads(re.search("/ (.*)", printed)[1]) + "\n" == expected != "\n"


def test_a_package_cannot_be_compiled_again(package, tmp_path):
    with pytest.raises(JobFailed, match="compiled package"):
        compile_model(package[1], tmp_path, target=SNAPDRAGON)


@pytest.mark.emulator
def test_shared_weights_are_stored_once_and_verified_through_a_twin(package, tmp_path):
    report = compile_model(package[0], tmp_path, target=SNAPDRAGON, window=16, verify="full")
    folder = Path(report.output)
    assert len(list(folder.glob("*.bin"))) == 2  # the layers, and the head
    assert binary_bytes(folder) < 0.7 * binary_bytes(package[1])
    assert "An unshared twin's outputs compared in the emulator" in verdict(report)
    assert "the folder itself was not loaded" in report.verification.reason
    assert {check.name.split()[0] for check in report.verification.outputs} == {"short", "long"}

    asked = workbench("ask", folder, "Hello")
    assert asked.returncode == 1
    assert "--no-share-weights" in asked.stderr


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("verify", "most_seconds", "status"),
    [("load", None, "not_run"), ("auto", 0.1, "partial"), ("auto", None, "passed")],
    ids=["asked to load", "no time for a twin", "by default"],
)
def test_a_shared_package_is_called_verified_only_if_its_twin_ran(tmp_path, monkeypatch, verify, most_seconds, status):
    if most_seconds:
        monkeypatch.setattr(durations, "MOST_SECONDS", most_seconds)
    report = compile_model(DECODERS / "llama-gqa", tmp_path, target=SNAPDRAGON, window=8, verify=verify)
    check, twin_ran = report.verification, status == "passed"
    assert (report.status, check.status) == ("done", status)
    assert "the folder itself was not loaded" in check.reason
    assert (check.twin, tone(report) == "good", "twin's outputs" in verdict(report)) == (twin_ran,) * 3


@pytest.mark.emulator
def test_int4_generates_like_the_original(tmp_path):
    report = compile_model(DECODERS / "llama-gqa-int4", tmp_path, verify="full", **UNSHARED)
    assert len(report.verification.outputs) > 2
    assert min(check.cosine for check in report.verification.outputs) > 0.995


@pytest.mark.emulator
def test_full_verification_catches_a_prompt_cut_at_the_pad_token(package, tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "choose_padding", lambda *_: Padding(0, "which the template holds"))
    with pytest.raises(JobFailed, match="prompt") as failure:
        compile_model(package[0], tmp_path, verify="full", **UNSHARED)
    assert failure.value.report.kept.endswith(".failed")


@pytest.mark.emulator
def test_chunks_positions_and_long_rotary_tables_keep_the_numbers(tmp_path):
    source = generated(tmp_path / "source", positions=True, long_rope=64)
    report = compile_model(source, tmp_path / "out", memory_budget=1, verify="full", **UNSHARED)
    folder = Path(report.output)
    assert (len(stages_of(folder)), len(list(folder.glob("*.bin")))) == (5, 8)
    assert config_of(folder)["model"]["context_length"] == config_of(folder)["search"]["max_length"] == 64
    assert min(check.cosine for check in report.verification.outputs) > 0.9999
    assert not report.placement.unplanned


def test_require_full_npu_objects_to_unplanned_fallbacks(tmp_path):
    with pytest.raises(JobFailed, match="8 nodes fell back") as failure:
        compile_model(DECODERS / "llama-gqa", tmp_path, fit=False, require_full_npu=True, verify="none", **UNSHARED)
    assert {each.remedy for each in failure.value.report.placement.unplanned} == {"fit"}


def test_cancelling_between_chunks_leaves_nothing_behind(tmp_path):
    cancel, written = threading.Event(), []

    def watch(event):
        if isinstance(event, Progress) and event.detail.startswith("chunk 2 of"):
            # Unlike rglob, this passes over folders that the job removes meanwhile.
            written.extend(name for *_, names in os.walk(tmp_path) for name in names if name.endswith(".bin"))
            cancel.set()

    with pytest.raises(Cancelled):
        compile_model(
            DECODERS / "llama-gqa", tmp_path, target=SNAPDRAGON, memory_budget=1, on_event=watch, cancel=cancel
        )
    assert written
    assert not list(tmp_path.iterdir())


def test_one_part_of_two_is_compiled_and_the_other_carried_over(tmp_path):
    source = with_vision(tmp_path / "source")
    done = workbench("compile", source, "-o", tmp_path, "--part", f"vision={SNAPDRAGON}", "--dim", "patches=4")
    assert done.returncode == 0, done.stderr
    (folder,) = tmp_path.glob("source-*")
    require_accepted(folder)
    before, after = (config_of(each)["model"] for each in (source, folder))
    assert after["decoder"] == before["decoder"]
    assert (folder / "model.onnx.data").read_bytes() == (source / "model.onnx.data").read_bytes()
    assert not (folder / "eyes").exists()
    vision = after["vision"]
    assert [node.op_type for node in onnx.load(folder / vision["filename"]).graph.node] == ["EPContext"]
    assert vision["session_options"]["provider_options"][0]["qnn"]["soc_model"] == "60"
    assert (vision["session_options"]["intra_op_num_threads"], vision["run_options"]) == (1, {"tag": "eyes"})


def test_the_cpu_target_takes_any_decoder_and_leaves_its_lengths_open(tmp_path):
    report = compile_model(DECODERS / "llama-mha", tmp_path, target="cpu", context_length=100, verify="full")
    config = config_of(Path(report.output))
    assert (config["model"]["type"], config["model"]["context_length"]) == ("llama", 100)
    assert min(check.cosine for check in report.verification.outputs) > 0.999999


def test_a_library_that_the_config_names_is_not_loaded_to_verify(tmp_path):
    def change(config):
        config["model"]["decoder"]["session_options"]["custom_ops_library"] = "ops.so"

    report = compile_model(copy_of("llama-gqa", tmp_path / "source", change), tmp_path, target="cpu")
    assert report.verification.status == "not_run"
    assert "ops.so" in report.verification.reason


def test_verifying_counts_the_steps_of_all_prompts_towards_one_total(tmp_path):
    events = []
    compile_model(DECODERS / "llama-gqa", tmp_path, target="cpu", on_event=events.append)
    for whose in ("the original", "the result"):
        counts = [each.count for each in events if isinstance(each, Progress) and each.detail.startswith(f"{whose}, ")]
        [total] = {each.total for each in counts}
        done = [each.done for each in counts]
        assert done == sorted(done)
        assert 0 <= done[0] <= done[-1] < total
