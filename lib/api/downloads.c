#include "api/downloads.h"

#include "dwarf/close.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"
#include "elf/functions.h"
#include "lang/probe.h"
#include "proc/mapped_file.h"
#include "proc/maps.h"
#include "resolve/file_path.h"

/* The probes on code, for which debug files may be worth fetching. */
struct code_probes {
	struct probe_spec **items;
	size_t count;
	size_t capacity;
	const struct session *session;
};

static void add_probe(struct code_probes *probes, const struct sdtrace_probe *probe)
{
	struct probe_spec *parsed;

	if (!probe->wants.symbols_only && probe_parse(probe->text, &parsed, NULL) == 0 &&
	    (probe_is_marker(parsed) || !vec_push(probes, parsed)))
		probe_free(parsed);
}

static void fetch_for_file(const struct code_probes *probes, struct object *object)
{
	object_set_debug_dirs(object, &probes->session->debug_dirs);
	object_set_cancel(object, &probes->session->cancel);
	vec_each(probe, probes) {
		if (probe_wants_debug_file(*probe, object)) {
			object_fetch_debug_file(object);
			return;
		}
	}
}

/* Whatever fails here, the probes are resolved with what there is, and say what they lacked. */
static void fetch_for_process(const struct code_probes *probes, pid_t pid)
{
	struct maps maps = {0};
	struct object *object;

	if (probes->count == 0)
		return;
	maps_read(&maps, pid, NULL);
	vec_each(mapping, &maps.mappings) {
		if (mapping->executable && mapping->inode &&
		    !cancel_is_requested(&probes->session->cancel) &&
		    mapping_open(pid, mapping, &object, NULL) == 0) {
			fetch_for_file(probes, object);
			object_close(object);
		}
	}
	maps_free(&maps);
}

void downloads_fetch(struct session *session, const struct children *commands, pid_t pid,
		     const struct sdtrace_probe *probe)
{
	struct code_probes probes = {.session = session};

	if (!debuginfod_is_wanted())
		return;
	object_cache_clear(&session->searched_files); /* they may lack what comes now */
	vec_each(known, &session->state.probes)
		if (!probe || *known == probe)
			add_probe(&probes, *known);
	if (pid) {
		fetch_for_process(&probes, pid);
	} else {
		vec_each(target, &session->targets)
			fetch_for_process(&probes, target->pid);
		vec_each(child, commands)
			fetch_for_process(&probes, child->pid);
	}
	vec_each(parsed, &probes)
		probe_free(*parsed);
	vec_free(&probes);
}
