"""Spans that overlap, as those of an event loop do, in --latency, trees and timelines."""

import collections
import contextlib
import json
import signal
import socket

import harness
from answers import Session, spans
from behaviour import OWN_FAILURE, Behaviour, only
from test_trace_cli import Case, of

JOBS = ["test:job__start(id=arg0)", "test:job__done(id=arg0)"]
CALLS = ["test:call__entry(id=str(arg0))", "test:call__return(id=str(arg0))"]
STEPS = ["test:step__begin(id=str(arg0))", "test:step__end(id=str(arg0))"]
MAX_SPANS = 250_000


class Latency(Behaviour):
    def check(self, probes, lines, wanted, unmatched):
        """`wanted` has the positions in `lines` of the two ends of each span, by id."""
        session = Session(self, "-b", self.backend, "--json", "--latency", *probes).armed()
        # The target ignores the padding, which gives each line its own entry in session.times.
        lines = [line + " " * position for position, line in enumerate(lines)]
        *records, summary = harness.json_lines(session.do(*lines).finish())
        rows = {row["args"]["id"]: row for row in of(records, "hist")}
        self.assertEqual({key: row["count"] for key, row in rows.items()}, dict.fromkeys(wanted, 1))
        for key, (first, last) in wanted.items():
            session.assert_between(rows[key]["sum"], lines[first], lines[last])
        self.assertEqual((summary["unmatched"], summary["dropped"]), (unmatched, 0))

    def test_ends_in_any_order(self):
        self.check(JOBS, ["start 1", "start 2", "start 3", "done 1", "start 4", "done 9", "done 3",
                          "done 2", "done 4"], {1: (0, 3), 2: (1, 7), 3: (2, 6), 4: (4, 8)}, 1)

    def test_an_id_is_used_again_after_a_start_that_never_ended(self):
        self.check(JOBS, ["start 5", "start 6", "start 5", "done 6", "done 5"],
                   {5: (2, 4), 6: (1, 3)}, 1)

    def test_other_threads_and_children_end_nothing(self):
        self.check(JOBS, ["start 1", "start 2", "done 1", "done-in-child 2", "done-in-thread 2",
                          "done 2"], {1: (0, 2), 2: (1, 5)}, 2)

    def test_a_pointer_and_a_number_are_one_id(self):
        self.check([JOBS[0], "test:job__done(id=hex(arg0))"],
                   ["start 1", "start 2", "done 1", "done 2"], {1: (0, 2), 2: (1, 3)}, 0)

    def test_ids_may_be_text(self):
        self.check(STEPS, ["begin 1", "begin 2", "end 1", "end 2", "begin 3", "begin 4", "begin 3",
                           "end 4", "end 3"],
                   {"f1": (0, 2), "f2": (1, 3), "f3": (6, 8), "f4": (5, 7)}, 1)

    def test_a_recursive_step_that_missed_its_end_leaves_the_outer_one_right(self):
        self.check(STEPS, ["begin 1", "begin 2", "begin 1", "end 2", "end 1"],
                   {"f1": (0, 4), "f2": (1, 3)}, 1)

    def test_an_interpreters_call_that_missed_its_end_takes_no_later_one(self):
        self.check(CALLS, ["entry 1", "entry 2", "return 1", "return 2"], {"f1": (0, 2)}, 2)

    @only("jump", "ptrace")
    def test_a_loss_ends_spans_that_were_overtaken(self):
        session = Session(self, "-b", self.backend, "--json", "--buffer", "4K", "--latency", *JOBS)
        session.armed().do("start 1", "start 2", "done 1")
        session.do_unread("burst 300", "done 2", "start 2").tracer.out.expect('"type":"lost"')
        rows = of(harness.json_lines(session.do("done 2").finish()), "hist")
        self.assertEqual({row["args"]["id"] for row in rows}, {0, 1})


