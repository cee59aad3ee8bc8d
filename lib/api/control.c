/* Probes, and switching things on and off. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "api/downloads.h"
#include "api/tracer.h"
#include "backend/name_check.h"
#include "lang/outline.h"
#include "resolve/file_path.h"
#include "resolve/unknown_names.h"

#define ANY_PHASE (PHASE_NEW | PHASE_RUNNING | PHASE_STOPPED)

/* Whether the path leads to another file for some target, as it does in a container. */
static bool is_a_targets_own(const struct sdtrace *tracer, const char *path)
{
	struct stat ours = {0}, theirs;

	stat(path, &ours);
	vec_each(target, &tracer->session.targets) {
		AUTO_FREE char *there = NULL;

		if (path[0] == '/' && asprintf(&there, "/proc/%d/root%s", target->pid, path) > 0 &&
		    stat(there, &theirs) == 0 &&
		    (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino))
			return true;
	}
	return false;
}

static int check_text(struct sdtrace *tracer, struct sdtrace_probe *probe)
{
	struct probe_spec *parsed;
	int result = probe_parse(probe->text, &parsed, &tracer->error);

	if (result < 0)
		return result;

	const char *path = probe_path(parsed), *start = probe_path_start(parsed);

	probe->parsed = parsed;
	probe->lists_fields = probe_lists_fields(parsed);
	if (probe->raise_only && !probe_is_marker(parsed))
		result = fail(&tracer->error, EINVAL,
			      "only a marker has a semaphore to raise; write PROVIDER:NAME");
	if (result == 0 && path && !is_a_targets_own(tracer, path)) {
		result = probe_check_path(parsed, AT_FDCWD, &tracer->session.searched_files,
					  &tracer->error);
		probe_close_names(parsed);
	}
	if (result == 0 && start &&
	    (probe->directory_fd = folders_open(&tracer->session.state.probe_folders, start)) < 0)
		result = fail_system(&tracer->error, -probe->directory_fd,
				     "cannot open the folder where %s starts",
				     path ? path : probe->text);
	if (result == 0 && probe->raise_only &&
	    (probe->lists_fields || probe_has_filter(probe->parsed)))
		result = fail(&tracer->error, EINVAL,
			      "a marker that is only raised has no fields and no filter");
	return result;
}

static int add_and_arm(struct sdtrace *tracer, const char *text, bool raise_only,
		       struct sdtrace_probe **out)
{
	struct session *session = &tracer->session;

	if (!text)
		return fail(&tracer->error, EINVAL, "there is no probe text");

	struct sdtrace_probe probe = {.id = (uint32_t)session->state.probes.count,
				      .text = strdup(text),
				      .raise_only = raise_only,
				      .directory_fd = -1};
	struct sdtrace_probe *kept = malloc(sizeof(*kept));
	int result = probe.text && kept && vec_reserve(&session->state.probes, 1)
			     ? check_text(tracer, &probe)
			     : fail_memory(&tracer->error);

	if (cancel_is_requested(&session->cancel))
		result = cancel_check(&session->cancel, &tracer->error) ?: result;
	if (result < 0) {
		free(probe.text);
		probe_free(probe.parsed);
		free(kept);
		return result;
	}
	*kept = probe;
	kept->wants.stacks = session->settings.stacks;
	session->settings.mappings |= probe_names_symbols(kept->parsed);
	session->state.probes.items[session->state.probes.count++] = kept;
	if (tracer->phase == PHASE_RUNNING) {
		downloads_fetch(session, &tracer->children, 0, kept);
		result = name_check_probe(session, kept->parsed, &tracer->error);
		if (result < 0)
			kept->state = PROBE_REMOVED;
		else
			result = session->backend->add_probe(session, kept, &tracer->error);
	}
	/* After a timeout the probe stands: it is armed once the target can be stopped. */
	if (out && (result == 0 || result == -ETIMEDOUT))
		*out = kept;
	return result;
}

/* Until the start, the files that were searched are kept for the next probe. */
static int add(struct sdtrace *tracer, const char *text, bool raise_only,
	       struct sdtrace_probe **out)
{
	int result = add_and_arm(tracer, text, raise_only, out);

	if (tracer->phase == PHASE_RUNNING)
		object_cache_clear(&tracer->session.searched_files);
	return result;
}

int sdtrace_add(struct sdtrace *tracer, const char *text, struct sdtrace_probe **probe)
{
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING, __func__);

	if (probe)
		*probe = NULL;
	return result < 0 ? result : add(tracer, text, false, probe);
}

int sdtrace_raise(struct sdtrace *tracer, const char *text, struct sdtrace_probe **probe)
{
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING, __func__);

	if (probe)
		*probe = NULL;
	return result < 0 ? result : add(tracer, text, true, probe);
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
	return tracer->session.backend->update_mode(&tracer->session, &tracer->error);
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
