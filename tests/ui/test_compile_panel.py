"""Compile waits until the job can work, and the panel says what is missing beside its control."""

from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from tests.models import dense
from tests.plans.chat.folders import config_of, multi_modal, with_vision
from tests.support import DECODERS
from workbench.ui.config.dialogs import SaveDialog
from workbench.ui.targets_page import TargetsDialog

SNAPDRAGON = "snapdragon-x-elite"
SHRINKAGE = "memory.enable_memory_arena_shrinkage"


def change(user, **fields):
    user.window.workspace.change(**fields)
    user.settle()


def said(notice):
    return notice.text.text().replace("\N{ZERO WIDTH SPACE}", "") if notice.isVisible() else ""


def choose(user, box, text):
    """With the arrow keys, which pass over what cannot be chosen."""
    user.qtbot.keyClick(box, Qt.Key.Key_Home)
    for _ in range(box.count()):
        if box.currentText() != text:
            user.qtbot.keyClick(box, Qt.Key.Key_Down)
    user.settle()
    return box.currentText() == text


def test_each_missing_thing_is_said_at_its_control_until_it_is_given(user, tmp_path, out):
    user.drop(source := dense(tmp_path / "m.onnx"))
    panel = user.view.panel
    change(user, quantize="w8a8", output=str(source / "out"), options={"htp_performance_mode": "warp"})
    assert 'Add "Samples"' in said(panel.notices["samples"])
    assert "m.onnx is a file" in said(panel.notices["output"])
    assert "cannot be 'warp'" in said(panel.notices["advanced"])
    assert (panel.compile.isEnabled(), panel.waiting.text()) == (False, "Waiting for samples and 2 more")
    change(user, samples=str(tmp_path / "absent.npz"), output=str(out), options={})
    assert (panel.samples.found.property("role"), panel.waiting.text()) == ("error", "Waiting for samples")
    assert not panel.compile.isEnabled()
    change(user, samples=None, quantize=None)
    assert panel.compile.isEnabled()
    assert not any(map(said, panel.notices.values()))
    assert not out.exists()


def test_further_targets_are_in_view_and_one_that_is_not_ready_says_so(user, tmp_path):
    user.drop(dense(tmp_path / "m.onnx"))
    panel = user.view.panel
    menu, box = panel.target.also_for.menu(), panel.target.controls["target"]
    user.pick(menu, "CPU")
    user.settle()
    assert (panel.target.also_for.isVisible(), panel.compile.text()) == (True, "&Compile for 2 targets")
    user.pick(menu, "AMD Ryzen AI NPU")
    user.settle()
    assert ("AMD Ryzen AI NPU is not ready" in said(panel.notices["target"]), panel.compile.isEnabled()) == (
        True,
        False,
    )
    user.press(panel, "Set it up…")
    dialog = user.window.findChild(TargetsDialog)
    assert dialog.list.currentItem().text(0) == "AMD Ryzen AI NPU"
    dialog.reject()
    user.wait(lambda: box.findText("AMD Ryzen AI NPU (not ready)") > 0)
    assert box.currentText() == "Snapdragon X Elite"


def test_redoing_all_work_is_for_one_job_and_is_not_stored(user, tmp_path):
    user.drop(dense(tmp_path / "m.onnx"))
    change(user, target="cpu", verify="none")
    made = [user.compile().created]
    for is_forced in (False, True):
        user.choose(user.window.workspace.current)
        if is_forced:
            user.click(user.view.panel.unfold)
            user.click(user.view.panel.advanced.controls["force"])
        user.will_answer("Replace")
        made.append(user.compile().created)
    assert made[0] == made[1] != made[2]
    assert not user.window.workspace.current.request.force
    user.choose(user.window.workspace.current)
    change(user, force=True)
    user.restart()
    assert not (user.window.workspace.current.request.force or user.window.preferences.defaults.force)


def test_a_packages_settings_follow_its_target_and_its_lengths(user):
    user.drop(DECODERS / "llama-gqa")
    panel, form = user.view.panel, user.view.panel.package
    change(user, window=16, verify="none")
    context = form.controls["context_length"]
    assert (context.value(), form.cache.text()) == (128, "64.0 KiB")
    context.selectAll()
    user.qtbot.keyClicks(context, "32\r")
    user.qtbot.keyClick(form.controls["window"], Qt.Key.Key_Up)
    user.settle()
    assert (form.cache.text(), panel.compile.isEnabled()) == ("16.0 KiB", False)
    assert "no room for a reply" in said(panel.notices["lengths"])
    change(user, target="intel-npu", window=64)
    assert {name for name, control in form.controls.items() if control.isVisible()} == {"context_length"}
    change(user, target=SNAPDRAGON)
    user.drop(DECODERS / "llama-mha")
    assert ("GroupQueryAttention" in said(panel.notices["target"]), panel.compile.isEnabled()) == (True, False)
    change(user, target="cpu")
    assert panel.compile.isEnabled()


