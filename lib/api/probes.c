#include "api/probes.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "api/downloads.h"
#include "backend/name_check.h"
#include "resolve/file_path.h"
#include "resolve/unknown_names.h"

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

int probe_prepare(struct sdtrace *tracer, const char *text, bool raise_only,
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
	*out = session->state.probes.items[session->state.probes.count++] = kept;
	return 0;
}

int probe_arm(struct sdtrace *tracer, struct sdtrace_probe *probe)
{
	struct session *session = &tracer->session;

	session->settings.stacks |= probe->wants.stacks;
	session->settings.mappings |= probe->wants.stacks || probe_names_symbols(probe->parsed);
	tracer->merge.calls.nests |= probe->wants.nesting;
	if (tracer->phase != PHASE_RUNNING)
		return 0;
	if (tracer_declines(tracer, probe)) {
		probe->state = PROBE_REMOVED;
		return 0;
	}
	downloads_fetch(session, &tracer->children, 0, probe);

	int result = name_check_probe(session, probe->parsed, &tracer->error);

	if (result == 0)
		return session->backend->add_probe(session, probe, &tracer->error);
	probe->state = PROBE_REMOVED;
	return result;
}

/* Until the start, the files that were searched are kept for the next probe. */
int probes_settle(struct sdtrace *tracer, int result)
{
	if (tracer->phase == PHASE_RUNNING)
		object_cache_clear(&tracer->session.searched_files);
	return result;
}
