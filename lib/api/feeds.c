#include "api/feeds.h"

#include <inttypes.h>

#include "aggregate/own_probes.h"
#include "aggregate/table_options.h"
#include "base/text.h"
#include "lang/outline.h"

static const struct sdtrace_table_options *options_of(const struct sdtrace_table *table)
{
	return &table->tally.options;
}

static int last_failure(const struct sdtrace_table *table)
{
	return negative_errno(table->tracer->error.code);
}

/* Makes a probe of the table that is not armed yet. NULL after a failure. */
static struct feed *prepare(struct sdtrace_table *table, const char *text, enum feed_role role)
{
	struct sdtrace *tracer = table->tracer;
	struct sdtrace_probe *probe = NULL;

	if (text && probe_prepare(tracer, text, false, &probe) < 0)
		return NULL;

	struct feed *feed = probe ? table_add_feed(table, probe, role) : NULL;

	if (probe && !feed)
		probe->state = PROBE_REMOVED;
	if (!feed)
		error_set(&tracer->error, ENOMEM, "out of memory");
	return feed;
}

static void withdraw(struct sdtrace *tracer, struct sdtrace_probe *probe, bool is_armed)
{
	struct error why = tracer->error;

	if (is_armed && probe->state != PROBE_REMOVED)
		sdtrace_remove(tracer, probe);
	tracer->error = why;
	probe->state = PROBE_REMOVED;
	probe->feed = NULL;
	probe->is_muted = true;
}

static void join(struct feed *start, struct feed *end, bool is_call)
{
	start->partner = end;
	end->partner = start;
	start->is_call = end->is_call = is_call;
}

/* ---- A table's own probes ---- */

/* Takes over the text. */
static struct feed *prepare_own(struct sdtrace_table *table, char *text, enum feed_role role)
{
	/* Without room in the list, it is as if the text could not be made. */
	struct feed *feed = prepare(table, vec_reserve(&table->own_probes, 1) ? text : NULL, role);

	free(text);
	if (feed)
		table->own_probes.items[table->own_probes.count++] = feed->probe;
	return feed;
}

static int arm_own(struct sdtrace_table *table, struct feed *feed)
{
	int result = probe_arm(table->tracer, feed->probe);

	return probe_stands(result) ? 0 : result;
}

static int add_witnesses(struct sdtrace_table *table)
{
	int result = 0;

	if (table->has_witnesses)
		return 0;
	table->has_witnesses = true;
	for (const struct witness_function *function = witness_functions;
	     result == 0 && function->symbol; function++) {
		struct feed *feed = prepare_own(table, format_new("uprobe:%s", function->symbol),
						function->role);

		if (!feed)
			return last_failure(table);
		feed->probe->witness = function->witness;
		feed->probe->wants = (struct probe_wants){.nesting = true, .symbols_only = true};
		result = arm_own(table, feed);
	}
	return result;
}

static int explain_enclosure(struct sdtrace_table *table, int result)
{
	struct error *err = &table->tracer->error;

	if (!err->column)
		return result;
	return fail(err, -result,
		    "'%s' is not the name of a function; write [FILE:]FUNCTION, with a name that "
		    "has spaces or parentheses in double quotes",
		    options_of(table)->under);
}

static int add_enclosure(struct sdtrace_table *table)
{
	const char *place = options_of(table)->under;

	place += starts_with(place, "uprobe:") ? strlen("uprobe:") : 0;

	struct feed *start =
		prepare_own(table, format_new("uprobe:%s()", place), FEED_ENCLOSURE_START);

	if (!start)
		return explain_enclosure(table, last_failure(table));
	start->probe->wants.nesting = start->is_call = true;
	table->spans.enclosure.probe = start->probe;

	int result = arm_own(table, start);

	if (result < 0)
		return result;

	struct feed *end =
		prepare_own(table, format_new("uretprobe:%s()", place), FEED_ENCLOSURE_END);

	/* A function that never returns has no such sites, and encloses all that follows. */
	if (!end && last_failure(table) != -ENOENT)
		return explain_enclosure(table, last_failure(table));
	if (end) {
		join(start, end, true);
		end->probe->wants.nesting = true;
		result = arm_own(table, end);
	}
	return result < 0 ? result : add_witnesses(table);
}

static int add_allocator(struct sdtrace_table *table, const struct allocator *allocator,
			 const char *prefix)
{
	bool frees = allocator->effect == ALLOCATOR_FREES;
	struct feed *feed = prepare_own(table,
					format_new("%s:%s%s%s", frees ? "uprobe" : "uretprobe",
						   prefix, allocator->symbol, allocator->fields),
					FEED_ALLOCATOR);

	if (!feed)
		return last_failure(table);
	feed->allocator = allocator;
	feed->probe->wants = (struct probe_wants){.stacks = !frees, .symbols_only = true};
	return arm_own(table, feed);
}

