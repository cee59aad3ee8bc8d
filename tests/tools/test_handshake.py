"""The host and the monitor refuse each other unless they come from the same sources."""

import errno
import os
import re
import shutil
import socket
import struct
import subprocess

import harness

MONITOR = "libexec/sdtrace/sdtrace-monitor"
WAY_OUT = "another build of libsdtrace; install the library and the monitor together"

# The header of 1.0.0's messages: the type, the data's size, and a hello's version or an errno.
OLD_HEADER = struct.Struct("=II8xI44x")
OLD_HELLO, OLD_REPLY = 0, 15

# It reads a whole message before it answers, and ends only when the host hangs up.
OLD_MONITOR = f"""#!/usr/bin/python3
import select, socket, struct
host = socket.socket(fileno=3)
_, size, _ = struct.unpack("{OLD_HEADER.format}", host.recv(64, socket.MSG_WAITALL))
host.recv(size + 1, socket.MSG_WAITALL)
host.sendall(struct.pack("{OLD_HEADER.format}", {OLD_REPLY}, 2, {errno.EPROTO}) + b"no\\0")
select.select([host], [], [])
"""


def id_in(path):
    return re.search(r'"([0-9a-f]{40})"', path.read_text())[1]


def own_id():
    return id_in(harness.BUILD / "lib/ipc/build_id.c")


class Mismatch(harness.Case):
    def assert_refused(self, monitor):
        prefix = harness.scratch()
        for folder in "bin", "lib", "libexec/sdtrace":
            (prefix / folder).mkdir(parents=True)
        shutil.copy(harness.tool("sdt-trace"), prefix / "bin")
        shutil.copy(harness.tool("libsdtrace.so.1"), prefix / "lib")
        (prefix / MONITOR).write_bytes(monitor)
        (prefix / MONITOR).chmod(0o755)
        done = self.call([prefix / "bin/sdt-trace", "-b", "jump", "uprobe:libc:exit", "--",
                          "touch", self.dir / "ran"], 125, env={"LD_LIBRARY_PATH": prefix / "lib"})
        self.assertIn(f"{prefix}/lib/../{MONITOR}", done.stderr)
        self.assertIn(WAY_OUT, done.stderr)
        self.assertFalse((self.dir / "ran").exists())

    def answer_to(self, first_bytes):
        """All that the monitor sends before it exits by itself."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            monitor = self.start(["sh", "-c", 'exec "$0" 3<&0', harness.tool("sdtrace-monitor")],
                                 stdin=theirs)
            ours.sendall(first_bytes)
            self.assertEqual(monitor.wait(), 1)
            return ours.recv(4096, socket.MSG_DONTWAIT)

    def test_a_monitor_of_another_build(self):
        monitor = harness.tool("sdtrace-monitor").read_bytes()
        self.assertIn(own_id().encode(), monitor)
        self.assert_refused(monitor.replace(own_id().encode(), b"0" * 40))

    def test_a_monitor_of_the_first_release(self):
        self.assert_refused(OLD_MONITOR.encode())

    def test_a_host_of_another_build(self):
        self.assertEqual(self.answer_to(bytes(16) + b"sdtrace " + b"0" * 40 + b"\0"),
                         bytes(16) + f"sdtrace {own_id()}\0".encode())

    def test_a_host_of_the_first_release(self):
        answer = self.answer_to(OLD_HEADER.pack(OLD_HELLO, 0, 1) + b"\0")
        self.assertEqual(OLD_HEADER.unpack_from(answer),
                         (OLD_REPLY, len(answer) - OLD_HEADER.size - 1, errno.EPROTO))
        self.assertIn(WAY_OUT.encode(), answer)


class Id(harness.Case):
    def test_it_follows_the_sources_and_not_their_place(self):
        listing = harness.BUILD / "lib/ipc/build_id_sources.txt"
        for name in listing.read_text().split():
            os.makedirs((self.dir / name).parent, exist_ok=True)
            shutil.copyfile(harness.SOURCE / name, self.dir / name)

        def id_of_copy():
            subprocess.run([harness.need("cmake"), f"-DROOT={self.dir}", f"-DLIST={listing}",
                            f"-DMACHINE={harness.MACHINE}", f"-DOUTPUT={self.dir}/id.c", "-P",
                            harness.SOURCE / "cmake/BuildId.cmake"],
                           check=True, timeout=harness.DEADLINE)
            return id_in(self.dir / "id.c")

        ids = [id_of_copy()]
        self.assertEqual(ids, [own_id()])
        for name in "lib/ipc/protocol.h", "lib/base/map.c", "include/sdtrace.h":
            with open(self.dir / name, "a") as source:
                source.write("\n")
            ids.append(id_of_copy())
        self.assertEqual(len(set(ids)), len(ids))
