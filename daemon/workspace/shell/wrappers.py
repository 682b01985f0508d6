"""Programs that run another command, and where in their arguments it begins."""

from collections.abc import Sequence

from msgspec import Struct

from claude_hooks.daemon.workspace.shell.model import Place, ShellCommand, Word, takes_value


class Wrapper(Struct, frozen=True):
    names: str  # programs, each with any verbs, joined by commas
    valued: str = ""  # the options that take the next word
    operands: int = 0  # that come before the command
    joins: bool = False  # its words are put together and given to a shell
    place: Place | None = None
    idle_with: str = ""  # options with which it runs nothing


_CONTAINER = (
    "-e --env --env-file -u --user -w --workdir -v --volume -p --publish --name --network --net"
    " --mount --entrypoint --platform -f --file --project-name --profile -H --host --context -l"
    " --label -m --memory --cpus --gpus --add-host --link --index"
)
_RUNNER = "-p --python --with --project --directory --env-file --group --extra --package --from -n"

WRAPPERS = (
    Wrapper("sudo, doas, pkexec, run0, gsudo", "-u -g -h -p -C -D -R -T -U --user", idle_with="-l"),
    Wrapper("env", "-u --unset -C --chdir"),
    Wrapper("command", idle_with="-v -V"),
    Wrapper("builtin, nohup, setsid, busybox, unbuffer, chronic, caffeinate, coproc, winpty"),
    Wrapper("exec", "-a"),
    Wrapper("time", "-f -o --format --output"),
    Wrapper("nice, ionice, stdbuf", "-n -c -i -o -e --adjustment"),
    Wrapper("timeout, gtimeout", "-s -k --signal --kill-after", operands=1),
    Wrapper("flock, taskset, chrt, chroot, direnv exec, aws-vault exec", "-w -E", operands=1),
    Wrapper("strace, ltrace, sshpass, dotenv, cross-env", "-o -e -p -f"),
    Wrapper("xargs, parallel", "-I -n -P -L -d -a -E -s -j -J --max-args --max-procs --delimiter"),
    Wrapper("watch", "-n --interval", joins=True),
    Wrapper("entr, xvfb-run, systemd-run, systemd-inhibit, proxychains, torsocks, fakeroot"),
    Wrapper("watchexec", "-e --exts -w --watch -i --ignore -f --filter -d --debounce", joins=True),
    Wrapper("eval", joins=True),
    Wrapper(
        "tmux new, tmux new-session, tmux neww, tmux new-window, tmux split-window, tmux send-keys",
        "-c -e -F -f -L -n -S -s -t -x -y",
        joins=True,
    ),
    Wrapper("rtk proxy, rtk, sail, microk8s, k3s, lando, ddev"),
    Wrapper("npx, bunx, pnpx, uvx, npm exec, pnpm exec, pnpm dlx, yarn dlx, yarn exec", _RUNNER),
    Wrapper("uv run, poetry run, pipenv run, pdm run, hatch run, pipx run, bundle exec", _RUNNER),
    Wrapper("conda run, mamba run, micromamba run, pixi run, doppler run, op run", _RUNNER),
    Wrapper("pnpm, yarn, bun", _RUNNER),  # they run a local program if they have no such verb
    Wrapper("git submodule foreach", "-C -c", joins=True),
    Wrapper("git bisect run", "-C -c"),
    Wrapper("wsl", "-d -u --distribution --user --cd", place="host"),
    Wrapper(
        "ssh",
        "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w",
        operands=1,
        joins=True,
        place="host",
    ),
    Wrapper("heroku run, railway run", "-a --app", place="container"),
    Wrapper(
        "docker exec, podman exec, docker container exec, docker compose exec, docker-compose exec",
        _CONTAINER,
        operands=1,
        place="container",
    ),
    Wrapper(
        "docker run, podman run, docker compose run, docker-compose run",
        _CONTAINER,
        operands=1,
        place="new container",
    ),
    Wrapper(
        "kubectl exec, oc exec", "-n --namespace -c --container --context", 1, place="container"
    ),
)


def _by_program() -> dict[str, list[tuple[list[str], Wrapper]]]:
    index: dict[str, list[tuple[list[str], Wrapper]]] = {}
    for wrapper in WRAPPERS:
        for program, *verbs in map(str.split, wrapper.names.split(",")):
            index.setdefault(program, []).append((verbs, wrapper))
    return index


_BY_PROGRAM = _by_program()


def unwrap(command: ShellCommand) -> tuple[Wrapper, Sequence[Word]] | None:
    """The wrapper that it is, and the words of the command inside."""
    for verbs, wrapper in _BY_PROGRAM.get(command.program, ()):
        if (words := _after(command.arguments, verbs, wrapper)) is not None:
            return wrapper, words
    return None


def _after(words: list[Word], verbs: list[str], wrapper: Wrapper) -> list[Word] | None:
    options, passed, at = wrapper.valued.split(), 0, 0
    while at < len(words):
        word = words[at]
        if word in wrapper.idle_with.split():
            return None
        if word.startswith("-"):
            at += takes_value(word, options)
        elif passed < len(verbs) and word != verbs[passed]:
            return None
        elif passed < len(verbs) + wrapper.operands:
            passed += 1
        elif wrapper.joins or not word.partition("=")[0].isidentifier() or "=" not in word:
            break
        at += 1
    return words[at:] if passed >= len(verbs) else None
