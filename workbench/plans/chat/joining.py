"""Join compiled chunks into one model. Each keeps its own binary, and they run one after another in one session."""

from collections.abc import Collection, Sequence
from pathlib import Path

import onnx

from workbench.targets.compiled import CONTEXT_OP


def join(chunks: Sequence[Path], destination: Path, wanted: Collection[str]) -> tuple[list[str], list[str]]:
    """Deletes the chunks' files, and keeps only the `wanted` outputs. Returns the names of the inputs and outputs."""
    models = [onnx.ModelProto.FromString(path.read_bytes()) for path in chunks]
    graph, made, constants = onnx.GraphProto(name=destination.stem), set[str](), dict[bytes, str]()
    for number, part in enumerate((model.graph for model in models), 1):
        # The runtime's optimiser counts its names from the start in each chunk. A compiled graph is fed by name.
        fixed = {each.name for each in (*part.input, *part.output)}
        fixed |= {name for node in part.node if node.op_type == CONTEXT_OP for name in (*node.input, *node.output)}
        names = {name: f"{number}/{name}" for node in part.node for name in node.output if name in made - fixed - {""}}
        for tensor in part.initializer:
            name, tensor.name = tensor.name, ""
            content = tensor.SerializeToString()
            is_new = content not in constants
            tensor.name = names[name] = constants.setdefault(content, f"{number}/{name}")
            if is_new:
                graph.initializer.append(tensor)
        known = made | names.keys() | {each.name for each in graph.input}
        graph.input.extend(each for each in part.input if each.name not in known)
        for node in part.node:
            if node.op_type != CONTEXT_OP:
                node.name = f"{number}/{node.name}"
            for side in (node.input, node.output):
                side[:] = [names.get(name, name) for name in side]
            made.update(node.output)
        graph.node.extend(part.node)
        graph.output.extend(each for each in part.output if each.name in wanted)
        inner = (*part.value_info, *(each for each in part.output if each.name not in wanted))
        graph.value_info.extend(each for each in inner if each.name not in names)
    joined = models[0]
    joined.graph.CopyFrom(graph)
    for path in chunks:
        path.unlink()
    destination.write_bytes(joined.SerializeToString())
    return [each.name for each in graph.input], [each.name for each in graph.output]
