"""The worker process: it runs the functions that the daemon sends it, at low priority."""

import gc
import os
import pickle
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.client.common.redact import remember_in

HEADER_BYTES = 8


def frame(message: Any) -> bytes:
    """Pickled, since both ends are this installation and nobody else can reach the pipe."""
    data = pickle.dumps(message)
    return len(data).to_bytes(HEADER_BYTES) + data


def main() -> None:
    if sys.platform != "win32":
        os.nice(15)
    remember_in(State().known_secrets)
    gc.set_threshold(200_000, 100, 100)  # parsing makes millions of objects and few cycles
    requests, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    writing = threading.Lock()

    def serve(number: int, work: bytes) -> None:
        try:
            function, arguments = pickle.loads(work)
            answer = frame((number, function(*arguments), ""))
        except (UserError, OSError) as error:
            answer = frame((number, UserError(str(error)), ""))
        except Exception as error:  # a boundary: the daemon logs it
            answer = frame((number, RuntimeError(repr(error)), traceback.format_exc()))
        with writing:
            answers.write(answer)
            answers.flush()

    threads = ThreadPoolExecutor(8)
    while header := requests.read(HEADER_BYTES):
        threads.submit(serve, *pickle.loads(requests.read(int.from_bytes(header))))
    os._exit(0)


if __name__ == "__main__":
    main()
