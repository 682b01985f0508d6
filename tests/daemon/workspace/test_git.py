import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.user import eventually, write_files

ASYNCIO_THREADS = min(32, (os.cpu_count() or 1) + 4)
STUCK_GIT = """\
#!/bin/sh
: >"{folder}/began-$$"
while [ -e "{folder}/hold" ]; do sleep 0.1; done
exit 128
"""


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for git is a shell script")
def test_a_git_that_hangs_in_many_sessions_holds_up_no_other_sessions_recall(user):
    project, question = user.folder(), "why does the invoice export time out?"
    write_files(project, {"export.py": "LIMIT = 30\n"})
    user.session(project).turn(question, "It lacked an index on orders.", edits=["export.py"])
    user.settle()
    folder = user.folder()
    write_files(folder, {"git": STUCK_GIT.format(folder=folder), "hold": ""})
    (folder / "git").chmod(0o755)
    path = f"{folder}{os.pathsep}{user.env['PATH']}"
    stuck = [user.session(user.repository(), PATH=path) for _ in range(ASYNCIO_THREADS + 1)]

    with ThreadPoolExecutor(len(stuck)) as pool:
        try:
            for session in stuck:
                pool.submit(session.start)
            eventually(lambda: len(list(folder.glob("began-*"))) >= ASYNCIO_THREADS)
            assert "lacked an index" in user.session(project).prompt(question)
        finally:
            (folder / "hold").unlink()
