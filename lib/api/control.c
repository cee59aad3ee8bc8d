/* Probes, and switching things on and off. */
#include "api/probes.h"
#include "lang/outline.h"
#include "resolve/unknown_names.h"

#define ANY_PHASE (PHASE_NEW | PHASE_RUNNING | PHASE_STOPPED)

static int add(struct sdtrace *tracer, const char *text, bool raise_only,
	       struct sdtrace_probe **out, const char *call)
{
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING, call);
	struct sdtrace_probe *probe = NULL;

	if (out)
		*out = NULL;
	if (result < 0)
		return result;
	result = probe_prepare(tracer, text, raise_only, &probe);
	if (result == 0) {
		probe->wants.stacks = tracer->flags & SDTRACE_STACKS;
		result = probe_arm(tracer, probe);
	}
	if (out && probe_stands(result))
		*out = probe;
	return probes_settle(tracer, result);
}

int sdtrace_add(struct sdtrace *tracer, const char *text, struct sdtrace_probe **probe)
{
	return add(tracer, text, false, probe, __func__);
}

int sdtrace_raise(struct sdtrace *tracer, const char *text, struct sdtrace_probe **probe)
{
	return add(tracer, text, true, probe, __func__);
}

static int check_probe(struct sdtrace *tracer, const struct sdtrace_probe *probe,
		       unsigned int phases, const char *call)
{
	int result = tracer_check(tracer, phases, call);

	if (result < 0)
		return result;

	const struct session_state *state = &tracer->session.state;

	if (!probe || probe->id >= state->probes.count || state->probes.items[probe->id] != probe)
		return fail(&tracer->error, EINVAL, "%s: the probe is not this tracer's", call);
	if (probe->state == PROBE_REMOVED)
		return fail(&tracer->error, EINVAL, "%s: the probe has been removed", call);
	return 0;
}

static int set_state(struct sdtrace *tracer, struct sdtrace_probe *probe, enum probe_state state,
		     const char *call)
{
	unsigned int phases = state == PROBE_ENABLED ? PHASE_NEW | PHASE_RUNNING : ANY_PHASE;
	int result = check_probe(tracer, probe, phases, call);

	if (result < 0 || probe->state == state)
		return result;
	probe->state = state;
	if (tracer->phase != PHASE_RUNNING)
		return 0;
	result = tracer->session.backend->update_probe(&tracer->session, probe, &tracer->error);
	tables_add_gap(&tracer->tables, probe);
	if (result == 0 && state == PROBE_DISABLED &&
	    !calls_add_gap(&tracer->merge.calls, probe, monotonic_ns()))
		return fail_memory(&tracer->error);
	return result;
}

int sdtrace_disable(struct sdtrace *tracer, struct sdtrace_probe *probe)
{
	return set_state(tracer, probe, PROBE_DISABLED, __func__);
}

int sdtrace_enable(struct sdtrace *tracer, struct sdtrace_probe *probe)
{
	return set_state(tracer, probe, PROBE_ENABLED, __func__);
}

int sdtrace_remove(struct sdtrace *tracer, struct sdtrace_probe *probe)
{
	return set_state(tracer, probe, PROBE_REMOVED, __func__);
}

/* The sites may be in files that were mapped too late for the check before arming. */
static int check_names(struct sdtrace *tracer, const struct sdtrace_probe *probe)
{
	struct name_tally tally = {0};

	if (!probe_has_open_names(probe->parsed))
		return 0;
	vec_each(site, &probe->sites)
		name_tally_add(&tally, probe->parsed,
			       (struct name_witness){(*site)->public.name, &(*site)->plan});
	return name_tally_check(&tally, probe->parsed, &tracer->error);
}

int sdtrace_probe_check(struct sdtrace *tracer, const struct sdtrace_probe *probe)
{
	int result = check_probe(tracer, probe, PHASE_RUNNING | PHASE_STOPPED, __func__);

	if (result < 0 || (result = check_names(tracer, probe)) < 0)
		return result;
	vec_each(site, &probe->sites)
		if ((*site)->public.mechanism != SDTRACE_SITE_REFUSED)
			return 0;
	if (!tracer->session.backend)
		return fail(&tracer->error, EINVAL, "%s: the tracer was never started", __func__);
	return tracer->session.backend->check_probe(&tracer->session, probe, &tracer->error);
}

static int set_mode(struct sdtrace *tracer, bool *setting, bool value)
{
	if (*setting == value)
		return 0;
	*setting = value;
	if (tracer->phase != PHASE_RUNNING)
		return 0;

	int result = tracer->session.backend->update_mode(&tracer->session, &tracer->error);

	if (setting == &tracer->session.paused)
		tables_add_gap(&tracer->tables, NULL);
	return result;
}

int sdtrace_pause(struct sdtrace *tracer)
{
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING, __func__);

	if (result == 0)
		result = set_mode(tracer, &tracer->session.paused, true);
	if (result == 0 && !calls_add_gap(&tracer->merge.calls, NULL, monotonic_ns()))
		return fail_memory(&tracer->error);
	return result;
}

int sdtrace_resume(struct sdtrace *tracer)
{
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING, __func__);

	return result < 0 ? result : set_mode(tracer, &tracer->session.paused, false);
}

int sdtrace_set_jumps(struct sdtrace *tracer, bool allowed)
{
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING, __func__);

	return result < 0 ? result : set_mode(tracer, &tracer->session.jumps, allowed);
}

const char *sdtrace_probe_text(const struct sdtrace_probe *probe)
{
	return probe ? probe->text : NULL;
}

void sdtrace_probe_set_user(struct sdtrace_probe *probe, void *user)
{
	if (probe)
		probe->user = user;
}

bool sdtrace_probe_lists_fields(const struct sdtrace_probe *probe)
{
	return probe && probe->lists_fields;
}

const struct sdtrace_site *sdtrace_probe_site(const struct sdtrace_probe *probe, size_t index)
{
	return probe && index < probe->sites.count ? &probe->sites.items[index]->public : NULL;
}

int sdtrace_outline_new(const char *text, struct sdtrace_outline **outline)
{
	if (outline)
		*outline = text ? outline_of_text(text) : NULL;
	if (!outline || !text)
		return -EINVAL;
	return *outline ? 0 : -ENOMEM;
}

void sdtrace_outline_free(struct sdtrace_outline *outline)
{
	free(outline);
}
