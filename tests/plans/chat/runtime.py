"""Run the real GenAI runtime in a process of its own, with none of the workbench's code in between."""

import json
import subprocess
import sys

_SCRIPT = """
import json, sys
import numpy as np, onnxruntime_genai as og, onnxruntime_qnn

og.disable_telemetry_events()
og.register_execution_provider_library("QNNExecutionProvider", onnxruntime_qnn.get_library_path())
original, package, prompts = json.loads(sys.argv[1])

def greedy(model, prompt):
    generator = og.Generator(model, og.GeneratorParams(model))
    generator.append_tokens(np.array(prompt, np.int32))
    for _ in range(4):
        yield generator.get_logits().ravel().astype(float)
        generator.generate_next_token()
        if generator.is_done():
            break

models = og.Model(original), og.Model(package)
steps = [zip(*(greedy(model, prompt) for model in models), strict=True) for prompt in prompts]
print(json.dumps([[a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in each] for each in steps]))
"""


def run_python(*arguments):
    done = subprocess.run([sys.executable, "-c", *map(str, arguments)], capture_output=True, check=False, timeout=200)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode(errors="replace")


def cosines(original, package, prompts):
    """For each prompt, the cosine of the two folders' logits at each greedy step."""
    return json.loads(run_python(_SCRIPT, json.dumps([str(original), str(package), prompts])).splitlines()[-1])


def require_accepted(folder):
    run_python("import sys, onnxruntime_genai as og; og.disable_telemetry_events(); og.Config(sys.argv[1])", folder)
