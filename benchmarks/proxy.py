"""What the proxy adds to the first byte, alone and among 200 streams."""

import argparse
import json
import socket
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.scaffolding import throwaway_user
from tests.support.stand_ins.upstream import (
    STREAM,
    Proxy,
    Upstream,
    chunk,
    message,
    read_message,
    sse,
)

BUDGET_MS = 2
REPLY = sse(*["some words of a reply "] * 300)


class Client:
    def __init__(self, port):
        self.connection = socket.create_connection(("127.0.0.1", port))
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.connection.makefile("rb")

    def first_byte(self, body):
        """Milliseconds from sending to the reply's first byte."""
        head = f"POST /v1/messages HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}"
        data, began = f"{head}\r\n\r\n".encode() + body, time.perf_counter()
        self.connection.sendall(data)
        self.file.peek(1)
        taken = 1000 * (time.perf_counter() - began)
        assert read_message(self.file)[2].endswith(REPLY)
        return taken


def compare(name, upstream, proxy, kilobytes, rounds):
    body = json.dumps(message("x" * 1000 * kilobytes)).encode()
    clients, times = [Client(upstream.server_address[1]), Client(proxy.port)], [[], []]
    for _ in range(rounds):
        for client, own in zip(clients, times, strict=True):
            time.sleep(0.01)
            own.append(client.first_byte(body))
        upstream.requests.clear()
    direct, through = map(statistics.median, times)
    missed = through - direct > BUDGET_MS
    figures = f"{direct:.2f} | {through:.2f} | {through - direct:.2f} | {BUDGET_MS}"
    print(f"| {name} | {figures}{' MISSED' if missed else ''} |", flush=True)
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    rounds, missed = parser.parse_args().rounds, False
    prompt = STREAM + chunk(REPLY) + chunk(b"")
    done, opened = threading.Event(), threading.Semaphore(0)

    def trickle(connection):
        connection.sendall(STREAM)
        opened.release()
        while not done.wait(0.2):
            connection.sendall(chunk(b": ping\n\n"))
        connection.sendall(chunk(REPLY) + chunk(b""))

    with throwaway_user() as user, Upstream() as upstream, ThreadPoolExecutor(200) as threads:
        proxy = Proxy(user, upstream.url, scan_stop_phrases=True, block_warmup=True)
        upstream.answer = prompt
        print(
            "| Request | Direct ms | Through it ms | Added ms | Budget |",
            "|---|--:|--:|--:|--:|",
            sep="\n",
        )
        for kilobytes in (2, 100, 1000):
            missed |= compare(f"{kilobytes:,} KB", upstream, proxy, kilobytes, rounds)
        upstream.answer, body = trickle, json.dumps(message("x" * 100_000)).encode()
        streams = [threads.submit(Client(proxy.port).first_byte, body) for _ in range(200)]
        assert all(opened.acquire(timeout=30) for _ in streams)
        upstream.answer = prompt
        missed |= compare("100 KB, beside 200 open streams", upstream, proxy, 100, rounds)
        megabytes = psutil.Process(user.proxy_pid).memory_info().rss / 1e6
        done.set()
        whole = len([one.result() for one in streams])
        print(f"\n{whole} streams arrived whole; {megabytes:.0f} MB resident.")
    sys.exit(missed)


if __name__ == "__main__":
    main()
