import subprocess
import sys

# It changes how the whole process collects, so it gets its own.
_SCRIPT = """
import gc, weakref
from workbench.ui.app import create_application
from workbench.ui.collector import Collector

class Node:
    def __init__(self):
        self.cycle = self

def note(phase, info):
    if phase == "start":
        visited.append(sum(len(gc.get_objects(each)) for each in range(info["generation"] + 1)))

app, visited, is_busy = create_application(), [], True
gc.freeze()
collector, graph = Collector(lambda: is_busy, app), []
gc.callbacks.append(note)
for _ in range(80):
    graph += [Node() for _ in range(5_000)]
    collector.collect()
gc.callbacks.remove(note)
assert 0 < max(visited) < 50_000, visited
first = weakref.ref(graph[0])
del graph
collector.sweep_if_due()
assert first()
is_busy = False
collector.sweep_if_due()
assert first(), "the user is told that the job has ended, and comes back to the window"
for _ in range(60):
    collector.sweep_if_due()
assert not first()
"""


def test_no_collection_visits_a_whole_graph_and_a_sweep_frees_it_once_the_user_stays_away():
    done = subprocess.run([sys.executable, "-c", _SCRIPT], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
