"""The long form of the fault suite. It stops at the first lost or repeated turn."""

import argparse

from benchmarks.scaffolding import throwaway_user
from tests.support import faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--everything", action="store_true", help="turn every feature on")
    options = parser.parse_args()
    if options.events:
        with throwaway_user(options.everything) as user:
            print(f"50 racing shims started {faults.race(user, 50)} daemon.")
            user.remember(user.folder("flood"), "A KeyError in the cache means that it is stale")
            print("| Events | Resident MB | Descriptors | Data MB | Logs MB |")
            print("|--:" * 5 + "|")
            for part in range(1, 5):
                resident, descriptors, data, logs = faults.flood(user, options.events // 4)
                sent = part * options.events // 4
                print(f"| {sent:,} | {resident:.0f} | {descriptors} | {data:.1f} | {logs:.1f} |")
    if options.kills:
        with throwaway_user(options.everything) as user:
            turns = faults.kill_storm(user, 32, options.kills)
            print(f"32 sessions, {options.kills} kills: {turns:,} turns, each stored once.")


if __name__ == "__main__":
    main()
