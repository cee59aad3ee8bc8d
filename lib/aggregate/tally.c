#include "aggregate/tally.h"

#include <math.h>
#include <stdio.h>

#include "base/shared.h"
#include "base/text.h"

/* Equal names become one pointer, so that a key need not hold their text. */
static const char *name_of(struct tally *tally, const struct sdtrace_site *site)
{
	const char *name = map_get(&tally->names, (uintptr_t)site);

	if (likely(name))
		return name;
	name = map_intern(&tally->merge->session->state.strings, site->name);
	return tally_check(tally, name && map_put(&tally->names, (uintptr_t)site, (void *)name))
		       ? name
		       : site->name;
}

struct hit tally_view(struct tally *tally, const struct feed *feed)
{
	const struct lent_event *lent = &tally->merge->event;
	const struct sdtrace_event *event = &lent->public;

	return (struct hit){.public = {.name = name_of(tally, event->site),
				       .probe = feed->probe,
				       .user = feed->probe->user,
				       .site = event->site,
				       .field_count = event->field_count},
			    .fields = lent->fields,
			    .pid = event->pid,
			    .tid = event->tid};
}

void tally_add_stack(struct tally *tally, struct hit *hit, size_t skipped)
{
	const struct lent_event *lent = &tally->merge->event;
	size_t most = tally->options.max_frames ?: SDTRACE_FRAMES_MAX;

	merge_add_frames(tally->merge);
	hit->public.stack_cut = lent->public.stack_cut;
	if (lent->public.frame_count <= skipped)
		return;
	hit->frames = lent->stack.frames.items + skipped;
	hit->public.frame_count = MIN(lent->public.frame_count - skipped, most);
	hit->public.stack_cut |= lent->public.frame_count - skipped > most;
}

bool tally_samples(const struct tally *tally, struct feed *feed)
{
	struct sampler *sampler = &feed->sampler;
	uint64_t period = tally->options.sample;

	if (likely(period <= 1))
		return true;
	if (sampler->seen % period == 0)
		sampler->pick = hash_mix(hash_mix(feed->probe->id, sampler->seen), period) % period;
	return sampler->seen++ % period == sampler->pick;
}

/* ---- Keys ---- */

static struct sdtrace_field named_key(const char *name, const struct hit *start,
				      const struct hit *end)
{
	const struct sdtrace_field *found = hit_find(start, name)
						    ?: end ? hit_find(end, name)
							   : NULL;
	struct sdtrace_field made = {
		.name = name, .type = SDTRACE_TYPE_SIGNED, .size = sizeof(pid_t)};

	if (found)
		return *found;
	if (!strcmp(name, "$pid"))
		made.value.i64 = start->pid;
	else if (!strcmp(name, "$tid"))
		made.value.i64 = start->tid;
	else
		made.error = "the hit has no such field";
	return made;
}

static bool is_named(const struct sdtrace_field *field, const char *name)
{
	return name && !strcmp(field->name, name);
}

struct hit tally_key(struct tally *tally, const struct hit *start, const struct hit *end)
{
	const struct sdtrace_table_options *options = &tally->options;
	struct hit key = *start;
	size_t count = 0;

	if (options->keys) {
		for (; options->keys[count]; count++)
			tally->key_fields[count] = named_key(options->keys[count], start, end);
	} else if (start->public.probe->lists_fields && options->kind != SDTRACE_TABLE_LEAKS) {
		for (size_t i = 0; i < start->public.field_count; i++)
			if (!is_named(&start->fields[i], options->value) &&
			    !is_named(&start->fields[i], options->match))
				tally->key_fields[count++] = start->fields[i];
	}
	key.fields = tally->key_fields;
	key.public.field_count = count;
	if (end && tally_has_stacks_of_ends(tally)) {
		key.frames = end->frames;
		key.public.frame_count = end->public.frame_count;
		key.public.stack_cut = end->public.stack_cut;
	}
	if (key.public.frame_count)
		tally_check(tally, stack_keys_unify(&tally->stack_keys, &key));
	return key;
}

struct row *tally_row(struct tally *tally, struct rows *rows, const struct hit *start,
		      const struct hit *end)
{
	const struct feed *feed = end ? end->public.probe->feed : NULL;
	bool names_end = feed && !feed->is_implied &&
			 !(feed->is_call && tally->options.kind == SDTRACE_TABLE_CALLS);
	struct hit key = tally_key(tally, start, end);
	struct row *row = rows_obtain(rows, &key, names_end ? end->public.name : NULL);

	return tally_check(tally, row) ? row : NULL;
}

/* ---- Events ---- */

