#include "sdt-trace/run.h"

#include <errno.h>
#include <stdlib.h>

#include "sdt-trace/render/folded.h"
#include "sdt-trace/render/json.h"
#include "sdt-trace/render/perfetto.h"
#include "sdt-trace/render/reports.h"
#include "sdt-trace/render/text.h"
#include "sdt-trace/render/text_parts.h"
#include "sdt-trace/render/tree.h"
#include "sdt-trace/signals.h"
#include "sdt-trace/tracing/totals.h"

#define IDLE_WAIT_MS 250	  /* a new site is no event, so it has to be looked for */
#define EVENTS_PER_LOOK 4096	  /* a reader that is never idle looks this often */
#define PATIENCE_NS NS_PER_SECOND /* timeout(1) and others signal twice at once */

/* At 50,000 a second, uprobes take about a tenth of a CPU from the target. */
#define HITS_PER_LAP 50000
#define FAST_LAP_NS NS_PER_SECOND

static const struct format *const formats[] = {
	[FORMAT_TEXT] = &text_format,	      [FORMAT_JSON] = &json_format,
	[FORMAT_TREE] = &tree_format,	      [FORMAT_FOLDED] = &folded_format,
	[FORMAT_PERFETTO] = &perfetto_format,
};

struct run {
	const struct options *options;
	const struct format *format;
	struct sdtrace *tracer;
	struct probes *probes;
	struct output *output;
	struct printer printer;
	struct reports reports;
	struct outcome outcome;
	uint64_t hits, lost; /* without a table, which has its own totals */
	bool has_enough;     /* for -n */
	uint64_t lap_start;  /* when the hits were `lap_hits` */
	uint64_t lap_hits;
	bool suggested_jump;
	uint64_t stop_time; /* 0 while tracing */
};

static void fail(struct run *run)
{
	report("%s", sdtrace_error(run->tracer));
	run->outcome.failed = true;
}

static uint64_t count_hits(const struct run *run)
{
	return run->probes->table ? sdtrace_table_totals(run->probes->table)->hits : run->hits;
}

static void stop(struct run *run)
{
	if (run->stop_time)
		return;
	signals_stop_after(0);
	if (sdtrace_stop(run->tracer) < 0)
		fail(run);
	run->stop_time = monotonic_ns();
}

static void stop_if_due(struct run *run)
{
	if (stop_requested || run->output->failed || run->has_enough)
		stop(run);
}

/* If nobody reads the output, a first signal detaches, and a later one abandons the output. */
static void flush(struct run *run)
{
	if (run->output->buffer.count && run->reports.shares_terminal)
		live_erase();
	for (sig_atomic_t seen = interrupt_count; !output_flush(run->output);
	     seen = interrupt_count) {
		if (run->stop_time && interrupt_count != seen &&
		    monotonic_ns() - run->stop_time > PATIENCE_NS)
			output_fail(run->output, EINTR);
		stop_if_due(run);
	}
}

static void flush_if_full(void *context)
{
	struct run *run = context;

	if (run->output->buffer.count >= OUTPUT_BATCH)
		flush(run);
}

static void take_hit(struct run *run, const struct sdtrace_event *event)
{
	run->format->hit(&run->printer, event);
	run->has_enough = ++run->hits == run->options->max_events;
}

static void watch_rate(struct run *run, uint64_t now)
{
	/* No hint for `auto`: if it chose a kernel backend, jumps were not available. */
	enum sdtrace_backend backend = run->options->tracer.backend;
	uint64_t hits = count_hits(run) - run->lap_hits, time = now - run->lap_start;

	if (hits && hits < HITS_PER_LAP && time < FAST_LAP_NS)
		return;
	run->lap_start = now;
	run->lap_hits += hits;
	if (hits < HITS_PER_LAP || time / (hits / HITS_PER_LAP) >= FAST_LAP_NS ||
	    run->suggested_jump || run->options->all ||
	    (backend != SDTRACE_BACKEND_TRACEFS && backend != SDTRACE_BACKEND_PERF))
		return;
	run->suggested_jump = true;
	report("hint: at over %d hits a second, each a trap into the kernel, -b jump would slow "
	       "the target far less",
	       HITS_PER_LAP);
}

static void take_from_table(struct run *run, const struct sdtrace_event *event)
{
	if (event->type == SDTRACE_EVENT_SPAN)
		run->format->span(&run->printer, event);
	else if (event->type == SDTRACE_EVENT_NOTE)
		probes_add_note(run->probes, event->user, event->site->name, event->message);
	else if (event->type == SDTRACE_EVENT_SKIP)
		report("%s", event->message);
	else if (event->type == SDTRACE_EVENT_LIMIT)
		run->has_enough = true;
}

