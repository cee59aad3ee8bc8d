#!/usr/bin/python3 -IS
"""Stands in for a compiler in the guest, and has relay.py run the host's on copies of the files.

It starts often and under emulation, so it imports only what is built into Python.
"""

import marshal
import os
import sys
import time

EXCHANGE = "/run/host"
DEADLINE = 600


def read(path):
    with open(path, "rb") as file:
        return file.read()


def named_folders(mirror):
    """The folders under `mirror` that the command may read or write."""
    for word in (".", *sys.argv[1:]):
        inside = [mirror + rest.split(",")[0] for rest in word.split(mirror)[1:]]
        for path in map(os.path.abspath, inside or [word]):
            if (path + "/").startswith(mirror + "/"):
                yield path if os.path.isdir(path) else os.path.dirname(path)


def inputs(mirror):
    """Path: None for a folder, text for a link, bytes for a file."""
    found = {}
    for top in set(named_folders(mirror)):
        for folder, folders, names in os.walk(top):
            found[folder] = None
            if folder == mirror:
                folders.clear()
            for path in (os.path.join(folder, name) for name in names):
                if os.path.islink(path):
                    found[path] = os.readlink(path)
                elif os.path.isfile(path) and os.access(path, os.R_OK):
                    found[path] = read(path)
    return found


def ask(request):
    job = f"{EXCHANGE}/{os.urandom(8).hex()}"
    with open(job, "wb") as file:
        file.write(marshal.dumps(request))
    os.rename(job, job + ".request")
    end = time.monotonic() + DEADLINE
    while not os.path.exists(job + ".reply"):
        if time.monotonic() > end:
            sys.exit(f"{sys.argv[0]}: the host did not answer")
        time.sleep(0.02)
    reply = marshal.loads(read(job + ".reply"))
    os.unlink(job + ".reply")
    return reply


def reads_input(argv):
    return any(word == "-" and before != "-o" for before, word in zip(argv, argv[1:]))


def main():
    mirror = os.fsdecode(read(f"{EXCHANGE}/mirror"))
    reply = ask({
        "argv": [os.path.basename(sys.argv[0]), *sys.argv[1:]],
        "cwd": os.getcwd(),
        "environment": dict(os.environ),
        "files": inputs(mirror),
        "stdin": sys.stdin.buffer.read() if reads_input(sys.argv) else b"",
    })
    for path, (mode, content) in reply["files"].items():
        if os.path.lexists(path):
            os.unlink(path)  # as a linker does, since the old file may be running
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
            file.write(content)
    sys.stdout.buffer.write(reply["stdout"])
    sys.stderr.buffer.write(reply["stderr"])
    return reply["status"]


sys.exit(main())
