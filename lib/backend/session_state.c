#include "backend/session_state.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/check.h"
#include "base/shortage.h"
#include "base/text.h"
#include "ir/payload.h"
#include "runtime/ring_writer.h"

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

/* ---- Sites and targets ---- */

bool session_set_plan(struct session_state *state, struct session_site *known,
		      const struct plan *plan)
{
	struct plan copy = plan_copy(plan);

	if (!plan_share(&copy, &state->plans)) {
		plan_free(&copy);
		return false;
	}
	copy.stack = plan->stack;
	plan_free(&known->plan);
	known->plan = copy;
	known->has_faults = plan_program(plan)->counts.may_fail;
	known->field_count = (uint16_t)plan_program(plan)->counts.fields;
	known->plain_size = payload_plain_size(plan);
	return true;
}

bool session_add_note(struct session_state *state, struct session_site *known, char *note)
{
	AUTO_FREE char *own = note;
	const char *old = known->public.note;
	AUTO_FREE char *joined = own && old ? format_new("%s; %s", old, own) : take_pointer(own);

	if (joined)
		known->public.note = intern(state, joined);
	return joined;
}

/* The reader indexes an event's fields by these counts, and does not check them for each hit. */
static bool check_plan(struct session_state *state, const struct site_spec *site)
{
	const struct program_counts *counts = &plan_program(&site->plan)->counts;

	return CHECK(&state->failure, counts->fields <= PLAN_MAX_VALUES) &&
	       CHECK(&state->failure, counts->captures <= PLAN_MAX_CAPTURES) &&
	       CHECK(&state->failure,
		     (size_t)counts->shown + site->flow.own_fields <= counts->fields);
}

static const char *copy_text(struct session_state *state, const char *text)
{
	return bump_copy(&state->site_memory, text, strlen(text) + 1);
}

/* Unless it is mangled, a function's name is often the end of its site's. */
static const char *keep_function(struct session_state *state, const char *function,
				 const char *name)
{
	size_t length = strlen(function), name_length = strlen(name);

	if (length <= name_length && strcmp(name + name_length - length, function) == 0)
		return name + name_length - length;

	uint64_t key = hash_bytes(0, function, length);
	const char *kept = map_get(&state->functions, key);

	if (kept && strcmp(kept, function) == 0)
		return kept;
	kept = copy_text(state, function);
	return kept && map_put(&state->functions, key, as_pointer((uintptr_t)kept)) ? kept : NULL;
}

static const char *if_same(const char *kept, const char *text)
{
	return kept && strcmp(kept, text) == 0 ? kept : NULL;
}

/* Points the site at lasting copies. Those of a function come in a row, and share theirs. */
static bool keep_texts(struct session_state *state, struct sdtrace_site *site)
{
	static const struct sdtrace_site none;
	const struct sdtrace_site *last = state->newest_site ? &state->newest_site->public : &none;

	site->file = if_same(last->file, site->file) ?: intern(state, site->file);
	site->note = site->note ? intern(state, site->note) : NULL;
	site->name = if_same(last->name, site->name) ?: copy_text(state, site->name);
	if (!site->name || !site->function)
		return site->name;
	site->function = if_same(last->function, site->function)
				 ?: keep_function(state, site->function, site->name);
	return site->function;
}

static bool keep_parts(struct session_state *state, struct flow *flow)
{
	return !flow->parts || (flow->parts = bump_copy(&state->site_memory, flow->parts,
							FLOW_MAX_PARTS * sizeof(*flow->parts)));
}

