#include "sdt-trace/options/answer.h"

/* --calls also tells --outstanding how to read its probes, and includes --latency. */
static const char *choose_mode(struct options *options)
{
	unsigned int asked = options->asked;

	if (options_asks(options, MODE_CALLS))
		asked &= ~(1U << MODE_LATENCY);
	if (options_asks(options, MODE_OUTSTANDING))
		asked &= ~(1U << MODE_CALLS);
	if (options_asks(options, MODE_LEAKS))
		asked &= ~(1U << MODE_OUTSTANDING);
	if (asked & (asked - 1))
		return "give only one of --count, --hist FIELD, --latency, --calls, --outstanding "
		       "and --leaks; each of them makes a table";
	options->has_rows = asked || options->format == FORMAT_FOLDED || options->interval ||
			    options->top || options->sort || options->keys.count;
	if (asked) {
		options->mode = (enum mode)__builtin_ctz(asked);
	} else if (options->slower || options->match) {
		options->mode = options_draw_spans(options) ? MODE_HITS : MODE_LATENCY;
		options->has_rows |= !options->slower && !options_draw_spans(options);
	} else if (options->has_rows) {
		options->mode = MODE_COUNT;
	}
	options->prints_spans = options->slower && options->format != FORMAT_FOLDED &&
				(options->mode == MODE_LATENCY || options->mode == MODE_CALLS);
	return NULL;
}

static bool any_stacks(const struct options *options)
{
	vec_each(request, &options->requests.probes)
		if (request->wants_stack)
			return true;
	return options->stacks || options->mode == MODE_LEAKS;
}

/* Otherwise --depth cuts stacks. */
static bool depth_is_of_spans(const struct options *options)
{
	return options_draw_spans(options) || options->mode == MODE_CALLS ||
	       (options_have_spans(options) && !any_stacks(options) && !options->match);
}

static const char *check_sort(const struct options *options)
{
	if (options->sort == SORT_SELF && options->mode != MODE_CALLS)
		return "--sort self needs --calls, which measures self time";
	if (options->sort == SORT_MAX && options->mode == MODE_COUNT)
		return "--sort max needs a table of values or times, such as --hist or --latency";
	return NULL;
}

static const char *check_together(const struct options *options)
{
	bool has_spans = options_have_spans(options);

	if (options->has_rows && options_draw_spans(options))
		return "a tree or a timeline shows each hit; leave out the options of tables, such "
		       "as --count, --calls, --by, --interval and --top";
	if (options->slower && !has_spans && options->mode != MODE_LEAKS)
		return "--slower is for spans; leave out --count and --hist, or use --latency";
	if (options->match && !has_spans)
		return "--match pairs starts and ends; use it with --latency, --calls, --slower, "
		       "--outstanding or a tree";
	if (options->sum_field && options->mode != MODE_OUTSTANDING)
		return "--sum is for --outstanding; --hist FIELD adds up a field of hits, and "
		       "--leaks adds up bytes by itself";
	if (options->depth && !depth_is_of_spans(options) && !any_stacks(options))
		return "--depth cuts trees, nested spans or stacks; add --tree, --calls or --stack";
	return check_sort(options);
}

static bool is_marker_pattern(const struct request *request)
{
	return request->outline->kind == SDTRACE_KIND_MARKER &&
	       strpbrk(request->outline->place, "*?");
}

/* Whether the probe makes spans with no other, as a function's entry does with its return. */
static bool stands_alone(const struct options *options, const struct request *request,
			 const struct request *next)
{
	if (!options_asks(options, MODE_CALLS))
		return options->requests.probes.count == 1 &&
		       (request_is_entry(request) || is_marker_pattern(request));
	if (request_is_entry(request))
		return !next || !request_is_return_of(next, request);
	return is_marker_pattern(request) && (!next || request_is_entry(next));
}

static const char *pair_probes(struct options *options)
{
	struct request_list *probes = &options->requests.probes;

	for (size_t i = 0; i < probes->count; i++) {
		struct request *start = &probes->items[i];
		struct request *end = i + 1 < probes->count ? start + 1 : NULL;

		if (stands_alone(options, start, end))
			continue;
		if (!end)
			return "a span takes a probe for the start and one for the end, or one "
			       "uprobe:FUNCTION; give several such pairs, or --calls for several "
			       "functions";
		if (request_has_same_hits(start, end))
			return "a span has the same probe as a start and as its end; name two "
			       "places, or give one uprobe:FUNCTION alone to time its calls";
		if (end->wants_stack)
			return "--stack-of names the end of a span; give it the start";
		start->has_end = true;
		i++;
	}
	return NULL;
}

