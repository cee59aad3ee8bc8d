"""A timed wait ends when it would have, whatever tracing does in the middle of it.

Each wait is two seconds long, and is disturbed after 1.2. One that began anew would take 3.2, so
the bound between the two leaves a busy machine its delays.
"""

import signal
import socket
import time
import unittest

import harness
import procfs
import puppet
from behaviour import MONITORED, Behaviour, each, only

WAIT_MS, DISTURBED_MS, LATEST_MS = (10000, 4000, 13000) if harness.EMULATED else (2000, 1200, 2900)
TICK_MS = 10  # by which the kernel's count of a socket's timeout can be short

LOOPS = harness.TARGETS / "loops"


class Disturbed(Behaviour):
    backends = MONITORED

    def disturb(self, how, probe, pids, begin, elapsed=DISTURBED_MS):
        """Has `begin` start the waits, and disturbs them. Returns the tracer, if it still runs."""
        early = how not in ("attach", "attach_and_detach")
        tracer = self.attach([probe], *pids) if early else None
        start = begin()
        time.sleep(max(start + elapsed / 1000 - time.monotonic(), 0))
        tracer = tracer or self.attach([probe], *pids)
        if how.endswith("detach"):
            self.detach(tracer)
            return None
        return tracer

    def begin(self, targets):
        for target in targets:
            target.send("")
        for target in targets:
            target.out.expect("waiting\n")
        return time.monotonic()

    def assert_on_time(self, took):
        self.assertEqual({name: ms for name, ms in took.items()
                          if not WAIT_MS - TICK_MS <= ms <= LATEST_MS}, {}, took)


class Calls(Disturbed):
    def run_waiters(self, how, act=None, program=None):
        program = program or harness.build("waiter.c", flags=["-pthread"])
        library = harness.build("plugin.c", flags=["-shared", "-fPIC"], name="libplugin.so")
        kinds = self.call([program]).stdout.split()
        waiters = {kind: self.start([program, kind, library]) for kind in kinds}
        for waiter in waiters.values():
            waiter.out.expect("ready\n")
        tracer = self.disturb(how, "test:*", [waiter.pid for waiter in waiters.values()],
                              lambda: self.begin(waiters.values()))
        for waiter in waiters.values() if act else ():
            act(waiter)
        self.assert_on_time({kind: int(waiter.out.expect(r"took (\d+)")[1])
                             for kind, waiter in waiters.items()})
        for waiter in waiters.values():
            waiter.close_input()
            self.assertEqual(waiter.wait(), 0, waiter.stderr)
        if tracer:
            self.assertEqual(len(self.finish(tracer).select(probe="test:waited")), len(kinds))

    @each(["attach", "attach_and_detach", "detach"])
    def test_across(self, how):
        self.run_waiters(how)

    def test_across_the_arming_of_a_library_that_another_thread_loads(self):
        self.run_waiters("load", lambda waiter: waiter.kill(signal.SIGUSR1))

    def test_across_the_exit_of_a_child(self):
        self.run_waiters("child", lambda waiter: waiter.send(""))

    @only("jump")
    def test_across_an_ignored_signal_from_outside(self):
        """Only a hook can know when such a wait began."""
        self.run_waiters("signal", lambda waiter: waiter.kill(signal.SIGWINCH))

    @only("jump")
    @each({name: puppet.MUSL_BUILDS[name] for name in ("shared", "stripped")})
    def test_across_an_ignored_signal_and_a_detach_with_musl(self, flags):
        program = puppet.with_musl("waiter.c", *flags)
        self.run_waiters("signal", lambda waiter: waiter.kill(signal.SIGWINCH), program)
        self.run_waiters("detach", program=program)


class Habits(Behaviour):
    backends = MONITORED

    def begin(self, scenario, program=None):
        program = program or harness.build("wait_habits.c", flags=["-pthread", "-fexceptions"])
        target = self.start([program, scenario])
        target.out.expect("ready\n")
        tracer = self.attach(["test:done"], target.pid)
        target.send("go")
        return target, tracer

    @each({"a_wait_that_a_handler_has_left": "longjmp", "children_that_exit": "forks"})
    def test_no_wait_ends_early_for(self, scenario):
        target, tracer = self.begin(scenario)
        self.assertEqual(target.wait(), 0, target.stderr)
        self.assertEqual(len(self.finish(tracer).hits), 1)

    @each(["glibc", "musl"])
    def test_a_thread_is_cancelled_around_a_wait_with(self, libc):
        program = puppet.with_musl("wait_habits.c") if libc == "musl" else None
        target, tracer = self.begin("cancel", program)
        self.assertEqual(target.wait(), 0, target.stderr)
        self.assertEqual(len(self.finish(tracer).hits), 1)

    def test_a_detach_leaves_a_timeout_that_is_used_again(self):
        target, tracer = self.begin("inline")
        target.out.expect("waiting\n")
        procfs.wait_for_state(target.pid, "SZ")
        self.detach(tracer)
        self.assertEqual(target.wait(), 0, target.stderr)


