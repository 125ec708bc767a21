"""What Windows does differently. Most of it holds on any system, so most of it runs on any."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import onnx
import psutil
import pytest

from tests.stages.handoff.toolchains import run_python
from tests.support import DATA, DECODERS, workbench, write_model
from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, atomic_write, portable_name, remove_tree, shown
from workbench.jobs.staging import Staging

pytestmark = pytest.mark.windows
windows_only = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
PYTHONW = str(Path(sys.executable).with_name("pythonw.exe"))
DEEP = Path(*["a folder with a rather long name"] * 9)
RELU = "g (float[1,8] x) => (float[1,8] y) { y = Relu(x) }"


def compile_decoder(source, output):
    done = workbench("compile", source, "-o", output, "--exclude-kv-cache", "--verify", "none", "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["placement"]["partitions"] >= 1
    model = onnx.load(absolute(report["output"]), load_external_data=False)
    context = next(node for node in model.graph.node if node.op_type == "EPContext")
    binary = onnx.helper.get_node_attr_value(context, "ep_cache_context").decode()
    assert binary.isascii()  # Qualcomm's provider reads this name in the code page of whichever program loads it
    assert absolute(report["output"]).with_name(binary).stat().st_size > 0
    assert "\\\\?\\" not in report["output"] + report["source"] + report["usage"] + done.stderr
    return report


@pytest.mark.emulator
def test_the_main_job_repairs_a_model_and_its_output_runs(tmp_path):
    case = DATA / "cases" / "precision-overflow-pixels-0-255.onnxtxt"
    done = workbench("compile", case, "-o", tmp_path / "é模", "--name", "größe 模型", "--json")
    report = json.loads(done.stdout)
    assert (report["verification"]["status"], report["verification"]["ran_on"]) == ("passed", "emulator")
    assert report["repairs"]
    assert workbench("check", report["folder"]).returncode == 0
    assert workbench("evaluate", report["folder"], "--samples", case.with_suffix(".npz")).returncode == 0
    assert run_python(Path(report["folder"])).stdout


@windows_only
def test_a_snapdragon_job_says_why_it_has_no_estimate(tmp_path):
    done = workbench("compile", write_model(tmp_path / "m.onnx", RELU), "-o", tmp_path, "--estimate", "--json")
    report = json.loads(done.stdout)
    assert report["status"] == "done"
    assert bool(report["estimate"]) != any("simulates no time on Windows" in note for note in report["notes"])


@windows_only
def test_qualcomms_plugin_takes_the_libraries_of_the_pcs_own_architecture():
    script = "from workbench.worker.architecture import *; print(hex(native_machine())); declare_machine({});"
    script += "import sys; sys.modules['_wmi'] = None; import onnxruntime_qnn as q; print(q.get_library_path())"
    native, path = subprocess.check_output([sys.executable, "-c", script.format("ARM64")], text=True).splitlines()
    assert native in ("0x8664", "0xaa64")
    assert Path(path).parent.name == "arm64ec"


def test_a_read_only_file_is_removed_with_its_folder(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "blob").touch()
    (tmp_path / "cache" / "blob").chmod(0o444)
    remove_tree(tmp_path / "cache")
    assert os.listdir(tmp_path) == []


def test_an_output_past_260_characters_compiles(tmp_path):
    assert len(compile_decoder(DECODERS / "llama-gqa" / "model.onnx", tmp_path / DEEP)["output"]) > 300


def test_a_source_past_260_characters_is_edited(tmp_path):
    shutil.copytree(DECODERS / "llama-gqa", absolute(tmp_path / DEEP))
    edited = tmp_path / DEEP / "edited.onnx"
    done = workbench("edit", edited.with_name("model.onnx"), "-o", edited, "--exclude-kv-cache")
    assert done.returncode == 0, done.stderr
    assert [output.name for output in onnx.load(absolute(edited)).graph.output] == ["logits"]


@pytest.mark.skipif("WINEPREFIX" in os.environ, reason="Wine 8 cannot resolve so long a path for the runtime")
def test_a_source_past_260_characters_compiles(tmp_path):
    shutil.copytree(DECODERS / "llama-gqa", absolute(tmp_path / DEEP))
    assert len(compile_decoder(tmp_path / DEEP / "model.onnx", tmp_path)["source"]) > 300


def test_names_outside_any_one_code_page_compile(tmp_path):
    folder = shutil.copytree(DECODERS / "llama-gqa", tmp_path / "Modèles 模型 Ω")
    source = (folder / "model.onnx").rename(folder / "größe 模型.onnx")
    report = compile_decoder(source, folder / "résultats 出力")
    assert Path(report["output"]).parent.name == "größe 模型-snapdragon-x-elite"
    assert os.listdir(tmp_path) == [folder.name]


@pytest.mark.skipif("WORKBENCH_TEST_SHARE" not in os.environ, reason="needs a UNC folder in WORKBENCH_TEST_SHARE")
def test_a_network_share_compiles(tmp_path):
    folder = Path(os.environ["WORKBENCH_TEST_SHARE"], tmp_path.name)
    try:
        shutil.copytree(DECODERS / "llama-gqa", folder)
        assert compile_decoder(folder / "model.onnx", folder / "out")["output"].startswith(str(folder))
    finally:
        shutil.rmtree(folder)


@windows_only
@pytest.mark.parametrize(
    ("given", "extended"),
    [
        (r"C:\a\..\b/c.onnx", r"\\?\C:\b\c.onnx"),
        (r"\\server\share\a.onnx", r"\\?\UNC\server\share\a.onnx"),
        ("//server/share/a.onnx", r"\\?\UNC\server\share\a.onnx"),
        (r"\\?\C:\a.onnx", r"\\?\C:\a.onnx"),
        (r"\\.\C:\a.onnx", r"\\?\C:\a.onnx"),
    ],
)
def test_paths_take_the_form_that_has_no_length_limit(given, extended):
    assert str(absolute(given)) == extended
    assert absolute(shown(extended)) == Path(extended)


@pytest.mark.parametrize("name", ["con", "NUL", "aux.v2", "COM1", "lpt³", "conout$", "prn .x", "a:b?", "end. "])
def test_names_that_windows_refuses_are_mended(name):
    mended = portable_name(name)
    assert mended != name
    assert portable_name(mended) == mended
    if hasattr(os.path, "isreserved"):
        assert not os.path.isreserved(mended)


@windows_only
@pytest.mark.parametrize("output", ["nul", "con.onnx", "aux/model.onnx", "what?.onnx", "a:b.onnx"])
def test_a_reserved_output_name_is_refused(tmp_path, output):
    source = write_model(tmp_path / "m.onnx", RELU)
    done = workbench("edit", source, "-o", f"{tmp_path}\\{output}")
    assert done.returncode == 1
    assert "Windows does not allow" in done.stderr
    assert os.listdir(tmp_path) == ["m.onnx"]


@windows_only
def test_a_file_held_open_is_named_and_kept(tmp_path):
    path = tmp_path / "settings.json"
    path.write_bytes(b"earlier")
    with (
        path.open("rb"),
        pytest.raises(WorkbenchError, match=r"settings.json.*program has"),
        atomic_write(path) as file,
    ):
        file.write(b"later")
    assert path.read_bytes() == b"earlier"
    assert os.listdir(tmp_path) == ["settings.json"]


@windows_only
def test_a_file_held_open_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    path = tmp_path / "settings.json"
    path.write_bytes(b"earlier")
    with path.open("rb") as scanner:
        monkeypatch.setattr(time, "sleep", lambda _: scanner.close())
        with atomic_write(path) as file:
            file.write(b"later")
    assert path.read_bytes() == b"later"


@windows_only
def test_staging_is_removed_once_a_dying_worker_lets_go(tmp_path, monkeypatch):
    with Staging(tmp_path) as staging:
        held = (staging.output / "model.onnx").open("wb")
        monkeypatch.setattr(time, "sleep", lambda _: held.close())
    assert os.listdir(tmp_path) == []


def test_a_legacy_code_page_spells_out_what_it_lacks(tmp_path):
    source = write_model(tmp_path / "é模.onnx", RELU)
    command = [sys.executable, "-m", "workbench", "inspect", source]
    environment = {**os.environ, "PYTHONIOENCODING": "cp850"}
    text = subprocess.run(command, env=environment, capture_output=True, check=True).stdout.decode("cp850")
    assert "é\\u6a21" in text
    assert "\\u00e9\\u6a21" in subprocess.check_output([*command, "--json"], env=environment).decode("ascii")


def test_wildcards_and_variables_in_a_real_name_stay_as_they_are(tmp_path):
    write_model(tmp_path / "m1.onnx", RELU.replace("Relu", "Tanh"))
    for name in ("m[1].onnx", "%PATH% $PATH.onnx"):
        assert "Relu" in workbench("inspect", write_model(tmp_path / name, RELU)).stdout


@windows_only
def test_wildcards_are_expanded_since_no_shell_does(tmp_path):
    write_model(tmp_path / "only.onnx", RELU)
    assert "Relu" in workbench("inspect", tmp_path / "*.onnx").stdout


def test_a_job_runs_with_no_standard_streams(tmp_path):
    arguments = ["compile", write_model(tmp_path / "m.onnx", RELU), "-o", tmp_path, "--target", "cpu"]
    if sys.platform == "win32":
        subprocess.run([PYTHONW, "-m", "workbench", *arguments], creationflags=subprocess.DETACHED_PROCESS, check=True)
    else:
        subprocess.run(
            ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", sys.executable, "-m", "workbench", *arguments], check=True
        )
    assert json.loads((tmp_path / "m-cpu" / "report.json").read_bytes())["status"] == "done"


def write_busy_startup(folder, report):
    """Makes a worker write down a value, and then stay busy without ever looking at its pipe."""
    (folder / "sitecustomize.py").write_text(
        "import ctypes, os, sys, time\n"
        "if 'faulthandler' in sys._xoptions:\n"
        f"    os.chdir({str(folder)!r})\n"
        f"    with open('report.partial', 'w') as file: print({report}, file=file)\n"
        "    os.rename('report.partial', 'report')\n"
        "    time.sleep(200)\n"
    )


@pytest.fixture
def busy_worker(tmp_path):
    """A parent with no console, its worker's id, and whether that worker has a console window."""
    write_busy_startup(tmp_path, "os.getpid(), ctypes.windll.kernel32.GetConsoleWindow()")
    script = "import time, workbench.worker.process as p; w = p.Worker(); open('started', 'w'); time.sleep(200)"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, creationflags=subprocess.DETACHED_PROCESS
    ) as parent:
        while not ((tmp_path / "report").exists() and (tmp_path / "started").exists()):
            assert parent.poll() is None
            time.sleep(0.1)
        pid, console = map(int, (tmp_path / "report").read_text().split())
        yield parent, psutil.Process(pid), console
        parent.kill()


@windows_only
def test_a_busy_worker_has_no_console_window_and_dies_with_its_parent(busy_worker):
    parent, worker, console = busy_worker
    assert console == 0
    parent.kill()
    assert psutil.wait_procs([worker], timeout=60)[1] == []
