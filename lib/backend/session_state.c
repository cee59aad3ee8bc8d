#include "backend/session_state.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/shortage.h"
#include "ir/payload.h"

void session_out_of_memory(struct session_state *state)
{
	if (!state->failure.code)
		error_set(&state->failure, ENOMEM, "out of memory");
	state->incomplete = true;
}

static const char *intern(struct session_state *state, const char *text)
{
	const char *copy = map_intern(&state->strings, text);

	if (copy)
		return copy;
	session_out_of_memory(state);
	return "";
}

void session_site_settle(struct session_site *known)
{
	const struct plan *plan = &known->site.plan;

	known->has_faults = payload_has_faults(plan);
	known->plain_size =
		payload_is_plain(plan) ? (uint32_t)payload_max_size(plan, 0) : NOT_PLAIN;
}

/* The caller has made room for it in the list of its range, and puts it there. */
static struct session_site *new_site(struct session_state *state, uint32_t probe_id,
				     const char *file, struct site_spec *site)
{
	struct sdtrace_probe *probe =
		probe_id < state->probes.count ? state->probes.items[probe_id] : NULL;
	struct session_site *known = probe && !state->failure.code ? malloc(sizeof(*known)) : NULL;

	if (!known || !vec_reserve(&probe->sites, 1)) {
		free(known);
		site_free(site);
		session_out_of_memory(state);
		return NULL;
	}
	*known = (struct session_site){
		.public = {.name = site->name,
			   .file = intern(state, file),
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
	session_site_settle(known);
	if (!known->is_unlisted)
		probe->sites.items[probe->sites.count++] = known;
	return known;
}

void session_add_site(struct session_state *state, uint32_t probe_id, const char *file,
		      struct site_spec *site)
{
	if (!vec_reserve(&state->sites, 1))
		session_out_of_memory(state);

	struct session_site *known = new_site(state, probe_id, file, site);

	if (known)
		state->sites.items[state->sites.count++] = known;
}

void session_add_kernel_site(struct session_state *state, uint32_t probe_id, const char *file,
			     struct site_spec *site)
{
	const char *note = "kernel uprobes cannot follow a tail call through the PLT or a "
			   "pointer, so a call that leaves by one has no result or duration; "
			   "the jump and ptrace backends can";

	if (!vec_reserve(&state->kernel_sites, 1) ||
	    (site->flow.role == ROLE_DEPARTURE && !site_add_note(site, strdup(note))))
		session_out_of_memory(state);

	struct session_site *known = new_site(state, probe_id, file, site);

	if (known)
		state->kernel_sites.items[state->kernel_sites.count++] = known;
}

void session_unlist_pending(struct session_state *state, size_t first)
{
	for (size_t i = first; i < state->sites.count; i++) {
		struct session_site *known = state->sites.items[i];

		known->is_unlisted = known->public.mechanism == SDTRACE_SITE_PENDING;
	}
	vec_each(probe, &state->probes)
		vec_keep(known, &(*probe)->sites, !(*known)->is_unlisted);
}

void session_set_target(struct session_state *state, pid_t pid, enum sdtrace_backend backend,
			const char *reason)
{
	if (!roster_set(&state->roster, pid, backend, reason ? intern(state, reason) : NULL))
		session_out_of_memory(state);
}

void session_add_handover(struct session_state *state, pid_t pid, enum fate fate, bool descendants,
			  const char *reason)
{
	struct handover handover = {pid, fate, descendants, intern(state, reason)};

	if (!vec_push(&state->handovers, handover))
		session_out_of_memory(state);
}

/* Then a record that is lost might not have been an event. */
static bool is_judged_by_reader(const struct session_site *known, enum sdtrace_mechanism mechanism)
{
	const struct filter *filter = known->probe->filter;

	return flow_is_paired(&known->site.flow) ||
	       (filter && (mechanism == SDTRACE_SITE_UPROBE ||
			   !filter_is_all_integers(filter, &known->site.plan)));
}

void session_set_site(struct session_state *state, uint32_t id, enum sdtrace_mechanism mechanism,
		      const char *reason)
{
	struct session_site *known = session_site(state, id);

	if (!known)
		return;
	if (known->is_unlisted && !vec_push(&known->probe->sites, known))
		session_out_of_memory(state);
	known->is_unlisted = false;
	state->incomplete |= mechanism == SDTRACE_SITE_REFUSED
				     ? !known->probe->raise_only
				     : is_judged_by_reader(known, mechanism);
	known->public.mechanism = mechanism;
	known->public.reason = reason && *reason ? intern(state, reason) : NULL;
}

void session_add_notice(struct session_state *state, struct sideband_event sideband,
			const char *text)
{
	if (sideband.type == SDTRACE_EVENT_FORK)
		mapping_history_fork(&state->mappings, sideband.pid, sideband.value,
				     sideband.ticks);
	else if (sideband.type != SDTRACE_EVENT_WARNING)
		mapping_history_clear(&state->mappings, sideband.pid, sideband.ticks);
	if (sideband.type == SDTRACE_EVENT_WARNING && sideband.value && !state->shortage.code) {
		error_set(&state->shortage, sideband.value, "%s", text);
		state->incomplete = true;
	}
	sideband.text = strdup(text);
	if (!sideband.text || !vec_push(&state->sideband_events, sideband)) {
		free(sideband.text);
		session_out_of_memory(state);
	}
}

void session_warn(struct session_state *state, pid_t pid, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	session_add_notice(
		state, (struct sideband_event){.type = SDTRACE_EVENT_WARNING, .pid = pid}, text);
}

void session_warn_of(struct session_state *state, pid_t pid, const struct error *cause,
		     const char *effect)
{
	struct sideband_event sideband = {.type = SDTRACE_EVENT_WARNING,
					  .pid = pid,
					  .value = is_shortage(cause->code) ? cause->code : 0};
	char text[2048];

	snprintf(text, sizeof(text), "%s; %s", cause->text, effect);
	session_add_notice(state, sideband, text);
}

int session_check(const struct session_state *state, struct error *err)
{
	const struct error *cause = state->shortage.code ? &state->shortage : &state->failure;

	return cause->code ? fail(err, cause->code, "%s", cause->text) : 0;
}

/* By insertion, which is stable, and quick for two runs that are each in order. */
void session_sort_notices(struct session_state *state)
{
	struct sideband_event *sideband_events = state->sideband_events.items;

	for (size_t i = 1; i < state->sideband_events.count; i++) {
		struct sideband_event moving = sideband_events[i];
		size_t at = i;

		for (; at > 0 && sideband_events[at - 1].ticks > moving.ticks; at--)
			sideband_events[at] = sideband_events[at - 1];
		sideband_events[at] = moving;
	}
}

void session_drop_monitors_notices(struct session_state *state)
{
	vec_each(sideband, &state->sideband_events) {
		sideband->ticks = 0;
		if (sideband->type != SDTRACE_EVENT_WARNING)
			free(take_pointer(sideband->text));
	}
	vec_keep(sideband, &state->sideband_events, sideband->text);
}

static void session_site_free(struct session_site *known)
{
	site_free(&known->site);
	free(known);
}

void session_free(struct session_state *state)
{
	vec_each(known, &state->sites)
		session_site_free(*known);
	vec_each(known, &state->kernel_sites)
		session_site_free(*known);
	vec_free(&state->sites);
	vec_free(&state->kernel_sites);
	vec_free(&state->handovers);
	roster_free(&state->roster);
	vec_each(probe, &state->probes) {
		vec_free(&(*probe)->sites);
		close_fd(&(*probe)->directory_fd);
		free((*probe)->text);
		probe_free((*probe)->parsed);
		free(*probe);
	}
	vec_each(feed, &state->feeds)
		feed_free(*feed);
	vec_each(sideband, &state->sideband_events)
		free(sideband->text);
	vec_free(&state->probes);
	vec_free(&state->feeds);
	vec_free(&state->sideband_events);
	map_free_values(&state->strings);
	mapping_history_free(&state->mappings);
}
