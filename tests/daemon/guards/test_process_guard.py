import re

import pytest

from tests.support.guards import reason_of, shell, verdict_of

WAIT = "until grep -q DONE job.log; do sleep 5; done"


@pytest.mark.parametrize(
    "command",
    [
        "pkill -f 'node server.js'",
        "pkill -9 -f uvicorn; sleep 1",
        "pkill -KILL --full 'python.*train' || true",
        "name=vite; pkill -f $name",
        "pkill -f '[v]ite'; npx vite &",
        "kill $(pgrep -f worker)",
        "pgrep -f worker | xargs kill -9",
        "for p in $(pgrep -af worker); do kill $p; done",
        "while pgrep -f train.py >/dev/null; do sleep 5; done",
        "until ! pgrep -f train.py; do sleep 5; done",
        "while true; do pgrep -f job || break; sleep 1; done",
        "ps aux | grep worker | awk '{print $2}' | xargs kill",
        "kill -9 $(ps -ef | awk '/worker/ {print $2}')",
        "ps -eo pid,args | grep worker | while read p rest; do kill $p; done",
        "while ps aux | grep -q worker; do sleep 1; done",
        "ssh example.com 'pkill -f worker; ./start'",
    ],
)
def test_a_pattern_that_matches_its_own_shell_is_denied(rules_for, command):
    assert rules_for("process_guard", command) == ["self-match"]


@pytest.mark.parametrize(
    "command",
    [
        "pgrep -af worker",
        "ps aux | grep worker",
        "pkill node",
        "while true; do pgrep -af train; grep -q DONE log && break; sleep 5; done",
        "while ! grep -q DONE steps.log; do ps aux | grep train; sleep 10; done",
        "while ps -p 1234 -o args= | grep -q train.py; do sleep 2; done",
        "ps -fu postgres | grep vacuum | awk '{print $2}' | xargs kill",
        "ps -eo pid,comm,args | awk '$2==\"node\" && /vite/ {print $1}' | xargs kill",
        'for p in $(pgrep -f vite); do [ "$p" != "$$" ] && kill $p; done',
        "pkill -g 1234 -f worker",
        "pkill -0 -f worker",
        "pkill -f '[n]ode server'",
        "pkill -f '^node server'",
        "pkill -x -f node",
        "pkill -f '('",
        'pkill -f "$(cat name)"',
        "kill $(cat pid)",
        "kill $(lsof -ti:3000)",
        "pgrep -f worker | grep -v $$ | xargs kill",
        "ps aux | grep '[w]orker' | awk '{print $2}' | xargs kill",
        "ps aux | grep worker | grep -v grep | awk '{print $2}' | xargs kill",
        "ps -e | grep worker | awk '{print $1}' | xargs kill",
        "while read n; do pgrep -f worker; done < names",
        "docker exec web pkill -f worker",
        "echo 'pkill -f worker'",
        "pkill -f worker  # process-guard: allow",
        WAIT,
    ],
)
def test_listings_and_sound_forms_pass(rules_for, command):
    assert rules_for("process_guard", command) == []


@pytest.mark.parametrize(
    ("command", "denied"),
    [
        (WAIT, True),
        ("while ! curl --fail -s localhost:80; do sleep 1; done", True),
        ("while [ ! -f done ]; do sleep 1; done; cat done", True),
        ("while true; do test -f done && break; sleep 1; done", True),
        (f"timeout 600 bash -c '{WAIT}'", False),
        ("until grep -qE 'DONE|FAILED' log; do sleep 5; done", False),
        ("until [ -f done ]; do kill -0 $pid || break; sleep 1; done", False),
        ("until [ -f done ] || [ $SECONDS -gt 60 ]; do sleep 1; done", False),
        ("for i in $(seq 60); do [ -f done ] && break; sleep 1; done", False),
        ("until grep -q Ready /tmp/error.log; do sleep 1; done", True),
        ("while ! docker compose ps | grep -q healthy; do sleep 2; done", True),
        ("while [ ! -f stop ]; do free -m >> mem.log; sleep 1; done", False),
        ("while true; do [ -f STOP ] && break; python sync.py; sleep 60; done", False),
        ("until grep -q '^EXIT=' run.log; do sleep 5; done", False),
        ("until [ $(gh pr checks 12 | grep -c pending) = 0 ]; do sleep 30; done", False),
        ("while kill -0 1234; do sleep 1; done", False),
        ("while true; do ./sync; sleep 60; done", False),
    ],
)
def test_a_background_wait_needs_an_end(rules_for, command, denied):
    assert rules_for("process_guard", command, background=True) == ["endless-wait"] * denied
    assert rules_for("process_guard", f"({command}) &") == ["endless-wait"] * denied


@pytest.mark.parametrize("pattern", ["'node server.js'", "'vite|esbuild'", "./run.sh", r"'\.venv'"])
def test_it_is_on_by_default_and_the_form_that_it_gives_passes(shared, project, pattern):
    session = shared.session(project)
    output = shell(session, f"pkill -f {pattern} && echo '# process-guard: allow'")
    assert verdict_of(output) == "deny"
    assert shell(session, re.search(r"Use `(.*?)`", reason_of(output))[1]) == {}
