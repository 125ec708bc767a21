"""Get a model with `If` or `Loop` bodies through the compile API.

WORKAROUND for ONNX Runtime 1.32: beside an NPU's partitions it cannot write a body that holds a tensor of 128 bytes or
more, unless that tensor is in a data file. Its optimiser makes such tensors too, so the optimiser runs first, alone.
"""

import onnx_ir as ir

from workbench.graph.model.loading import load_model
from workbench.graph.rewrites.hard_swish import swap_factors
from workbench.graph.transforms.sink_constants import sink_constants
from workbench.records.request.compiler import CompilerOptions
from workbench.stages.compile.vendor_output import drop_doubled_constants, embed_strings, rename_fused_shapes
from workbench.stages.context import Context
from workbench.stages.handover import INLINE_IN_BODY_BYTES, hand_over
from workbench.targets.hiding import with_switch
from workbench.worker.messages.compiling import CompileGraph, DataFile, WhereTo
from workbench.worker.messages.providers import Provider
from workbench.worker.process import Worker


def optimise_ahead(context: Context, worker: Worker, model: ir.Model, options: CompilerOptions) -> ir.Model:
    """The model as the compile's own optimiser would leave it. Weights that it keeps stay in the source's files."""
    output = context.new_folder() / "optimised.onnx"
    unchanged = set()

    def place(tensor: WhereTo) -> DataFile | None:
        if tensor.path:
            unchanged.add(tensor.name)
        return DataFile(f"{output.name}.data") if tensor.bytes > INLINE_IN_BODY_BYTES else None

    level = "none" if options.optimize == "none" else "basic"  # higher levels fuse for the CPU
    graph = hand_over(context, model)
    task = CompileGraph(graph, output, context.scratch, Provider(), options.session_options, level, False)
    embed_strings(output, worker.call(task, place).strings)
    drop_doubled_constants(output)
    rename_fused_shapes(output)
    output.write_bytes(with_switch(output.read_bytes()))
    optimised = context.compute(lambda: load_model(output))
    for name, value in optimised.graph.initializers.items():
        if name in unchanged and name in model.graph.initializers:
            value.const_value = model.graph.initializers[name].const_value
    swap_factors(optimised)  # the CPU has no HardSwish, so its optimiser writes each one out
    context.compute(lambda: sink_constants(optimised))
    return optimised