@unittest.skipIf(harness.EMULATED, "the guest has none of these programs")
class Loop(Disturbed):
    def signal_if_asked(self, how, process, number=signal.SIGWINCH):
        if how == "signal":
            process.kill(number)

    def check_timer(self, how, command, probe):
        target = self.start(command)
        target.out.expect("ready\n")
        self.disturb(how, probe, [target.pid], lambda: self.begin([target]))
        self.signal_if_asked(how, target, signal.SIGURG if "node" in probe else signal.SIGWINCH)
        self.assert_on_time({"timer": int(target.out.expect(r"took (\d+)")[1])})


class LoopWithoutHooks(Loop):
    """Later releases of Go have no hook on `jump` either."""

    backends = ("ptrace",)

    def test_go_across_signal(self):
        self.check_timer("signal", [harness.build_go("loops/timer.go")], "uprobe:main.main()")


class EventLoops(Loop):
    backends = ("jump",)
    WAYS = ["attach", "attach_and_detach", "signal"]

    @each(WAYS)
    def test_asyncio_across(self, how):
        self.check_timer(how, [harness.need("/usr/bin/python3.11"),
                               harness.readable(LOOPS / "timer.py")], "python:gc__start")

    @each(WAYS)
    def test_node_across(self, how):
        self.check_timer(how, [harness.need("node"), harness.readable(LOOPS / "timer.js")],
                         "uprobe:node:uv_cwd()")

    @each(WAYS)
    def test_go_across(self, how):
        self.check_timer(how, [harness.build_go("loops/timer.go")], "uprobe:main.main()")

    def connect(self, path):
        client = socket.socket(socket.AF_UNIX)
        self.addCleanup(client.close)
        harness.wait_until(lambda: client.connect_ex(str(path)) == 0, "the server to listen")
        client.settimeout(harness.DEADLINE)
        return client

    @each(WAYS)
    def test_nginx_drops_a_silent_client_across(self, how):
        paths = "".join(f"{kind}_temp_path {self.dir};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.dir / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {self.dir}/pid; events {{}} http {{ {paths}"
            f"access_log off; client_header_timeout 2s; server {{ listen unix:{self.dir}/s; }} }}")
        server = self.start([harness.need("/usr/sbin/nginx"), "-e", "stderr", "-c",
                             self.dir / "nginx.conf"])
        self.connect(self.dir / "s").close()
        silent = {}

        def begin():
            silent.update(start=time.monotonic(), client=self.connect(self.dir / "s"))
            return silent["start"]

        self.disturb(how, "uprobe:libc:mkfifo()", [server.pid], begin)
        self.signal_if_asked(how, server, signal.SIGPIPE)
        self.assertEqual(silent["client"].recv(1), b"")
        self.assert_on_time({"nginx": (time.monotonic() - silent["start"]) * 1000})

    @each(WAYS)
    def test_redis_keeps_its_beat_across(self, how):
        """At one tick a second, a command that blocks for a moment returns at the next tick."""
        server = self.start([harness.need("redis-server"), "--port", 0, "--unixsocket",
                             self.dir / "s", "--hz", 1, "--dynamic-hz", "no", "--save", ""])
        client = self.connect(self.dir / "s")
        ticks = []

        def await_tick():
            self.assertEqual(client.recv(16), b"*-1\r\n")
            ticks.append(time.monotonic())

        def begin():
            client.sendall(b"BLPOP nothing 0.01\r\n")
            await_tick()
            client.sendall(b"BLPOP nothing 0.01\r\n")
            procfs.wait_for_sleep(server.pid)
            return ticks[0]

        self.disturb(how, "uprobe:libc:mkfifo()", [server.pid], begin, elapsed=700)
        self.signal_if_asked(how, server)
        await_tick()
        self.assertLess(ticks[1] - ticks[0], 1.6)