int feeds_add_own(struct sdtrace_table *table)
{
	int result = options_of(table)->under ? add_enclosure(table) : 0;

	if (options_of(table)->kind != SDTRACE_TABLE_LEAKS)
		return result;
	for (const struct allocator *allocator = allocators; allocator->symbol; allocator++)
		for (const char *const *prefix = allocator_prefixes; result == 0 && *prefix;
		     prefix++)
			if (!**prefix || allocator->may_have_prefix)
				result = add_allocator(table, allocator, *prefix);
	return result;
}

void feeds_remove_all(struct sdtrace_table *table)
{
	vec_each(probe, &table->tracer->session.state.probes)
		if ((*probe)->feed && (*probe)->feed->table == table)
			withdraw(table->tracer, *probe, true);
}

/* ---- The host's probes ---- */

static bool has_returns_of(const struct sdtrace_table *table, const char *place)
{
	vec_each(feed, &table->feeds) {
		AUTO_FREE struct sdtrace_outline *outline =
			(*feed)->role == FEED_BY_NAME && (*feed)->probe->feed
				? outline_of_text((*feed)->probe->text)
				: NULL;

		if (outline && outline->kind == SDTRACE_KIND_RETURN &&
		    !strcmp(outline->place, place))
			return true;
	}
	return false;
}

static bool shows_results(const struct sdtrace_table_options *options)
{
	for (const char *const *key = options->keys; key && *key; key++)
		if (starts_with(*key, "retval"))
			return true;
	return options->kind == SDTRACE_TABLE_TIMELINE || options->flags & SDTRACE_TABLE_EVENTS;
}

/* Only durations need the returns. Elsewhere a function that has none is shown all the same. */
static int prepare_returns(struct sdtrace_table *table, struct feed *start, const char *place)
{
	const struct sdtrace_table_options *options = options_of(table);
	AUTO_FREE char *text =
		format_new("uretprobe:%s%s", place, shows_results(options) ? "" : "()");
	struct error *err = &table->tracer->error;

	start->is_call = true;
	if (start->role == FEED_BY_NAME && has_returns_of(table, place))
		return 0;

	struct feed *end =
		prepare(table, text, start->role == FEED_BY_NAME ? FEED_BY_NAME : FEED_END);

	if (end) {
		join(start, end, true);
		end->is_implied = true;
		return 0;
	}

	int result = last_failure(table);

	if (result == -ENOMEM || result == -ECANCELED)
		return result;
	return options->kind != SDTRACE_TABLE_LATENCY
		       ? 0
		       : fail(err, -result, "timing a call needs its returns too: %s", err->text);
}

static int prepare_end(struct sdtrace_table *table, struct feed *start,
		       const struct sdtrace_outline *outline, const char *text)
{
	AUTO_FREE struct sdtrace_outline *other = outline_of_text(text);
	struct error *err = &table->tracer->error;
	struct feed *end = prepare(table, other ? text : NULL, FEED_END);

	if (!end || !other)
		return last_failure(table);
	join(start, end,
	     outline->kind == SDTRACE_KIND_ENTRY && other->kind == SDTRACE_KIND_RETURN &&
		     !strcmp(outline->place, other->place));
	return start->is_call ? 0 : table_options_check_match(table, end->probe, err);
}

/* Decides the part that a probe of a table of spans has, and prepares what ends those. */
static int prepare_span(struct sdtrace_table *table, struct feed *start, const char *end)
{
	AUTO_FREE struct sdtrace_outline *outline = outline_of_text(start->probe->text);
	bool is_timeline = options_of(table)->kind == SDTRACE_TABLE_TIMELINE;
	struct error *err = &table->tracer->error;

	if (!outline)
		return fail_memory(err);
	if (!is_timeline && table_options_check_match(table, start->probe, err) < 0)
		return -EINVAL;
	start->role = is_timeline || (!end && outline->kind == SDTRACE_KIND_MARKER) ? FEED_BY_NAME
										    : FEED_START;
	if (end)
		return prepare_end(table, start, outline, end);
	if (outline->kind == SDTRACE_KIND_ENTRY)
		return prepare_returns(table, start, outline->place);
	if (outline->kind == SDTRACE_KIND_MARKER)
		return marker_pairs_add(&table->spans.markers, start->probe) ? 0 : fail_memory(err);
	return is_timeline ? 0
			   : fail(err, EINVAL, "%s starts a span, and needs a probe that ends it",
				  outline->name);
}

/* Whether an exception or a longjmp that goes unseen would make the table's figures wrong. */
static bool needs_witnesses(const struct sdtrace_table_options *options)
{
	return options->kind == SDTRACE_TABLE_CALLS || options->kind == SDTRACE_TABLE_OUTSTANDING ||
	       options->depth || options->slower;
}

