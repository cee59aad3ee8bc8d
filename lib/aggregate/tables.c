#include "aggregate/tables.h"

uint64_t table_records(const struct sdtrace_table *table)
{
	return table->finished_at ? table->records_at_finish
				  : table->all->hits + table->all->merge->silent_records;
}

struct sdtrace_table *tables_add(struct tables *tables, const struct sdtrace_table_options *options)
{
	struct sdtrace_table *table = calloc(1, sizeof(*table));

	if (!table || !vec_push(&tables->list, table)) {
		free(table);
		return NULL;
	}

	struct tally *tally = &table->tally;

	tally->table = table;
	tally->options = *options;
	for (size_t i = 0; options->keys && options->keys[i]; i++)
		tally->keys[i] = options->keys[i];
	tally->options.keys = options->keys ? tally->keys : NULL;
	tally->merge = tables->merge;
	tally->outbox = &tables->outbox;
	tally->rows.kind = options->kind;
	tally->stack_keys.by_function = options->flags & SDTRACE_TABLE_BY_FUNCTION;
	table->before.time = tally->totals.start = monotonic_ns();
	table->all = tables;
	table->serial = ++tables->made;
	table->records_at_first = table->records_before = table_records(table);
	spans_init(&table->spans, tally);
	return table;
}

struct feed *table_add_feed(struct sdtrace_table *table, struct sdtrace_probe *probe,
			    enum feed_role role)
{
	struct feed *feed = malloc(sizeof(*feed));

	if (!feed || !vec_push(&table->feeds, feed)) {
		free(feed);
		return NULL;
	}
	*feed = (struct feed){.table = table,
			      .probe = probe,
			      .role = role,
			      .has_filter = probe_has_filter(probe->parsed)};
	probe->feed = feed;
	return feed;
}

static void end_process(struct sdtrace_table *table, pid_t pid, enum cause cause, uint64_t time)
{
	spans_abandon(&table->spans, pid, 0, cause, time);
	leaks_end(&table->leaks, &table->tally, pid, cause, time);
	map_remove(&table->tally.doubts.until, (uint64_t)pid);
}

static void finish(struct sdtrace_table *table, uint64_t time)
{
	end_process(table, 0, CAUSE_EXIT, time);
	table->records_at_finish = table_records(table);
	table->finished_at = time;
}

/* This follows each event that the table takes. */
static void settle(struct sdtrace_table *table, const struct sdtrace_event *event)
{
	struct tally *tally = &table->tally;

	if (unlikely(tally_has_had_enough(tally))) {
		finish(table, event->time);
		tally_post(tally, SDTRACE_EVENT_LIMIT, &(struct hit){0}, event->time);
	}
	table->all->out_of_memory |= tally->out_of_memory;
}

/* ---- Hits ---- */

/* Returns whether the host is to get the hit. */
static bool take_plain(struct sdtrace_table *table, struct feed *feed)
{
	struct tally *tally = &table->tally;
	struct sdtrace_event *event = &tally->merge->event.public;
	const struct sdtrace_field *value = NULL;

	if (!spans_let_in(&table->spans, feed) || !tally_samples(tally, feed))
		return false;

	struct hit hit = tally_view(tally, feed);

	if (tally->options.value && !(value = tally_number(tally, &hit, tally->options.value)))
		return false;
	if (feed->probe->wants.stacks) {
		tally_add_stack(tally, &hit, 0);
		event->frame_count = hit.public.frame_count;
		event->stack_cut = hit.public.stack_cut;
	}
	tally->totals.kept++;
	if (tally_has_flag(tally, SDTRACE_TABLE_NO_ROWS))
		return true;
	/* A kernel uprobe's site has had a note about tail calls since it was armed. */
	if (unlikely(event->tail_call) && event->site->mechanism != SDTRACE_SITE_UPROBE)
		tally_note(tally, &hit, TALLY_TAIL_CALL_NOTE);

	struct row *row = tally_row(tally, &tally->rows, &hit, NULL);

	if (row && value)
		tally_check(tally, rows_measure(&tally->rows, row, field_amount(value),
						value->type == SDTRACE_TYPE_FLOAT));
	else if (row)
		row->public.count++;
	tally->totals.overflow += row && row->public.is_overflow;
	return tally_has_flag(tally, SDTRACE_TABLE_EVENTS);
}

/* Whether the probe that would end what this hit begins may not have been in place. */
static bool may_miss_its_end(const struct tables *tables, const struct sdtrace_event *event)
{
	return event->site->mechanism == SDTRACE_SITE_UPROBE &&
	       (event->time < tables->armed_at ||
		(tables->stopped_at && event->time > tables->stopped_at));
}

