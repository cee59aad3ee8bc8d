#include "monitor/announcer.h"

#include "ipc/stack_plan.h"
#include "ir/payload.h"
#include "monitor/patch/return_keys.h"
#include "shm/layout.h"

static void send_changes(struct announcer *announcer)
{
	for (const struct site *site; (site = registry_take_change(announcer->registry));)
		channel_send_text(
			announcer->channel,
			(struct message){.type = MESSAGE_SITE_STATE,
					 .site = {site->id, site->probe->id, site->mechanism}},
			site->reason, -1);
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
static const struct filter *filter_at(const struct settings *settings, const struct site *site)
{
	if (settings->nesting && site->spec.kind == SDTRACE_KIND_RETURN)
		return NULL;
	return site_own_filter(&site->spec, probe_filter(site->probe->spec));
}

static void plan_record(struct announcer *announcer, struct site *site)
{
	const struct settings *settings = announcer->settings;
	struct error why;

	stack_plan_add(settings, announcer->usual_stack_size, &site->spec);
	site->filter = filter_at(settings, site);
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

/* The host numbers sites as they come, so the monitor cannot go on without one of the messages. */
static void announce(struct announcer *announcer, const struct site_list *added)
{
	vec_each(each, added) {
		AUTO_VEC struct bytes encoded = {0};
		struct site *site = *each;

		if (!site->probe->raise_only)
			plan_record(announcer, site);
		if (!site_encode(&encoded, object_path(site->file->object), &site->spec))
			announcer->channel->failure = -ENOMEM;
		else
			channel_send(announcer->channel,
				     (struct message){.type = MESSAGE_SITE,
						      .site = {site->id, site->probe->id, 0}},
				     encoded.items, encoded.count, -1);
	}
	send_changes(announcer);
}

int announcer_resolve(struct announcer *announcer, struct file *file, struct error *err)
{
	AUTO_VEC struct site_list added = {0};
	int failure = 0;

	for (int result;
	     (result = registry_resolve_next(announcer->registry, file, &added, err));) {
		if (!return_keys_add_fields(&added, announcer->settings->nesting)) {
			result = fail_memory(err);
			vec_each(site, &added)
				registry_refuse(announcer->registry, *site, "out of memory");
		}
		announce(announcer, &added);
		if (result < 0)
			failure = result;
	}
	return failure;
}

int announcer_resolve_caller(struct announcer *announcer, const struct site *departure,
			     struct file *caller, uint64_t return_address, struct site_list *out,
			     struct error *err)
{
	AUTO_VEC struct site_list added = {0};
	int result = registry_resolve_caller(announcer->registry, departure, caller, return_address,
					     out, &added, err);

	announce(announcer, &added);
	return result;
}