/* The caller has made room for the site in the list of its range of ids, and puts it there. */
static struct session_site *new_site(struct session_state *state, uint32_t probe_id,
				     const char *file, const struct site_spec *site)
{
	bool is_sound = !state->failure.code &&
			CHECK(&state->failure, probe_id < state->probes.count) &&
			check_plan(state, site);
	struct sdtrace_probe *probe = is_sound ? state->probes.items[probe_id] : NULL;
	struct session_site *known = probe ? bump_take(&state->site_memory, sizeof(*known)) : NULL;

	if (known)
		*known = (struct session_site){
			.public = {.name = site->name,
				   .file = file,
				   .function = site->function,
				   .link_address = site->link_address,
				   .file_offset = site->file_offset,
				   .field_count = plan_program(&site->plan)->counts.shown,
				   .kind = site->kind,
				   .auxiliary = flow_is_auxiliary(&site->flow),
				   .note = site->note},
			.probe = probe,
			.flow = site->flow,
			.scope = hash_mix(site->flow.scope, probe->id),
			.is_unlisted = flow_is_in_caller(&site->flow),
		};
	if (!known || !vec_reserve(&probe->sites, 1) || !keep_texts(state, &known->public) ||
	    !keep_parts(state, &known->flow) || !session_set_plan(state, known, &site->plan)) {
		session_out_of_memory(state);
		return NULL;
	}
	if (!known->is_unlisted)
		probe->sites.items[probe->sites.count++] = known;
	state->newest_site = known;
	return known;
}

void session_add_site(struct session_state *state, uint32_t probe_id, const char *file,
		      const struct site_spec *site)
{
	if (!vec_reserve(&state->sites, 1))
		session_out_of_memory(state);

	struct session_site *known = new_site(state, probe_id, file, site);

	if (known)
		state->sites.items[state->sites.count++] = known;
}

void session_add_kernel_site(struct session_state *state, uint32_t probe_id, const char *file,
			     const struct site_spec *site)
{
	const char *limit = "kernel uprobes cannot follow a tail call through the PLT or a "
			    "pointer, so a call that leaves by one has no result or duration; "
			    "the jump and ptrace backends can";

	if (!vec_reserve(&state->kernel_sites, 1))
		session_out_of_memory(state);

	struct session_site *known = new_site(state, probe_id, file, site);

	if (known && site->flow.role == ROLE_DEPARTURE &&
	    !session_add_note(state, known, strdup(limit)))
		session_out_of_memory(state);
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
	if (!CHECK(&state->failure,
		   backend > SDTRACE_BACKEND_AUTO && backend <= SDTRACE_BACKEND_JUMP))
		return;
	if (!target_list_set(&state->target_list, pid, backend,
			     reason ? intern(state, reason) : NULL))
		session_out_of_memory(state);
}

void session_add_handover(struct session_state *state, pid_t pid, enum attach_outcome outcome,
			  bool descendants, const char *reason)
{
	struct handover handover = {pid, outcome, descendants, intern(state, reason)};

	if (!vec_push(&state->handovers, handover))
		session_out_of_memory(state);
}

/* Whether the host decides if a record is an event. If so, a lost record may not be a lost hit. */
static bool is_judged_by_reader(const struct session_site *known, enum sdtrace_mechanism mechanism)
{
	const struct site_program *program = plan_program(&known->plan);
	ir_ref filter = program->counts.filter;

	return flow_is_paired(&known->flow) ||
	       (filter &&
		(mechanism == SDTRACE_SITE_UPROBE ||
		 program->code.nodes[filter].traits & (TRAIT_HOST_ONLY | TRAIT_USES_ENTRY)));
}

void session_set_site(struct session_state *state, uint32_t id, enum sdtrace_mechanism mechanism,
		      const char *reason)
{
	struct session_site *known = session_site(state, id);

	if (!CHECK_THAT(&state->failure, known, "site %u was never announced", id))
		return;
	if (known->is_unlisted && !vec_push(&known->probe->sites, known))
		session_out_of_memory(state);
	known->is_unlisted = false;
	if (mechanism == SDTRACE_SITE_REFUSED)
		state->incomplete |= !known->probe->raise_only;
	else
		state->lost_is_bound |= is_judged_by_reader(known, mechanism);
	known->public.mechanism = mechanism;
	known->public.reason = reason && *reason ? intern(state, reason) : NULL;
}

