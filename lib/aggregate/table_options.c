#include "aggregate/table_options.h"

#include "base/text.h"

#define KIND(name) (1U << SDTRACE_TABLE_##name)
#define SPAN_KINDS (KIND(LATENCY) | KIND(CALLS) | KIND(OUTSTANDING) | KIND(TIMELINE))
#define ALL_FLAGS (SDTRACE_TABLE_EVENTS | SDTRACE_TABLE_NO_ROWS | SDTRACE_TABLE_BY_FUNCTION)

static const char *const kind_names[] = {
	[SDTRACE_TABLE_COUNT] = "COUNT",
	[SDTRACE_TABLE_HISTOGRAM] = "HISTOGRAM",
	[SDTRACE_TABLE_LATENCY] = "LATENCY",
	[SDTRACE_TABLE_CALLS] = "CALLS",
	[SDTRACE_TABLE_OUTSTANDING] = "OUTSTANDING",
	[SDTRACE_TABLE_LEAKS] = "LEAKS",
	[SDTRACE_TABLE_TIMELINE] = "TIMELINE",
};

static int check_kind(const struct sdtrace_table_options *options, struct error *err)
{
	const struct {
		const char *name;
		bool is_set;
		unsigned int kinds;
	} uses[] = {
		{"value", options->value, KIND(HISTOGRAM) | KIND(OUTSTANDING)},
		{"keys", options->keys, ~KIND(TIMELINE)},
		{"match", options->match, SPAN_KINDS},
		{"slower", options->slower, SPAN_KINDS | KIND(LEAKS)},
		{"depth", options->depth, SPAN_KINDS},
		{"SDTRACE_TABLE_EVENTS", options->flags & SDTRACE_TABLE_EVENTS,
		 KIND(COUNT) | KIND(HISTOGRAM) | KIND(LATENCY) | KIND(CALLS)},
	};

	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		if (uses[i].is_set && !(uses[i].kinds & 1U << options->kind))
			return fail(err, EINVAL, "%s does not apply to SDTRACE_TABLE_%s",
				    uses[i].name, kind_names[options->kind]);
	return 0;
}

int table_options_check(const struct sdtrace_table_options *options, struct error *err)
{
	size_t key_count = 0;

	while (options->keys && options->keys[key_count])
		key_count++;
	if ((size_t)options->kind >= ARRAY_SIZE(kind_names) ||
	    options->flags & ~(uint32_t)ALL_FLAGS)
		return fail(err, EINVAL, "the table's kind or one of its flags is not known");
	if (options->kind == SDTRACE_TABLE_HISTOGRAM && !options->value)
		return fail(err, EINVAL, "a histogram needs the name of a field as its value");
	if (options->flags & SDTRACE_TABLE_NO_ROWS && !(options->flags & SDTRACE_TABLE_EVENTS))
		return fail(err, EINVAL, "a table with no rows needs SDTRACE_TABLE_EVENTS");
	if (key_count > TALLY_MAX_KEYS)
		return fail(err, EINVAL, "a table has at most %d keys, not %zu", TALLY_MAX_KEYS,
			    key_count);
	return check_kind(options, err);
}

static bool may_have(const struct sdtrace_probe *probe, const char *name)
{
	return !probe->lists_fields || probe_lists_field(probe->parsed, name);
}

int table_options_check_match(const struct sdtrace_table *table, const struct sdtrace_probe *probe,
			      struct error *err)
{
	const char *match = table->tally.options.match;

	if (!match || may_have(probe, match))
		return 0;
	return fail(err, EINVAL,
		    "spans are matched by '%s', which %s does not list; add it, as in (%s=arg0)",
		    match, probe->text, match);
}

static int check_field(const struct sdtrace_table *table, const char *name, bool of_starts,
		       struct error *err)
{
	vec_each(each, &table->feeds) {
		const struct feed *feed = *each;

		if (feed_only_serves(feed) || (of_starts && feed->role == FEED_END) ||
		    (feed->is_implied && !starts_with(name, "retval")))
			continue;
		if (may_have(feed->probe, name))
			return 0;
	}
	if (table->tally.options.kind != SDTRACE_TABLE_LEAKS && *name == '$')
		return fail(err, EINVAL,
			    "no probe of the table lists %s; add it to one, as in (%s)", name,
			    name);
	if (table->tally.options.kind == SDTRACE_TABLE_LEAKS)
		return fail(err, EINVAL, "a block has no field '%s'; it has size, $pid and $tid",
			    name);
	return fail(err, EINVAL, "no %s lists a field '%s'; add it to one, as in (%s=arg0)",
		    of_starts ? "start of a span" : "probe of the table", name, name);
}

int table_options_check_fields(const struct tables *tables, struct error *err)
{
	int result = 0;

	vec_each(table, &tables->list) {
		const struct sdtrace_table_options *options = &(*table)->tally.options;
		bool of_starts = options->kind == SDTRACE_TABLE_OUTSTANDING;

		if (!(*table)->feeds.count)
			continue;
		if (result == 0 && of_starts && options->value)
			result = check_field(*table, options->value, true, err);
		for (const char *const *key = options->keys; result == 0 && key && *key; key++)
			if (!tally_makes_key(*key))
				result = check_field(*table, *key, of_starts, err);
	}
	return result;
}
