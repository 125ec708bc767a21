"""Keep the weights that stay on the CPU, such as the rotary tables, once for all of a package's graphs."""

import hashlib
from pathlib import Path

import onnx

from workbench.graph.model.weights import append_tensor


class CpuWeights:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: dict[bytes, int] = {}

    def absorb(self, model_path: Path, own_data: Path) -> None:
        """Move a compiled model's tensors from its own data file into the common one."""
        if not own_data.exists():
            return
        model = onnx.ModelProto.FromString(model_path.read_bytes())
        with own_data.open("rb") as source, self._path.open("ab") as common:
            for tensor in model.graph.initializer:
                fields = {entry.key: entry for entry in tensor.external_data}
                if not fields:
                    continue
                source.seek(int(fields["offset"].value))
                data = source.read(int(fields["length"].value))
                digest = hashlib.sha256(data).digest()
                if digest not in self._offsets:
                    self._offsets[digest] = append_tensor(common, [data])
                fields["location"].value, fields["offset"].value = self._path.name, str(self._offsets[digest])
        model_path.write_bytes(model.SerializeToString())
        own_data.unlink()
