import json

from click.testing import CliRunner

from tests.genai.support import LLAMA, MULTIMODAL, NAME, SHRINK, changed, folder_with, generate
from tests.support import workbench
from workbench.cli.config import config_command


def run(*arguments):
    result = CliRunner().invoke(config_command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_check_fails_until_fix_has_run(tmp_path):
    folder_with(tmp_path, MULTIMODAL)
    result = workbench("config", "check", "--json", tmp_path)
    first = json.loads(result.stdout)["findings"][0]
    assert result.returncode == 1
    assert (first["severity"], first["fixable"], first["line"]) == ("error", True, 16)
    assert first["path"] == "model.decoder.session_options.use_device_allocator_for_initializers"
    assert workbench("config", "fix", tmp_path / NAME).returncode == 0
    assert workbench("config", "check", tmp_path).returncode == 0


def test_a_file_that_cannot_be_parsed_is_a_finding(tmp_path):
    result = workbench("config", "check", folder_with(tmp_path, "{\n// mine\n}"), "--json")
    [finding] = json.loads(result.stdout)["findings"]
    assert result.returncode == 1 and finding["line"] == 2 and "comment" in finding["message"]


def test_a_wrong_value_is_wrong_usage(tmp_path):
    result = workbench("config", "set", folder_with(tmp_path), "search", "-", "top_k", "many")
    assert result.returncode == 2 and "whole number" in result.stderr and "Traceback" not in result.stderr


def test_edits_are_saved_and_the_model_still_generates(tmp_path):
    folder_with(tmp_path, model=True)
    assert "Not saved" in run("set", tmp_path, "search", "-", "max_length", "9", "--dry-run")
    assert (tmp_path / NAME).read_bytes().decode() == LLAMA
    assert '+        "random_seed": -1,' in run("set", tmp_path, "search", "-", "random_seed", "-1")
    assert "Did you mean intra_op_num" in run("set", tmp_path, "decoder", "session", "intra_op_threads", "1")
    run("unset", tmp_path, "decoder", "session", "intra_op_threads")
    run("set", tmp_path, "search", "-", "max_length", "9")
    run("preset", tmp_path, "low-memory")
    decoder = json.loads(run("show", tmp_path, "--json"))["sections"]["decoder"]
    assert (decoder["session"], decoder["run"]) == ({"log_id": "onnxruntime-genai"}, {SHRINK: "cpu:0"})
    assert len(generate(tmp_path)) == 9


def test_show_says_what_is_inherited(tmp_path):
    folder_with(tmp_path, MULTIMODAL)
    assert run("show", tmp_path).count("from decoder") == 10
    assert "no longer follows decoder" in run("providers", tmp_path, "embedding", "qnn")
    assert "from decoder" not in run("show", tmp_path)
    run("inherit", tmp_path, "embedding")
    assert (tmp_path / NAME).read_bytes().decode() == MULTIMODAL
    assert '"cuda"' in run("copy", tmp_path, "decoder", "vision", "--only", "providers")


def test_measure_prints_both_variants(tmp_path):
    result = json.loads(run("measure", folder_with(tmp_path, model=True), "--json", "--prompt-tokens", 8))
    assert result["saved_bytes"] == result["without_preset"]["second_run"] - result["with_preset"]["second_run"]
    assert result["prompt_tokens"] == 8 and result["with_preset"]["first_run"] > 2**20


def test_measure_names_the_flag_that_gives_consent(tmp_path):
    result = workbench("config", "measure", folder_with(tmp_path, changed(session__custom_ops_library="x.so")))
    assert result.returncode == 1 and "--allow-native-code" in result.stderr
