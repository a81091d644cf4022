import sys

SCRIPT = """
import threading
import ndrt as mx

weight = mx.gluon.Parameter("weight", shape=(1,))
weight.initialize()
heard = []
mx.set_warning_handler(lambda message: heard.append((message, weight.data().shape)))
weight.initialize()
print(heard)
thread = threading.Thread(target=lambda: [weight.initialize() for _ in range(999)])
thread.start()
thread.join()
mx.set_warning_handler(None)
print(len(heard))
"""


def test_a_handler_gets_every_warning_and_may_call_the_library(run):
    first, count = run(sys.executable, "-c", SCRIPT).stdout.splitlines()
    assert first.startswith("[(\"parameter 'weight' is initialized already")
    assert count == "1000"


def test_without_a_handler_warnings_reach_stderr_again(run):
    result = run(sys.executable, "-c", SCRIPT + "weight.initialize()", quiet=False)
    assert result.stderr.count("ndrt: warning: parameter 'weight'") == 1
