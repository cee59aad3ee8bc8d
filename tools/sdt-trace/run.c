#include "run.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "format.h"
#include "signals.h"

#define IDLE_WAIT_MS 250	  /* a new site is no event, so it has to be looked for */
#define EVENTS_PER_LOOK 65536	  /* the same, for a reader that is never idle */
#define PATIENCE_NS NS_PER_SECOND /* timeout(1) and others signal twice at once */

/* At 50,000 a second, uprobes take about a tenth of a CPU from the target. */
#define HITS_PER_LAP 50000
#define FAST_LAP_NS NS_PER_SECOND

struct run {
	const struct options *options;
	struct sdtrace *tracer;
	struct probes *probes;
	struct output *output;
	struct printer printer;
	struct record record;
	struct counts counts;
	struct outcome outcome;
	uint64_t hits;
	uint64_t lost;
	uint64_t lap_start; /* the time of the hit that began this HITS_PER_LAP */
	bool suggested_jump;
	uint64_t stop_time; /* 0 while tracing */
};

static void fail(struct run *run)
{
	report("%s", sdtrace_error(run->tracer));
	run->outcome.failed = true;
}

static bool has_enough(const struct run *run)
{
	return run->options->max_events && run->hits == run->options->max_events;
}

static void stop(struct run *run)
{
	if (run->stop_time)
		return;
	signals_stop_after(0);
	if (sdtrace_stop(run->tracer) < 0)
		fail(run);
	run->stop_time = now_ns();
}

static void stop_if_due(struct run *run)
{
	if (stop_requested || run->output->failed || has_enough(run))
		stop(run);
}

/* While nobody reads the output, a first signal detaches and a later one gives up on it. */
static void flush(struct run *run)
{
	for (sig_atomic_t seen = interrupt_count; !output_flush(run->output);
	     seen = interrupt_count) {
		if (run->stop_time && interrupt_count != seen &&
		    now_ns() - run->stop_time > PATIENCE_NS)
			output_fail(run->output, EINTR);
		stop_if_due(run);
	}
}

static void flush_if_full(struct run *run)
{
	if (run->output->buffer.size >= OUTPUT_BATCH)
		flush(run);
}

static void take_hit(struct run *run, const struct sdtrace_event *event)
{
	const struct probe *probe = event->user;
	struct record *record = &run->record;

	run->hits++;
	record->probe = event->site->name;
	record->index = probe->index;
	record->value_count = 0;
	if (!run->options->count || probe->lists_fields)
		record_read_values(record, event);
	if (run->options->count)
		counts_add(&run->counts, record);
	else
		run->options->format->hit(&run->printer, event, record);
}

static void watch_rate(struct run *run, uint64_t time)
{
	enum sdtrace_backend backend = sdtrace_stats(run->tracer)->backend;
	bool is_fast = run->hits && time < run->lap_start + FAST_LAP_NS;

	run->lap_start = time;
	if (!is_fast || run->suggested_jump || run->options->all ||
	    (backend != SDTRACE_BACKEND_TRACEFS && backend != SDTRACE_BACKEND_PERF))
		return;
	run->suggested_jump = true;
	report("hint: at over %d hits a second, each a trap into the kernel, -b jump would slow "
	       "the target far less",
	       HITS_PER_LAP);
}

static void take_event(struct run *run, const struct sdtrace_event *event)
{
	if (event->type == SDTRACE_EVENT_HIT) {
		if (run->hits % HITS_PER_LAP == 0 && !has_enough(run))
			watch_rate(run, event->time);
		if (!has_enough(run))
			take_hit(run, event);
		return;
	}
	/* Only the first: a descendant may be given the same pid later. */
	if (event->type == SDTRACE_EVENT_EXIT && event->pid == sdtrace_spawned_pid(run->tracer) &&
	    !run->outcome.command_ended) {
		run->outcome.command_ended = true;
		run->outcome.command_status =
			event->signal ? EXIT_SIGNAL_BASE + event->signal : event->status;
	}
	if (event->type == SDTRACE_EVENT_WARNING)
		report("warning: %s", event->message);
	else if (has_enough(run))
		return; /* -n ends the trace at its last hit, whatever the rings still hold */
	run->lost += event->lost;
	run->options->format->other_event(&run->printer, event);
}

static void read_events(struct run *run)
{
	int timeout_ms = 0;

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
		if (result < 0 || timeout_ms || turn % EVENTS_PER_LOOK == 0)
			probes_tell_sites(run->probes, false);
		if (result < 0)
			flush(run);
		else
			flush_if_full(run);
		timeout_ms = result < 0 ? IDLE_WAIT_MS : 0;
	}
}

static void print_counts(struct run *run)
{
	void **rows = counts_sorted(&run->counts);

	for (size_t i = 0; i < run->counts.rows.count; i++) {
		run->options->format->row(&run->printer, rows[i]);
		flush_if_full(run);
	}
	free(rows);
}

static void print_totals(struct run *run)
{
	const struct sdtrace_stats *stats = sdtrace_stats(run->tracer);
	const struct format *format = run->options->format;
	bool lossless = run->options->tracer.flags & SDTRACE_LOSSLESS;
	struct summary summary = {
		.backend = sdtrace_backend_name(stats->backend),
		.hits = run->hits,
		.lost = run->lost,
		.lost_exact = stats->lost_exact,
		.filter_errors = stats->filter_errors,
		.sites = probes_count_sites(run->probes),
	};

	if (format->summary)
		format->summary(&run->printer, &summary);
	flush(run);
	if (run->counts.overflow)
		report("--count keeps at most %d keys or %zu MiB, so %" PRIu64
		       " hit%s counted by probe alone",
		       COUNT_MAX_KEYS, COUNT_MAX_BYTES >> 20, run->counts.overflow,
		       run->counts.overflow == 1 ? " was" : "s were");
	if (summary.filter_errors)
		report("%" PRIu64 " filter error%s: a hit is rejected if its filter meets a value "
		       "that is unavailable or cut short; list the value as a field to see why",
		       summary.filter_errors, plural(summary.filter_errors));
	if (!run->output->failed && (!format->summary || run->lost))
		report("%" PRIu64 " hit%s, %" PRIu64 " lost%s%s", run->hits, plural(run->hits),
		       run->lost, summary.lost_exact ? "" : " (not exact)",
		       run->lost && !lossless ? "; a larger --buffer, or --lossless, keeps more"
					      : "");
}

struct outcome run_trace(const struct options *options, struct probes *probes,
			 struct output *output, uint64_t start_time)
{
	struct run run = {
		.options = options,
		.tracer = probes->tracer,
		.probes = probes,
		.output = output,
		.printer = {.out = &output->buffer,
			    .probes = probes,
			    .start_time = start_time,
			    .counting = options->count},
	};

	signals_stop_after(options->duration);
	read_events(&run);
	stop(&run);
	probes_tell_sites(probes, true);
	print_counts(&run);
	print_totals(&run);
	if (!probes_check(probes))
		run.outcome.failed = true;
	counts_free(&run.counts);
	table_free(&run.printer.labels);
	free(run.record.values);
	return run.outcome;
}