/* ---- Rings ---- */

/* An empty set, with room for it in the list. */
static struct ring_set *new_ring_set(struct session_state *state)
{
	struct ring_set *set = vec_reserve(&state->ring_sets, 1) ? calloc(1, sizeof(*set)) : NULL;

	if (!set)
		session_out_of_memory(state);
	return set;
}

void session_add_ring_set(struct session_state *state, const struct region_info *info, int fd)
{
	struct ring_set *set = new_ring_set(state);
	struct error err;
	char effect[64];

	if (!set)
		return;
	if (ring_set_map(set, info, fd, &err) == 0) {
		state->ring_sets.items[state->ring_sets.count++] = set;
		return;
	}
	free(set);
	state->incomplete = true;
	snprintf(effect, sizeof(effect), "the hits of process %d are missed", info->pid);
	session_warn_of(state, info->pid, &err, effect);
}

void session_end_ring_set(struct session_state *state, uint64_t id)
{
	vec_each(set, &state->ring_sets)
		if ((*set)->id == id)
			(*set)->ended = true;
}

static struct ring_set *own_ring_set(struct session_state *state)
{
	vec_each(set, &state->ring_sets)
		if ((*set)->reader.is_shared)
			return *set;

	struct ring_set *set = new_ring_set(state);

	if (!set)
		return NULL;
	if (!ring_set_make_own(set)) {
		ring_set_free(set);
		session_out_of_memory(state);
		return NULL;
	}
	state->ring_sets.items[state->ring_sets.count++] = set;
	return set;
}

bool session_write_records(struct session_state *state, const void *records, size_t size)
{
	struct ring_set *set = own_ring_set(state);

	return set && ring_append(&set->own_ring, records, size);
}

/* ---- Sideband events ---- */

void session_add_sideband(struct session_state *state, struct sideband_event sideband,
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
	session_add_sideband(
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
	session_add_sideband(state, sideband, text);
}

int session_check(const struct session_state *state, struct error *err)
{
	const struct error *cause = state->shortage.code ? &state->shortage : &state->failure;

	return cause->code ? fail(err, cause->code, "%s", cause->text) : 0;
}

/* An insertion sort is stable, and quick for two runs that are each in order. */
void session_sort_sideband(struct session_state *state)
{
	struct sideband_event *events = state->sideband_events.items;

	for (size_t i = 1; i < state->sideband_events.count; i++) {
		struct sideband_event moving = events[i];
		size_t at = i;

		for (; at > 0 && events[at - 1].ticks > moving.ticks; at--)
			events[at] = events[at - 1];
		events[at] = moving;
	}
}

void session_drop_process_events(struct session_state *state)
{
	vec_each(sideband, &state->sideband_events) {
		sideband->ticks = 0;
		if (sideband->type != SDTRACE_EVENT_WARNING)
			free(take_pointer(sideband->text));
	}
	vec_keep(sideband, &state->sideband_events, sideband->text);
}

void session_free(struct session_state *state)
{
	vec_each(known, &state->sites)
		plan_free(&(*known)->plan);
	vec_each(known, &state->kernel_sites)
		plan_free(&(*known)->plan);
	vec_free(&state->sites);
	vec_free(&state->kernel_sites);
	vec_free(&state->handovers);
	target_list_free(&state->target_list);
	vec_each(probe, &state->probes) {
		vec_free(&(*probe)->sites);
		free((*probe)->text);
		probe_free((*probe)->parsed);
		free(*probe);
	}
	vec_each(set, &state->ring_sets)
		ring_set_free(*set);
	vec_each(sideband, &state->sideband_events)
		free(sideband->text);
	vec_free(&state->probes);
	folders_free(&state->probe_folders);
	vec_free(&state->ring_sets);
	vec_free(&state->sideband_events);
	map_free_values(&state->strings);
	plan_set_free(&state->plans);
	map_free(&state->functions);
	bump_free(&state->site_memory);
	mapping_history_free(&state->mappings);
}