struct letter *tally_post(struct tally *tally, enum sdtrace_event_type type, const struct hit *hit,
			  uint64_t time)
{
	struct letter *letter = outbox_add(tally->outbox);

	if (!tally_check(tally, letter))
		return NULL;
	letter->event.type = type;
	letter->event.table = tally->table;
	letter->event.time = time;
	letter->event.pid = hit->pid;
	letter->event.tid = hit->tid;
	letter->event.probe = hit->public.probe;
	letter->event.user = hit->public.user;
	letter->event.site = hit->public.site;
	return letter;
}

struct letter *tally_post_span(struct tally *tally, const struct open_span *span,
			       enum sdtrace_span_step step, uint64_t time)
{
	struct letter *letter = tally_post(tally, SDTRACE_EVENT_SPAN, span->start, time);

	if (!letter)
		return NULL;
	letter->event.goroutine = span->goroutine;
	letter->span = (struct sdtrace_span){.step = step,
					     .id = span->serial,
					     .start_time = span->time,
					     .start = &span->start->public};
	letter->blocks[0] = shared_hold(span);
	return letter;
}

void tally_add_end(struct tally *tally, struct letter *letter, const struct ending *end)
{
	struct hit *copy = hit_share(end->hit);

	if (!tally_check(tally, copy)) {
		letter->span.step = SDTRACE_SPAN_UNSEEN;
		return;
	}
	letter->blocks[1] = copy;
	letter->span.end = &copy->public;
	letter->span.end_tid = copy->tid;
	letter->span.duration = end->duration;
	letter->span.has_duration = end->cause == CAUSE_END;
}

void tally_note(struct tally *tally, const struct hit *hit, const char *text)
{
	uint64_t key = hash_mix((uintptr_t)hit->public.site, (uintptr_t)text);

	if (map_get(&tally->noted, key) || !tally_check(tally, map_put(&tally->noted, key, tally)))
		return;

	struct letter *letter =
		tally_post(tally, SDTRACE_EVENT_NOTE, hit, tally->merge->event.public.time);

	if (letter)
		letter->event.message = text;
}

/* ---- Values ---- */

static char *explain_missing(const struct hit *hit, const char *name)
{
	char names[1024] = "none";
	size_t used = 0;

	for (size_t i = 0; i < hit->public.field_count && used < sizeof(names); i++)
		used += (size_t)snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "",
					 hit->fields[i].name);
	return format_new("'%s': %s has no such field (it has %s); list one, as in (%s=arg0)", name,
			  hit->public.name, names, name);
}

/* The first skip is told at once, so that nobody waits an hour on a misspelt field. */
static void skip(struct tally *tally, const struct hit *hit, const char *name, const char *why)
{
	tally->totals.skipped++;
	if (tally->has_told_skip)
		return;
	tally->has_told_skip = true;

	char *text = shared_take_text(
		why ? format_new("a hit of %s has no usable '%s': %s", hit->public.name, name, why)
		    : explain_missing(hit, name));
	struct letter *letter = tally_check(tally, text)
					? tally_post(tally, SDTRACE_EVENT_SKIP, hit,
						     tally->merge->event.public.time)
					: NULL;

	if (letter)
		letter->blocks[0] = letter->event.message = text;
	else
		shared_drop(text);
}

const struct sdtrace_field *tally_field(struct tally *tally, const struct hit *hit,
					const char *name)
{
	const struct sdtrace_field *field = hit_find(hit, name);

	if (likely(field && !field->error))
		return field;
	skip(tally, hit, name, field ? field->error : NULL);
	return NULL;
}

const char *field_why_no_number(const struct sdtrace_field *field)
{
	if (field->error)
		return field->error;
	switch (field->type) {
	case SDTRACE_TYPE_STRING:
	case SDTRACE_TYPE_BYTES:
		return "it is not a number";
	case SDTRACE_TYPE_ARRAY:
		return "it is an array; list one of its elements as a field";
	case SDTRACE_TYPE_STRUCT:
		return "it is a struct; list one of its members as a field";
	case SDTRACE_TYPE_FLOAT:
		return isfinite(field->value.f64) ? NULL : "it is not finite";
	default:
		return NULL;
	}
}

const struct sdtrace_field *tally_number(struct tally *tally, const struct hit *hit,
					 const char *name)
{
	const struct sdtrace_field *field = tally_field(tally, hit, name);
	const char *why = field ? field_why_no_number(field) : NULL;

	if (why)
		skip(tally, hit, name, why);
	return why ? NULL : field;
}

amount field_amount(const struct sdtrace_field *field)
{
	if (field->type == SDTRACE_TYPE_FLOAT)
		return field->value.f64;
	return field->type == SDTRACE_TYPE_SIGNED ? (amount)field->value.i64
						  : (amount)field->value.u64;
}

void tally_free(struct tally *tally)
{
	rows_clear(&tally->rows);
	stack_keys_free(&tally->stack_keys);
	map_free(&tally->doubts.until);
	map_free(&tally->noted);
	map_free(&tally->names);
}
