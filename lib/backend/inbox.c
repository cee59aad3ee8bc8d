#include "backend/inbox.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/shortage.h"
#include "plan/payload.h"

void inbox_out_of_memory(struct inbox *inbox)
{
	if (!inbox->failure.code)
		error_set(&inbox->failure, ENOMEM, "out of memory");
	inbox->incomplete = true;
}

static const char *intern(struct inbox *inbox, const char *text)
{
	const char *copy = map_intern(&inbox->strings, text);

	if (copy)
		return copy;
	inbox_out_of_memory(inbox);
	return "";
}

void known_site_settle(struct known_site *known)
{
	const struct plan *plan = &known->site.plan;

	known->has_faults = payload_has_faults(plan);
	known->plain_size =
		payload_is_plain(plan) ? (uint32_t)payload_max_size(plan, 0) : NOT_PLAIN;
}

/* The caller has made room for it in the list of its range, and puts it there. */
static struct known_site *new_site(struct inbox *inbox, uint32_t probe_id, const char *file,
				   struct site *site)
{
	struct sdtrace_probe *probe =
		probe_id < inbox->probes.count ? inbox->probes.items[probe_id] : NULL;
	struct known_site *known = probe && !inbox->failure.code ? malloc(sizeof(*known)) : NULL;

	if (!known || !vec_reserve(&probe->sites, 1)) {
		free(known);
		site_free(site);
		inbox_out_of_memory(inbox);
		return NULL;
	}
	*known = (struct known_site){
		.public = {.name = site->name,
			   .file = intern(inbox, file),
			   .function = site->function,
			   .link_address = site->link_address,
			   .file_offset = site->file_offset,
			   .field_count = site->plan.field_count - site->plan.filter_count -
					  site->flow.own_fields,
			   .kind = site->kind,
			   .auxiliary = flow_is_auxiliary(&site->flow),
			   .note = site->note},
		.probe = probe,
		.site = *site,
	};
	known->scope = hash_mix(site->flow.scope, probe->id);
	known->is_unlisted = flow_is_in_caller(&site->flow);
	known_site_settle(known);
	if (!known->is_unlisted)
		probe->sites.items[probe->sites.count++] = known;
	return known;
}

void inbox_add_site(struct inbox *inbox, uint32_t probe_id, const char *file, struct site *site)
{
	if (!vec_reserve(&inbox->sites, 1))
		inbox_out_of_memory(inbox);

	struct known_site *known = new_site(inbox, probe_id, file, site);

	if (known)
		inbox->sites.items[inbox->sites.count++] = known;
}

void inbox_add_kernel_site(struct inbox *inbox, uint32_t probe_id, const char *file,
			   struct site *site)
{
	const char *note = "kernel uprobes cannot follow a tail call through the PLT or a "
			   "pointer, so a call that leaves by one has no result or duration; "
			   "the jump and ptrace backends can";

	if (!vec_reserve(&inbox->kernel_sites, 1) ||
	    (site->flow.role == ROLE_DEPARTURE && !site_add_note(site, strdup(note))))
		inbox_out_of_memory(inbox);

	struct known_site *known = new_site(inbox, probe_id, file, site);

	if (known)
		inbox->kernel_sites.items[inbox->kernel_sites.count++] = known;
}

void inbox_unlist_pending(struct inbox *inbox, size_t first)
{
	for (size_t i = first; i < inbox->sites.count; i++) {
		struct known_site *known = inbox->sites.items[i];

		known->is_unlisted = known->public.mechanism == SDTRACE_SITE_PENDING;
	}
	vec_each(probe, &inbox->probes)
		vec_keep(known, &(*probe)->sites, !(*known)->is_unlisted);
}

void inbox_set_target(struct inbox *inbox, pid_t pid, enum sdtrace_backend backend,
		      const char *reason)
{
	if (!roster_set(&inbox->roster, pid, backend, reason ? intern(inbox, reason) : NULL))
		inbox_out_of_memory(inbox);
}

void inbox_add_handover(struct inbox *inbox, pid_t pid, enum fate fate, bool descendants,
			const char *reason)
{
	struct handover handover = {pid, fate, descendants, intern(inbox, reason)};

	if (!vec_push(&inbox->handovers, handover))
		inbox_out_of_memory(inbox);
}