def test_a_part_that_is_kept_stays_kept(user, tmp_path):
    user.drop(with_vision(tmp_path / "two"))
    panel = user.view.panel
    assert choose(user, panel.parts.controls["decoder"], "Keep as it is")
    assert ("Every part is kept" in said(panel.notices["target"]), panel.compile.isEnabled()) == (True, False)
    assert choose(user, panel.parts.controls["vision"], "Snapdragon X Elite")
    assert user.window.workspace.current.request.package.parts == {"vision": SNAPDRAGON}
    assert (panel.dimensions.fields["patches"].accessibleDescription(), panel.compile.isEnabled()) == ("needed", False)
    user.qtbot.keyClicks(panel.dimensions.fields["patches"], "4")
    assert panel.compile.isEnabled()


def for_a_gpu(model):
    """With the two faults of the runtime's own example."""
    options = model["decoder"]["session_options"]
    options.update(provider_options=[{"cuda": {}}], use_device_allocator_for_initializers=True)
    model["decoder"]["run_options"] = {"enable_memory_arena_shrinkage": "cpu:0;gpu:0"}


@pytest.mark.emulator
def test_a_multi_modal_folder_compiles_at_the_first_attempt(user, tmp_path):
    user.drop(multi_modal(tmp_path / "phi", "phi4mm", for_a_gpu))
    panel, [config] = user.view.panel, user.view.tabs.configs.values()
    chosen = {part: box.currentText() for part, box in panel.parts.controls.items()}
    assert chosen == {"decoder": "CPU", "vision": "Snapdragon X Elite", "speech": "CPU", "embedding": "CPU"}
    assert not choose(user, panel.parts.controls["decoder"], "Snapdragon X Elite")
    assert ("1 error" in said(panel.notices["config"]), panel.compile.isEnabled()) == (True, False)
    user.press(panel, "Show the checks")
    assert config.checks.isVisible()
    user.wait(lambda: config.checks.findings)
    config.checks.fix_all_requested.emit()
    user.press(panel, "Save the config")
    report = user.compile()
    assert (report.error, report.verification.status, report.dims) == (None, "passed", {"num_images": 1})
    model = config_of(Path(report.output))["model"]
    assert model["decoder"]["run_options"] == {SHRINKAGE: "cpu:0"}
    assert [list(each) for each in model["vision"]["session_options"]["provider_options"]] == [["qnn"]]


def test_each_part_says_beforehand_what_its_target_does_to_it(user, tmp_path):
    user.drop(multi_modal(tmp_path / "phi", "phi4mm", for_a_gpu))
    parts = user.view.panel.parts

    def hints():
        shown = [each for each in parts.findChildren(QLabel) if each.isVisible()]
        return [each.text() for each in shown if each.property("role") == "muted"]

    replaced = "The output will not use cuda or its options."
    assert hints()[0].startswith("It cannot go to an NPU: another part feeds it")
    assert [each.endswith(replaced) for each in hints()] == [True] * 4
    assert choose(user, parts.controls["embedding"], "Keep as it is")
    assert hints()[-1] == "It will need cuda, as its config says."


def test_ctrl_s_saves_the_config_while_the_focus_is_in_the_panel(user, tmp_path):
    user.drop(multi_modal(tmp_path / "phi", "phi4mm"))
    [config] = user.view.tabs.configs.values()
    config.options.session_table.enter("intra_op_num_threads", "2")
    with user.qtbot.waitActive(user.window):
        user.window.activateWindow()
    box = user.view.panel.parts.controls["vision"]
    box.setFocus()
    user.qtbot.keyClick(box, Qt.Key.Key_S, Qt.KeyboardModifier.ControlModifier)
    [dialog] = config.findChildren(SaveDialog)
    with user.qtbot.waitSignal(config.saved):
        user.click(dialog.action)
    assert config_of(tmp_path / "phi")["model"]["decoder"]["session_options"]["intra_op_num_threads"] == 2


def test_compile_gives_a_reason_for_as_long_as_it_is_disabled(user, tmp_path):
    user.drop(dense(tmp_path / "first.onnx"))
    panel, workspace, seen = user.view.panel, user.window.workspace, []
    workspace.changed.connect(lambda: seen.append((panel.compile.isEnabled(), panel.waiting.text())))
    user.drop(dense(tmp_path / "second.onnx"))
    assert (False, "Checking the job…") in seen
    assert (False, "") not in seen
    assert (panel.compile.isEnabled(), panel.waiting.isVisible()) == (True, False)