class Rows(Case):
    def test_both_ends_are_named(self):
        for locale, arrow in [("C.UTF-8", "→"), ("C", "->")]:
            session = Session(self, "--latency", "uprobe:outer", "uprobe:hand_over",
                              env={"LC_ALL": locale}).armed()
            self.assertIn(f"s  uprobe:outer {arrow} uprobe:hand_over [1]\n[1] without DWARF",
                          session.do("outer 1").finish())

    def test_each_end_has_its_own_row_and_a_lone_function_has_none(self):
        for probes, wanted in [
            (["uprobe:outer"], {None}),
            (["uprobe:outer", "uretprobe:outer"], {"uretprobe:outer"}),
            (["test:job__start", "test:*__*n?"], {"test:job__done", "test:step__end"}),
        ]:
            session = Session(self, "--json", "--latency", *probes).armed()
            session.do("outer 1", "start 1", "done 1", "start 1", "end 1")
            rows = of(harness.json_lines(session.finish()), "hist")
            self.assertEqual({row.get("end_probe") for row in rows}, wanted)

    def test_the_same_probe_twice_is_an_error(self):
        for pair in [("uprobe:leaf", "uprobe:leaf"), ("uprobe:leaf(arg0)", "uprobe:leaf"),
                     ("uprobe:leaf if arg0 > 1",) * 2, ("uprobe:leaf", "uprobe:spans:leaf"),
                     ("test:job__*", "test:job__done")]:
            with self.subTest(pair):
                done = self.trace("--latency", *pair, "--", spans(), status=OWN_FAILURE)
                self.assertIn("the same probe as a start and as its end", done.stderr)

    def test_filters_tell_a_start_from_an_end_at_one_site(self):
        session = Session(self, "--json", "--latency", "test:job__start if arg0 == 1",
                          "test:job__start if arg0 == 2").armed()
        row, = of(harness.json_lines(session.do("start 1", "start 2").finish()), "hist")
        session.assert_between(row["sum"], "start 1", "start 2")


class Crowds(Case):
    def test_very_many_are_open_at_once(self):
        """A search through the open spans for each end would take far longer than the deadline."""
        count = harness.scaled(200_000)
        session = Session(self, "--json", "--lossless", "--latency", *JOBS).armed()
        output = session.do(f"flood {count}", f"drain {count}").finish()
        self.assertEqual(output.count('"count":1,"min"'), count)
        summary = json.loads(output.splitlines()[-1])
        self.assertEqual((summary["unmatched"], summary["dropped"]), (count, 0))

    def test_the_oldest_are_dropped_and_the_table_says_so(self):
        session = Session(self, "--lossless", "--latency", *JOBS).armed()
        session.do("start 1", "start 2", "start 3", f"flood {MAX_SPANS - 1}", "done 2", "done 3")
        self.assertRegex(session.finish(), r"FIELDS\n[^\n]* id=3\n\(2 spans dropped: ")
        self.assertIn(f"at most {MAX_SPANS} spans", session.tracer.stderr)
        self.assertIn(f"0 lost, {MAX_SPANS + 2} unmatched", session.tracer.stderr)


class Pictures(Case):
    PROBES = [*JOBS, "uprobe:start_in_call()", "uprobe:end_in_call()"]
    LINES = ["start 1", "start 2", "done 1", "start-in-call 3", "start 4", "done-in-call 4",
             "done 2", "done 3"]

    def test_a_tree_closes_each_by_its_id(self):
        session = Session(self, "--tree", *self.PROBES).armed()
        header, *lines, _ = session.do_unread(*self.LINES).finish().splitlines()
        column = header.index("CALL")
        self.assertEqual([(line[column:].split(" ->")[0], line[column - 3] == "s")
                          for line in lines], [
            ("test:job(id=1) {", False),
            ("  test:job(id=2) {", False),
            ("} test:job(id=1)", True),
            ("start_in_call() {", False),
            ("  test:job(id=3) {", False),
            ("} start_in_call", True),
            ("test:job(id=4) {", False),
            ("  end_in_call() {", False),
            ("  } test:job(id=4)", True),
            ("} end_in_call", True),
            ("} test:job(id=2)", True),
            ("} test:job(id=3)", True)])

    def test_a_timeline_has_asynchronous_slices(self):
        session = Session(self, "--format", "perfetto", *self.PROBES).armed()
        output = session.do(*self.LINES).finish()
        self.assertNotIn("unfinished", output)
        events = json.loads(output)["traceEvents"]
        ends = {event["id2"]["local"]: event["ts"] for event in events if event["ph"] == "e"}
        durations = {event["args"]["id"]: event.get("dur")
                     or ends.pop(event["id2"]["local"]) - event["ts"]
                     for event in events if event["ph"] in "Xb"}
        self.assertEqual(ends, {})
        for key in (1, 2, 3, 4):
            session.assert_between(durations[key] * 1000,
                                   *(line for line in self.LINES if line.endswith(str(key))))


