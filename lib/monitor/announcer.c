#include "monitor/announcer.h"

#include <malloc.h>

#include "base/shared.h"
#include "ipc/site_batch.h"
#include "ipc/stack_plan.h"
#include "ir/payload.h"
#include "monitor/patch/return_keys.h"
#include "monitor/patch/saved_keys.h"
#include "monitor/patch/span_rules.h"
#include "resolve/file_sites.h"
#include "shm/layout.h"

/* A message is closed once its data has this size, so that the host needs no large buffer. */
#define BATCH_SIZE ((size_t)128 << 10)

/* With this many sites of a probe in a file, what the monitor keeps for each begins to count. */
#define MANY_SITES RESOLUTION_PART

static bool can_join_last(const struct channel *channel, enum sdtrace_mechanism mechanism,
			  const char *reason)
{
	struct message last;
	const char *data;

	return channel_last(channel, &last, &data) && last.type == MESSAGE_SITE_STATES &&
	       last.size < BATCH_SIZE && last.states.mechanism == mechanism &&
	       strcmp(data, reason) == 0;
}

static void send_changes(struct announcer *announcer)
{
	struct channel *channel = announcer->channel;

	for (const struct site *site; (site = registry_take_change(announcer->registry));) {
		const char *reason = site->reason ?: "";

		if (!can_join_last(channel, site->mechanism, reason))
			channel_send(channel,
				     (struct message){.type = MESSAGE_SITE_STATES,
						      .states = {site->mechanism}},
				     reason, strlen(reason) + 1, -1);
		if (!channel->failure)
			channel_extend_last(channel, &site->id, sizeof(site->id));
	}
}

void announcer_report(struct announcer *announcer, struct site *site,
		      enum sdtrace_mechanism mechanism, const char *reason)
{
	registry_set_mechanism(announcer->registry, site, mechanism, reason);
	send_changes(announcer);
}

struct site *announcer_refuse_next_entry(struct announcer *announcer, const struct site *loop,
					 size_t *position)
{
	struct site *entry = registry_refuse_next_entry(announcer->registry, loop, position);

	send_changes(announcer);
	return entry;
}

/* Nesting has to see a return that the filter rejects, or its call would hold the later ones. */
static bool may_drop(const struct settings *settings, const struct site *site)
{
	return site_may_drop(&site->spec) &&
	       !(settings->nesting && site->spec.kind == SDTRACE_KIND_RETURN);
}

static void plan_record(struct announcer *announcer, struct site *site)
{
	const struct settings *settings = announcer->settings;
	struct error why;

	if (site->probe->stacks)
		stack_plan_add(settings, announcer->usual_stack_size, &site->spec);
	if (!span_rules_add(settings, site))
		announcer->channel->failure = -ENOMEM;
	site->may_drop = may_drop(settings, site);
	site->record_size = RECORD_SIZE + payload_max_size(&site->spec.plan, settings->string_size);

	size_t needed = site->record_size + RECORD_SIZE;

	if (needed <= settings->ring_size)
		return;
	error_set(&why, E2BIG,
		  "a hit can take %zu bytes, more than a ring holds; use a larger buffer or a "
		  "smaller %s size",
		  needed, site->spec.plan.stack.size ? "stack or string" : "string");
	registry_refuse(announcer->registry, site, why.text);
}

/* Sends the sites from position `first` on that fit in one message, and returns where they end. */
static size_t send_batch(struct announcer *announcer, struct site_writer *writer,
			 const struct site_list *added, size_t first)
{
	const struct site *head = added->items[first];
	bool ok = site_writer_start(writer, object_path(head->file->object));
	size_t end = first;

	do {
		struct site *site = added->items[end++];

		if (!site->probe->raise_only)
			plan_record(announcer, site);
		ok = ok && site_writer_add(writer, &site->spec);
	} while (end < added->count && writer->data.count < BATCH_SIZE);
	/* The host numbers sites as they come, so the monitor cannot go on without a message. */
	if (!ok)
		announcer->channel->failure = -ENOMEM;
	channel_send(announcer->channel,
		     (struct message){.type = MESSAGE_SITES, .sites = {head->id, head->probe->id}},
		     writer->data.items, writer->data.count, -1);
	return end;
}

/*
 * The names and notes of sites are for the host. The monitor only names an IFUNC's choice, the
 * callers of a departure, and the first refused site of a probe that has no other.
 */
static void forget_texts(const struct site_list *sites)
{
	const char *any = shared_text("the probe");

	for (size_t i = 1; any && i < sites->count; i++) {
		struct site_spec *spec = &sites->items[i]->spec;

		shared_drop(take_pointer(spec->function));
		free(take_pointer(spec->note));
		if (spec->flow.role != ROLE_CHOICE && spec->flow.role != ROLE_DEPARTURE) {
			shared_drop(spec->name);
			spec->name = shared_hold(any);
		}
	}
	shared_drop(any);
}

/* The sites are of one probe and one file, and their ids are in a row. */
static void announce(struct announcer *announcer, const struct site_list *added)
{
	struct site_writer writer = {0};

	for (size_t sent = 0; sent < added->count;) {
		/* The host can take in one batch while the next is written. */
		if (sent)
			channel_flush(announcer->channel);
		sent = send_batch(announcer, &writer, added, sent);
	}
	site_writer_free(&writer);
	if (added->count >= MANY_SITES)
		forget_texts(added);
	send_changes(announcer);
}

/* With nesting, the entries of any probe could be taken for those of a tail call's callee. */
static bool others_depart(const struct announcer *announcer, const struct file *file,
			  const struct site_list *added)
{
	const struct resolution *whole =
		added->count ? resolutions_find(&file->resolutions, added->items[0]->probe->id)
			     : NULL;

	return announcer->settings->nesting || (whole && whole->any_departs);
}

static void give_memory_back(void)
{
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}

int announcer_resolve(struct announcer *announcer, struct file *file, uint64_t deadline,
		      struct error *err)
{
	AUTO_VEC struct site_list added = {0};
	bool has_grown = file->is_unsorted;
	int failure = 0;

	for (int result;
	     (result = registry_resolve_next(announcer->registry, file, &added, err));) {
		if (!return_keys_add_fields(&added, others_depart(announcer, file, &added)) ||
		    !saved_keys_add(&added)) {
			result = fail_memory(err);
			vec_each(site, &added)
				registry_refuse(announcer->registry, *site, "out of memory");
		}
		announce(announcer, &added);
		has_grown |= added.count > 0;
		if (result < 0)
			failure = result;
		if (!failure && added.count >= RESOLUTION_PART && deadline &&
		    monotonic_ns() >= deadline)
			return 1;
	}
	if (has_grown && file->sites.count >= MANY_SITES)
		give_memory_back();
	return failure;
}

int announcer_resolve_caller(struct announcer *announcer, const struct site *departure,
			     struct file *caller, uint64_t return_address, struct site_list *out,
			     struct error *err)
{
	AUTO_VEC struct site_list added = {0};
	int result = registry_resolve_caller(announcer->registry, departure, caller, return_address,
					     out, &added, err);

	if (!saved_keys_add(&added) && result == 0)
		result = fail_memory(err);
	announce(announcer, &added);
	return result;
}
