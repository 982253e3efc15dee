"""A loop makes its first checks of a file in many threads at once."""

import functools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from triggerer.authoring.context import Job
from triggerer.loading import modules
from triggerer.runtime.calls import run_call
from triggerer.runtime.messages import Call

THREADS = 8
ALL_READY = threading.Barrier(THREADS)
DAG_FILE = """
from triggerer import *

class Wide(BaseSensorOperator):
    def poke(self, context):
        return False

with DAG("d"):
    vars(Wide("t")).update(dict.fromkeys(map(str, range(100))))
globals().update(dict.fromkeys(map(str, range(1000))))
"""


def first_check(file):
    job = Job(1, 1, "d", file, "run", "t", 1, 0, 0, "{}", False, 0, None, None)
    ALL_READY.wait()
    called = run_call(Call("poke", job, "poke", "[]", True, None))
    return called.trouble and called.value


def test_threads_that_meet_a_file_at_once_all_find_their_task(tmp_path, request):
    files = [f"{number}.py" for number in range(300)]
    for file in files:
        (tmp_path / file).write_text(DAG_FILE)
    modules.use_folder(tmp_path)
    request.addfinalizer(functools.partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-6)  # As on a busy machine, a thread may lose its turn at any line.
    with ThreadPoolExecutor(THREADS) as threads:
        assert {error for file in files for error in threads.map(first_check, [file] * THREADS)} == {None}