static bool take_hit(struct sdtrace_table *table, struct feed *feed,
		     const struct sdtrace_event *event)
{
	struct tally *tally = &table->tally;
	bool is_delivered = false;

	if (unlikely(table->gap_from) && event->time >= table->gap_from) {
		spans_abandon(&table->spans, 0, 0, CAUSE_LOSS, event->time);
		if (event->time >= table->gap_until)
			table->gap_from = 0;
	}
	tally->totals.hits += !feed_only_serves(feed);
	if (feed->role == FEED_PLAIN)
		is_delivered = take_plain(table, feed);
	else if (feed->role == FEED_ALLOCATOR)
		leaks_take_hit(&table->leaks, tally, feed,
			       spans_let_in(&table->spans, feed) &&
				       !may_miss_its_end(table->all, event));
	else if (tally->options.kind != SDTRACE_TABLE_OUTSTANDING || feed->role != FEED_START ||
		 !may_miss_its_end(table->all, event))
		spans_take_hit(&table->spans, feed);
	settle(table, event);
	return is_delivered;
}

/* ---- Other events ---- */

static void take_other(struct sdtrace_table *table, const struct sdtrace_event *event)
{
	switch (event->type) {
	case SDTRACE_EVENT_LOST:
		table->tally.totals.lost += event->lost;
		doubts_add(&table->tally.doubts, event->pid);
		spans_abandon(&table->spans, event->pid, event->tid, CAUSE_LOSS, event->time);
		break;
	case SDTRACE_EVENT_FORK:
		spans_take_fork(&table->spans, event);
		break;
	case SDTRACE_EVENT_EXEC:
		end_process(table, event->pid, CAUSE_EXEC, event->time);
		break;
	case SDTRACE_EVENT_EXIT:
		end_process(table, event->pid, CAUSE_EXIT, event->time);
		break;
	case SDTRACE_EVENT_ABANDON:
	case SDTRACE_EVENT_SUSPEND:
	case SDTRACE_EVENT_RESUME:
		spans_take_change(&table->spans, event);
		break;
	default:
		break;
	}
	settle(table, event);
}

bool tables_take(struct tables *tables, const struct sdtrace_event *event)
{
	if (unlikely(event->type != SDTRACE_EVENT_HIT)) {
		vec_each(table, &tables->list)
			if (!(*table)->finished_at)
				take_other(*table, event);
		return false;
	}

	struct feed *feed = event->probe->feed;

	tables->hits++;
	if (unlikely(tables->merge->calls.nests))
		vec_each(table, &tables->list)
			spans_take_delay(&(*table)->spans, &tables->merge->event,
					 !feed || feed->table != *table);
	if (!feed)
		return event->probe->is_muted;
	return feed->table->finished_at || !take_hit(feed->table, feed, event);
}

void tables_add_gap(struct tables *tables, const struct sdtrace_probe *probe)
{
	vec_each(each, &tables->list) {
		struct sdtrace_table *table = *each;

		if (probe && (!probe->feed || probe->feed->table != table))
			continue;
		table->has_had_gap = true;
		table->gap_until = monotonic_ns();
		table->gap_from = table->gap_from ?: table->gap_until;
	}
}

bool tables_finish(struct tables *tables)
{
	uint64_t time = MAX(tables->stopped_at ?: monotonic_ns(), tables->merge->latest_time);
	bool any = false;

	vec_each(table, &tables->list) {
		if ((*table)->finished_at)
			continue;
		finish(*table, time);
		tables->out_of_memory |= (*table)->tally.out_of_memory;
		any = true;
	}
	return any;
}

void tables_remove(struct tables *tables, struct sdtrace_table *table)
{
	spans_free(&table->spans);
	leaks_end(&table->leaks, &table->tally, 0, CAUSE_LIMIT, 0);
	outbox_withdraw(&tables->outbox, table);
	tally_free(&table->tally);
	vec_each(feed, &table->feeds) {
		shared_drop((*feed)->pair.id);
		free(*feed);
	}
	vec_free(&table->feeds);
	vec_free(&table->own_probes);
	vec_remove_value(&tables->list, table);
	free(table);
}

void tables_free(struct tables *tables)
{
	while (tables->list.count)
		tables_remove(tables, tables->list.items[0]);
	vec_free(&tables->list);
	outbox_free(&tables->outbox);
}
