"""A vendor in one module, with bfloat16 and no emulator. For a real compiler, it borrows the bundled plugin's."""

from dataclasses import replace

from workbench.graph.number_formats import BFLOAT16
from workbench.targets.backend import Backend, Explanation, ProgramParts, Target
from workbench.worker.vendors.plain import Vendor

__version__ = "3.1"


class Acme(Backend):
    provider = "AcmeExecutionProvider"
    package = __name__
    needs = "an Acme NPU"

    def targets(self):
        return [Target("acme-npu", "Acme NPU", self)]

    def number_format(self, device_kind):
        return BFLOAT16

    def worker_provider(self, options):
        return replace(super().worker_provider(options), vendor=__name__)

    def explain_refusal(self, node, words):
        return Explanation(f"Acme has no {node.op_type}.")

    def program_parts(self, origin, requires):
        return ProgramParts("Install Acme's driver first.")


class AcmeInTheWorker(Vendor):
    def added_options(self, plugin, options):
        import onnxruntime_qnn

        return {"backend_path": onnxruntime_qnn.get_qnn_htp_path(), "soc_model": "60"}

    def choose_device(self, provider, devices):
        return devices[0]

    def runs_on(self, provider, devices):
        return None


def get_library_path():
    import onnxruntime_qnn

    return onnxruntime_qnn.get_library_path()


VENDOR = AcmeInTheWorker()
