"""A language server that finds the word "wrong". Arguments: a delay, and "versions" or "none"."""

import json
import os
import sys
import threading
import time

delay, names_versions = float(sys.argv[1]), sys.argv[2] == "versions"
writing = threading.Lock()


def send(message):
    body = json.dumps(message).encode()
    with writing:
        sys.stdout.buffer.write(b"a banner\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        sys.stdout.buffer.flush()


def publish(document, text):
    time.sleep(delay)
    found = [
        {"range": {"start": {"line": number, "character": 0}}, "message": line, "severity": 1}
        for number, line in enumerate(text.split("\n"))
        if "wrong" in line
    ]
    result = {"uri": document["uri"], "diagnostics": found}
    result |= {"version": document["version"]} if names_versions else {}
    send({"method": "textDocument/publishDiagnostics", "params": result})
    with open(f"{os.environ['HOME']}/published", "a") as record:  # for tests to wait on
        print(text, file=record)


while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    parameters = message.get("params") or {}
    if message.get("method") == "initialize":
        send({"id": message["id"], "result": {"capabilities": {}}})
    elif message.get("method") in ("textDocument/didOpen", "textDocument/didChange"):
        document = parameters["textDocument"]
        text = parameters.get("contentChanges", [document])[0]["text"]
        threading.Thread(target=publish, args=(document, text), daemon=True).start()