static const char *check_targets(const struct options *options)
{
	size_t probe_count = options->requests.probes.count;

	if (options->check)
		return probe_count || options->pid_count || options->command
			       ? "--check takes no probe and no target"
			       : NULL;
	if (options->mode == MODE_LEAKS && probe_count)
		return "--leaks takes no probe; for an allocator of your own, use --outstanding "
		       "with --match and --sum";
	if (options->mode == MODE_LEAKS && options->all)
		return "--leaks needs -p PID or a command, not --all";
	if (!probe_count && options->mode != MODE_LEAKS)
		return "no probe was given; name one as PROVIDER:NAME, or see sdt-trace --help";
	if (options->command && options->pid_count)
		return "give either -p PID or a command, not both";
	if (options->all && (options->command || options->pid_count))
		return "--all takes the place of -p PID and of a command";
	if (!options->command && !options->pid_count && !options->all)
		return "there is nothing to trace; add -p PID or -- COMMAND";
	return NULL;
}

/*
 * A profile or a leak check with holes is of little use, and nobody else waits for a command that
 * was started for one. A process that was already running is never made to wait unasked.
 */
static bool should_wait_for_reader(const struct options *options)
{
	enum sdtrace_backend backend = options->tracer.backend;

	return options->command && (options->mode == MODE_CALLS || options->mode == MODE_LEAKS) &&
	       backend != SDTRACE_BACKEND_TRACEFS && backend != SDTRACE_BACKEND_PERF;
}

const char *answer_settle(struct options *options)
{
	if (options->format == FORMAT_FOLDED || options->tracer.stack_size)
		options->stacks |= !any_stacks(options);

	const char *wrong = choose_mode(options) ?: check_targets(options) ?: check_together(options);

	if (!wrong && options_have_spans(options) && !options_draw_spans(options))
		wrong = pair_probes(options);
	if (should_wait_for_reader(options))
		options->tracer.flags |= SDTRACE_LOSSLESS;
	if (options->keys.count)
		exit_unless(vec_push(&options->keys, NULL));
	return wrong;
}

bool answer_describe_table(const struct options *options, struct sdtrace_table_options *out)
{
	static const enum sdtrace_table_kind kinds[] = {
		[MODE_HITS] = SDTRACE_TABLE_COUNT,
		[MODE_COUNT] = SDTRACE_TABLE_COUNT,
		[MODE_HIST] = SDTRACE_TABLE_HISTOGRAM,
		[MODE_LATENCY] = SDTRACE_TABLE_LATENCY,
		[MODE_CALLS] = SDTRACE_TABLE_CALLS,
		[MODE_OUTSTANDING] = SDTRACE_TABLE_OUTSTANDING,
		[MODE_LEAKS] = SDTRACE_TABLE_LEAKS,
	};
	bool is_picture = options_draw_spans(options);
	bool has_events = options->prints_spans || (options->mode == MODE_HITS && !is_picture);

	*out = (struct sdtrace_table_options){
		.size = sizeof(*out),
		.kind = is_picture ? SDTRACE_TABLE_TIMELINE : kinds[options->mode],
		.flags = (has_events ? SDTRACE_TABLE_EVENTS : 0) |
			 (has_events && !options->has_rows ? SDTRACE_TABLE_NO_ROWS : 0) |
			 (options->format == FORMAT_FOLDED ? SDTRACE_TABLE_BY_FUNCTION : 0),
		.value = options->hist_field ?: options->sum_field,
		.keys = (const char *const *)options->keys.items,
		.match = options->match,
		.under = options->under,
		.slower = options->slower,
		.sample = options->sample,
		.max_hits = options->max_events,
		.depth = depth_is_of_spans(options) ? options->depth : 0,
		.max_frames = depth_is_of_spans(options) ? 0 : options->depth,
	};
	return options->mode != MODE_HITS || is_picture || options_select(options);
}
