/* A table's life: declaring it, reading it and freeing it. */
#include <inttypes.h>

#include "aggregate/own_probes.h"
#include "aggregate/snapshot.h"
#include "aggregate/table_options.h"
#include "api/feeds.h"

/* Replaces a string by the tracer's copy. False if memory ran out. */
static bool keep(struct sdtrace *tracer, const char **text)
{
	return !*text || (*text = map_intern(&tracer->session.state.strings, *text));
}

static struct sdtrace_table *make_table(struct sdtrace *tracer,
					struct sdtrace_table_options options)
{
	const char *keys[TALLY_MAX_KEYS + 1] = {0};
	bool ok = keep(tracer, &options.value) && keep(tracer, &options.match) &&
		  keep(tracer, &options.under);

	for (size_t i = 0; ok && options.keys && options.keys[i]; i++) {
		keys[i] = options.keys[i];
		ok = keep(tracer, &keys[i]);
	}
	options.keys = options.keys ? keys : NULL;

	struct sdtrace_table *table = ok ? tables_add(&tracer->tables, &options) : NULL;

	if (table)
		table->tracer = tracer;
	/* A hit that repeats the last one would go past the tables. */
	tracer->merge.burst.repeats_id = 0;
	return table;
}

int sdtrace_table_new(struct sdtrace *tracer, const struct sdtrace_table_options *given,
		      struct sdtrace_table **out)
{
	struct sdtrace_table_options options;
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING, __func__);

	if (out)
		*out = NULL;
	if (result < 0 ||
	    (result = options_copy(&options, sizeof(options), given, &tracer->error)) < 0 ||
	    (result = table_options_check(&options, &tracer->error)) < 0)
		return result;
	if (!out)
		return fail(&tracer->error, EINVAL, "%s: there is nowhere to put the table",
			    __func__);

	struct sdtrace_table *table = make_table(tracer, options);

	if (!table)
		return fail_memory(&tracer->error);
	result = feeds_add_own(table);
	if (result < 0)
		sdtrace_table_free(table);
	else
		*out = table;
	return probes_settle(tracer, result);
}

void sdtrace_table_free(struct sdtrace_table *table)
{
	if (!table)
		return;
	feeds_remove_all(table);
	tables_remove(table->all, table);
}

struct sdtrace_probe *sdtrace_table_probe(const struct sdtrace_table *table, size_t index)
{
	return table && index < table->own_probes.count ? table->own_probes.items[index] : NULL;
}

static bool has_allocator(const struct sdtrace_table *table)
{
	vec_each(feed, &table->feeds)
		if ((*feed)->allocator && (*feed)->allocator->effect != ALLOCATOR_FREES)
			vec_each(site, &(*feed)->probe->sites)
				if ((*site)->public.mechanism != SDTRACE_SITE_REFUSED)
					return true;
	return false;
}

int sdtrace_table_check(const struct sdtrace_table *table)
{
	struct sdtrace *tracer = table ? table->tracer : NULL;
	int result = tracer_check(tracer, PHASE_RUNNING | PHASE_STOPPED, __func__);

	if (result < 0 || !table)
		return result;
	if (table->spans.enclosure.probe)
		result = sdtrace_probe_check(tracer, table->spans.enclosure.probe);
	if (result < 0 || table->tally.options.kind != SDTRACE_TABLE_LEAKS || has_allocator(table))
		return result;
	return fail(&tracer->error, ENOENT,
		    "no target has a malloc that can be traced: a static program needs its "
		    "symbols, and Go has a heap of its own");
}

int sdtrace_table_read(struct sdtrace_table *table, uint64_t flags, struct sdtrace_snapshot **out)
{
	if (out)
		*out = NULL;
	if (!table)
		return -EINVAL;

	struct error *err = &table->tracer->error;

	if (!out)
		return fail(err, EINVAL, "%s: there is nowhere to put the snapshot", __func__);
	if (flags & ~(uint64_t)SDTRACE_READ_RESET)
		return fail(err, EINVAL, "the read flags 0x%" PRIx64 " are not known", flags);
	*out = snapshot_take(table, flags & SDTRACE_READ_RESET);
	return *out ? 0 : fail(err, ENOMEM, "a table has run out of memory");
}
