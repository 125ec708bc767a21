"""Qualcomm's compiler takes the added nodes, and its emulator gets the CPU's numbers from them."""

import json

import numpy as np
import pytest

from tests.graph.steps.models import model_at, numbers
from tests.support import DECODERS, workbench
from workbench.api import compile_model
from workbench.graph.model.creating import Node, create_model
from workbench.graph.model.sample import write_sample
from workbench.ui.edit.text_model import EXAMPLE

pytestmark = pytest.mark.emulator


def assert_whole_and_right(source, folder, **options):
    report = compile_model(source, folder, target="snapdragon-x-elite", verify="full", **options)
    assert (report.placement.partitions, report.placement.cpu_nodes) == (1, 0)
    assert report.verification.status == "passed"
    return report


def test_pixels_in_and_labels_out(tmp_path):
    pre = ["image:camera=48/64,resize=36,order=bgra,filter=cubic,mean=0.5,std=0.25"]
    post = ["expose:on=logits", "sigmoid:on=logits", "expose:on=features", "argmax:on=features", "topk:k=3"]
    assert_whole_and_right(write_sample(tmp_path), tmp_path, pre=pre, post=post)


def test_padded_tokens_in_and_an_embedding_out(tmp_path):
    graph = "g (int64[2, 6] ids, int64[2, 6] attention_mask) => (float[2, 6, 8] y) { y = Gather(table, ids) }"
    np.savez(tmp_path / "inputs.npz", attention_mask=[[1, 1, 1, 0, 0, 0], [0, 1, 1, 1, 1, 1]])
    steps = {"pre": ["cast:to=int32"], "post": ["mean-pool", "l2-normalize", "cast:to=float16"]}
    source = model_at(tmp_path, 11, graph, table=numbers(20, 8))
    assert_whole_and_right(source, tmp_path, inputs=tmp_path / "inputs.npz", **steps)


def test_a_decoder_becomes_a_scorer(tmp_path):
    np.savez(tmp_path / "inputs.npz", attention_mask=[[1, 1, 1, 1, 1, 0, 0, 0]])
    options = {"exclude_kv_cache": True, "dims": {"sequence_length": 8}, "inputs": tmp_path / "inputs.npz"}
    post = ["last-token", "select:columns=3/9/4", "softmax"]
    assert_whole_and_right(DECODERS / "llama-gqa", tmp_path, post=post, **options)


def test_a_model_from_python_needs_no_file_of_its_own(tmp_path):
    np.save(tmp_path / "first.npy", numbers(64, 128) / 8)
    weights = {"first": np.load(tmp_path / "first.npy", mmap_mode="r"), "second": numbers(128, 32) / 8, "to": [-1, 8]}
    nodes = [
        Node("MatMul", ["x", "first"], "a"),
        Node("MatMul", ["a", "second"], "b"),
        Node("Reshape", ["b", "to"], "y"),
    ]
    assert_whole_and_right(create_model(nodes, {"x": ("float32", ["batch", 64])}, ["y"], weights), tmp_path)


def test_a_model_typed_as_text_compiles_on_the_command_line(tmp_path):
    (tmp_path / "typed.onnxtxt").write_text(EXAMPLE)
    options = ["--target", "snapdragon-x-elite", "--verify", "full", "--require-full-npu", "--json"]
    report = json.loads(workbench("compile", "typed.onnxtxt", "-o", "out", *options, cwd=tmp_path).stdout)
    assert report["verification"]["status"] == "passed"
    assert (tmp_path / "out" / "typed-snapdragon-x-elite" / "typed_ctx.onnx").is_file()