static void take_event(struct run *run, const struct sdtrace_event *event)
{
	if (event->type == SDTRACE_EVENT_HIT) {
		if (!run->has_enough)
			take_hit(run, event);
		return;
	}
	if (event->table) {
		take_from_table(run, event);
		return;
	}
	/* Only the first exit counts: a descendant may be given the command's pid later. */
	if (event->type == SDTRACE_EVENT_EXIT && event->pid == sdtrace_spawned_pid(run->tracer) &&
	    !run->outcome.command_ended) {
		run->outcome.command_ended = true;
		run->outcome.command_status =
			event->signal ? EXIT_SIGNAL_BASE + event->signal : event->status;
	}
	if (event->type == SDTRACE_EVENT_WARNING)
		report("warning: %s", event->message);
	else if (run->has_enough)
		return; /* -n ends the trace at its last hit, whatever the rings still hold */
	run->lost += event->lost;
	if (run->format->other_event)
		run->format->other_event(&run->printer, event);
}

/* Looks for what no event announces. Returns how long the next event may be waited for. */
static int look_around(struct run *run)
{
	sites_tell_targets(run->probes);
	sites_tell(run->probes, false);

	uint64_t due = reports_update(&run->reports), now = monotonic_ns();
	uint64_t wait_ms = due > now ? (due - now) / NS_PER_MS + 1 : 1;

	watch_rate(run, now);
	if (run->reports.has_failed)
		stop(run);
	/* A reader that is never idle must not sit on an interval's report. */
	if (run->options->interval)
		flush(run);
	return wait_ms < IDLE_WAIT_MS ? (int)wait_ms : IDLE_WAIT_MS;
}

static void read_events(struct run *run)
{
	int timeout_ms = 0, wait_ms = IDLE_WAIT_MS;

	for (uint64_t turn = 1;; turn++) {
		const struct sdtrace_event *event;

		stop_if_due(run);

		int result = sdtrace_next(run->tracer, timeout_ms, &event);

		/* After a stop that failed, the end may never be announced. */
		if (result == 0 || (result == -EAGAIN && run->outcome.failed))
			return;
		if (result < 0 && result != -EAGAIN && result != -EINTR) {
			fail(run);
			return;
		}
		if (result > 0)
			take_event(run, event);
		if (result == -EAGAIN && timeout_ms && run->format->idle)
			run->format->idle(&run->printer);
		if (result < 0 || timeout_ms || turn % EVENTS_PER_LOOK == 0)
			wait_ms = look_around(run);
		if (result < 0)
			flush(run);
		else
			flush_if_full(run);
		timeout_ms = result < 0 ? wait_ms : 0;
	}
}

static void print_totals(struct run *run)
{
	const struct sdtrace_stats *stats = sdtrace_get_stats(run->tracer);
	const struct sdtrace_totals *totals = sdtrace_table_totals(run->probes->table);
	struct summary summary = {
		.backend = sdtrace_backend_name(stats->backend),
		.hits = totals ? totals->hits : run->hits,
		.lost = totals ? totals->lost : run->lost,
		.lost_exact = stats->lost_exact,
		.filter_errors = stats->filter_errors,
		.totals = totals,
		.sites = sites_count(run->probes),
	};

	if (run->format->summary)
		run->format->summary(&run->printer, &summary);
	flush(run);
	if (!totals_tell_gaps(run->options, &summary, run->reports.overflow))
		run->outcome.failed = true;
	if (!run->output->failed && (run->format != &json_format || summary.lost))
		totals_tell(run->options, &summary);
}

struct outcome run_trace(const struct options *options, struct probes *probes,
			 struct output *output, uint64_t start_time)
{
	struct run run = {
		.options = options,
		.format = formats[options->format],
		.tracer = probes->tracer,
		.probes = probes,
		.output = output,
		.lap_start = monotonic_ns(),
		.printer = {.out = &output->buffer,
			    .options = options,
			    .probes = probes,
			    .costs = &probes->costs,
			    .start_time = start_time},
		.reports = {.format = formats[options->format],
			    .printer = &run.printer,
			    .drain = flush_if_full,
			    .context = &run},
	};

	text_choose_style(&run.printer, output->fd);
	reports_init(&run.reports, output->fd);
	signals_stop_after(options->duration);
	read_events(&run);
	stop(&run);
	sites_tell_targets(probes);
	sites_tell(probes, true);
	watch_rate(&run, monotonic_ns());
	reports_finish(&run.reports);
	print_totals(&run);
	if (!probes_check(probes) || !probes_check_pairs(probes) || run.reports.has_failed)
		run.outcome.failed = true;
	printer_free(&run.printer);
	return run.outcome;
}