static void settle_wants(struct sdtrace_table *table, struct feed *start, bool stacks)
{
	const struct sdtrace_table_options *options = options_of(table);
	struct sdtrace_probe *end = start->partner ? start->partner->probe : NULL;

	table->spans.nests |= start->is_call && needs_witnesses(options);
	start->probe->wants = (struct probe_wants){.stacks = stacks, .nesting = table->spans.nests};
	if (!end)
		return;
	end->wants.nesting = table->spans.nests;
	if (!stacks || !tally_has_stacks_of_ends(&table->tally))
		return;
	start->probe->wants.stacks = false;
	start->probe->wants.slow = (struct slow_spans){.least = options->slower,
						       .start = start->probe,
						       .end = end,
						       .are_calls = start->is_call,
						       .match = options->match};
	end->wants.stacks = true;
	end->wants.slow = start->probe->wants.slow;
	end->wants.slow.is_end = true;
}

static int check_for_table(struct sdtrace *tracer, const struct sdtrace_probe_options *options)
{
	const struct sdtrace_table *table = options->table;
	enum sdtrace_table_kind kind = options_of(table)->kind;

	if (table->tracer != tracer)
		return fail(&tracer->error, EINVAL, "the table is not this tracer's");
	if (kind == SDTRACE_TABLE_LEAKS)
		return fail(&tracer->error, EINVAL, "a table of leaks has its own probes");
	if (options->end && (!table_kind_has_spans(kind) || kind == SDTRACE_TABLE_TIMELINE))
		return fail(&tracer->error, EINVAL,
			    "`end` is for a table of latency, calls or outstanding spans");
	return 0;
}

static int add_to_table(struct sdtrace *tracer, const char *text,
			const struct sdtrace_probe_options *options, bool stacks,
			struct sdtrace_probe **out)
{
	struct sdtrace_table *table = options->table;
	int result = check_for_table(tracer, options);
	struct feed *start = result == 0 ? prepare(table, text, FEED_PLAIN) : NULL;

	if (!start)
		return last_failure(table);
	if (table_kind_has_spans(options_of(table)->kind))
		result = prepare_span(table, start, options->end);

	struct sdtrace_probe *end = start->partner ? start->partner->probe : NULL;
	size_t armed = 0;

	if (result == 0) {
		settle_wants(table, start, stacks);
		result = probe_arm(tracer, start->probe);
		armed += probe_stands(result);
	}
	if (armed && end) {
		result = probe_arm(tracer, end) ?: result;
		armed += probe_stands(result);
	}
	if (probe_stands(result) && start->is_call && needs_witnesses(options_of(table)))
		result = add_witnesses(table) ?: result;
	if (probe_stands(result) || (options->end && (armed || !end)))
		*out = start->probe;
	if (probe_stands(result))
		return result;
	withdraw(tracer, start->probe, armed > 0);
	if (end)
		withdraw(tracer, end, armed > 1);
	return result;
}

static int add_alone(struct sdtrace *tracer, const char *text, struct sdtrace_probe *alias_of,
		     bool stacks, struct sdtrace_probe **out)
{
	struct feed *feed = alias_of ? alias_of->feed : NULL;
	struct sdtrace_probe *probe;

	if (alias_of && (!feed || feed->table->tracer != tracer))
		return fail(&tracer->error, EINVAL,
			    "an alias needs a probe of this tracer's tables");

	int result = probe_prepare(tracer, text, false, &probe);

	if (result < 0)
		return result;
	probe->feed = feed;
	probe->wants = alias_of ? alias_of->wants : (struct probe_wants){.stacks = stacks};
	result = probe_arm(tracer, probe);
	if (probe_stands(result))
		*out = probe;
	return result;
}

int sdtrace_add_with(struct sdtrace *tracer, const char *text,
		     const struct sdtrace_probe_options *given, struct sdtrace_probe **out)
{
	struct sdtrace_probe_options options;
	struct sdtrace_probe *unwanted;
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING, __func__);

	out = out ?: &unwanted;
	*out = NULL;
	if (result < 0 ||
	    (result = options_copy(&options, sizeof(options), given, &tracer->error)) < 0)
		return result;
	if (!text)
		return fail(&tracer->error, EINVAL, "there is no probe text");
	if (options.flags & ~(uint64_t)SDTRACE_PROBE_STACKS)
		return fail(&tracer->error, EINVAL, "the probe flags 0x%" PRIx64 " are not known",
			    options.flags);
	if (options.alias_of && (options.flags || options.table || options.end))
		return fail(&tracer->error, EINVAL, "an alias takes all options from its probe");
	if (options.end && !options.table)
		return fail(&tracer->error, EINVAL, "`end` needs a table of spans");

	bool stacks = options.flags & SDTRACE_PROBE_STACKS || tracer->flags & SDTRACE_STACKS;

	return probes_settle(
		tracer, options.table ? add_to_table(tracer, text, &options, stacks, out)
				      : add_alone(tracer, text, options.alias_of, stacks, out));
}

struct sdtrace_probe *sdtrace_probe_end(const struct sdtrace_probe *probe)
{
	const struct feed *feed = probe ? probe->feed : NULL;
	const struct feed *other = feed ? feed->partner : NULL;

	return other && (other->is_implied || other->role == FEED_END ||
			 other->role == FEED_ENCLOSURE_END)
		       ? other->probe
		       : NULL;
}