/* Then a record that is lost might not have been an event. */
static bool is_judged_by_reader(const struct known_site *known, enum sdtrace_mechanism mechanism)
{
	const struct filter *filter = known->probe->filter;

	return flow_is_paired(&known->site.flow) ||
	       (filter && (mechanism == SDTRACE_SITE_UPROBE ||
			   !filter_is_all_integers(filter, &known->site.plan)));
}

void inbox_set_site(struct inbox *inbox, uint32_t id, enum sdtrace_mechanism mechanism,
		    const char *reason)
{
	struct known_site *known = inbox_site(inbox, id);

	if (!known)
		return;
	if (known->is_unlisted && !vec_push(&known->probe->sites, known))
		inbox_out_of_memory(inbox);
	known->is_unlisted = false;
	inbox->incomplete |= mechanism == SDTRACE_SITE_REFUSED
				     ? !known->probe->raise_only
				     : is_judged_by_reader(known, mechanism);
	known->public.mechanism = mechanism;
	known->public.reason = reason && *reason ? intern(inbox, reason) : NULL;
}

void inbox_add_notice(struct inbox *inbox, struct notice notice, const char *text)
{
	if (notice.type == SDTRACE_EVENT_FORK)
		atlas_fork(&inbox->atlas, notice.pid, notice.value, notice.ticks);
	else if (notice.type != SDTRACE_EVENT_WARNING)
		atlas_clear(&inbox->atlas, notice.pid, notice.ticks);
	if (notice.type == SDTRACE_EVENT_WARNING && notice.value && !inbox->shortage.code) {
		error_set(&inbox->shortage, notice.value, "%s", text);
		inbox->incomplete = true;
	}
	notice.text = strdup(text);
	if (!notice.text || !vec_push(&inbox->notices, notice)) {
		free(notice.text);
		inbox_out_of_memory(inbox);
	}
}

void inbox_warn(struct inbox *inbox, pid_t pid, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	inbox_add_notice(inbox, (struct notice){.type = SDTRACE_EVENT_WARNING, .pid = pid}, text);
}

void inbox_warn_of(struct inbox *inbox, pid_t pid, const struct error *cause, const char *effect)
{
	struct notice notice = {.type = SDTRACE_EVENT_WARNING,
				.pid = pid,
				.value = is_shortage(cause->code) ? cause->code : 0};
	char text[2048];

	snprintf(text, sizeof(text), "%s; %s", cause->text, effect);
	inbox_add_notice(inbox, notice, text);
}

int inbox_check(const struct inbox *inbox, struct error *err)
{
	const struct error *cause = inbox->shortage.code ? &inbox->shortage : &inbox->failure;

	return cause->code ? fail(err, cause->code, "%s", cause->text) : 0;
}

/* By insertion, which is stable, and quick for two runs that are each in order. */
void inbox_sort_notices(struct inbox *inbox)
{
	struct notice *notices = inbox->notices.items;

	for (size_t i = 1; i < inbox->notices.count; i++) {
		struct notice moving = notices[i];
		size_t at = i;

		for (; at > 0 && notices[at - 1].ticks > moving.ticks; at--)
			notices[at] = notices[at - 1];
		notices[at] = moving;
	}
}

void inbox_drop_monitors_notices(struct inbox *inbox)
{
	vec_each(notice, &inbox->notices) {
		notice->ticks = 0;
		if (notice->type != SDTRACE_EVENT_WARNING)
			free(take_pointer(notice->text));
	}
	vec_keep(notice, &inbox->notices, notice->text);
}

static void known_site_free(struct known_site *known)
{
	site_free(&known->site);
	free(known);
}

void inbox_free(struct inbox *inbox)
{
	vec_each(known, &inbox->sites)
		known_site_free(*known);
	vec_each(known, &inbox->kernel_sites)
		known_site_free(*known);
	vec_free(&inbox->sites);
	vec_free(&inbox->kernel_sites);
	vec_free(&inbox->handovers);
	roster_free(&inbox->roster);
	vec_each(probe, &inbox->probes) {
		vec_free(&(*probe)->sites);
		close_fd(&(*probe)->directory_fd);
		free((*probe)->text);
		probe_free((*probe)->parsed);
		free(*probe);
	}
	vec_each(feed, &inbox->feeds)
		feed_free(*feed);
	vec_each(notice, &inbox->notices)
		free(notice->text);
	vec_free(&inbox->probes);
	vec_free(&inbox->feeds);
	vec_free(&inbox->notices);
	map_free_values(&inbox->strings);
	atlas_free(&inbox->atlas);
}
