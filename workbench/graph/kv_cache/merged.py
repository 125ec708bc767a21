"""A merged decoder holds the first pass and the later ones in the two branches of an If."""

import numpy as np
import onnx_ir as ir

from workbench.graph.kv_cache.detect import Switch, locate_cache
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.surgery import inline_branch, remove_dead


def take_branch(switch: Switch, context: RewriteContext, *, first_pass: bool) -> None:
    setting = switch.first_pass == first_pass
    inline_branch(context.model, switch.node, setting, context.names)
    if switch.flag.uses():
        content = np.full([1] * len(switch.flag.shape or ()), setting)
        build = NodeBuilder(context, context.model.graph[0])
        switch.flag.replace_all_uses_with(build.constant(content, switch.flag.dtype or ir.DataType.BOOL))


def unmerge(model: ir.Model, *, first_pass: bool) -> Switch | None:
    """Keep one pass of a merged decoder, and the inputs that it reads. Any other model stays as it is."""
    graph = model.graph
    cache = locate_cache(graph)
    if cache is None or cache.switch is None:
        return None
    take_branch(cache.switch, RewriteContext(model), first_pass=first_pass)
    remove_dead(graph)
    graph.inputs[:] = [value for value in graph.inputs if value.uses()]
    return cache.switch