class Nginx(Behaviour):
    CLIENTS = harness.scaled(200)
    WAVES = 3  # the later ones find the addresses of earlier requests free again

    def unix_socket(self):
        endpoint = socket.socket(socket.AF_UNIX)
        endpoint.settimeout(harness.DEADLINE)
        self.addCleanup(endpoint.close)
        return endpoint

    def start_proxy(self):
        paths = "".join(f"{kind}_temp_path {self.dir};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.dir / "nginx.conf").write_text(f"""
            daemon off; pid {self.dir}/pid; events {{ worker_connections 1000; }}
            http {{ {paths} log_format times $request_time; access_log {self.dir}/log times;
                server {{ listen unix:{self.dir}/front;
                    location / {{ proxy_pass http://unix:{self.dir}/back; }} }} }}""")
        server = self.start([harness.need("/usr/sbin/nginx"), "-e", "stderr", "-c",
                             self.dir / "nginx.conf"])
        harness.wait_until(lambda: harness.children(server.pid), "nginx's worker")
        return server

    def run_wave(self, backend):
        """No request is answered until nginx has passed on all, and then the oldest is first."""
        with contextlib.ExitStack() as stack:
            requests = []
            for _ in range(self.CLIENTS):
                client = stack.enter_context(self.unix_socket())
                client.connect(str(self.dir / "front"))
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                requests.append((client, stack.enter_context(backend.accept()[0])))
            for client, upstream in requests:
                upstream.settimeout(harness.DEADLINE)
                self.assertIn(b"GET /", upstream.recv(4096))
                upstream.sendall(b"HTTP/1.0 204 No Content\r\n\r\n")
                with client.makefile("rb") as answer:
                    self.assertIn(b" 204 ", answer.read())

    def start_backend(self):
        backend = self.unix_socket()
        backend.bind(str(self.dir / "back"))
        backend.listen()
        harness.give(self.dir / "back")
        return backend

    def test_latency_counts_what_the_access_log_does(self):
        backend = self.start_backend()
        server = self.start_proxy()
        tracer = self.attach(["--latency", "uprobe:nginx:ngx_http_process_request(r=arg0)",
                              "uprobe:nginx:ngx_http_free_request(r=arg0)"], server.pid)
        for _ in range(self.WAVES):
            self.run_wave(backend)
        server.kill(signal.SIGQUIT)
        self.assertEqual((server.wait(), tracer.wait()), (0, 0), tracer.stderr)
        *records, summary = harness.json_lines(tracer.stdout)
        rows = of(records, "hist")
        logged = (self.dir / "log").read_text().split()
        self.assertEqual(len(logged), self.CLIENTS * self.WAVES)
        self.assertEqual((sum(row["count"] for row in rows), summary["unmatched"]),
                         (len(logged), 0))
        self.assertGreaterEqual(len(rows), self.CLIENTS)

    @only("jump")
    def test_every_call_of_the_filter_chains_has_its_return(self):
        backend = self.start_backend()
        server = self.start_proxy()
        tracer = self.attach(["--lossless", "uprobe:nginx:ngx_http_*()",
                              "uretprobe:nginx:ngx_http_*(r=i32(retval))"], server.pid)
        self.run_wave(backend)
        server.kill(signal.SIGQUIT)
        self.assertEqual(server.wait(), 0)
        trace = self.finish(tracer)
        entries, returns = (collections.Counter(hit["probe"].partition(":")[2]
                                                for hit in trace.select(index=index))
                            for index in (0, 1))
        self.assertEqual(returns, entries)
        self.assertEqual(trace.values("r", probe="uretprobe:ngx_http_send_header"),
                         [0] * len((self.dir / "log").read_text().split()))
        self.assertTrue(all("duration" in hit for hit in trace.select(index=1)))
