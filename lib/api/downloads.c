#include "api/downloads.h"

#include "dwarf/close.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"
#include "elf/functions.h"
#include "lang/probe.h"
#include "proc/mapped_file.h"
#include "proc/maps.h"

struct wishes {
	struct probe_spec **items;
	size_t count;
	size_t capacity;
	const struct debug_dirs *debug_dirs;
};

static void add_wish(struct wishes *wishes, const struct sdtrace_probe *probe)
{
	struct probe_spec *parsed;

	if (probe_parse(probe->text, &parsed, NULL) == 0 &&
	    (probe_is_marker(parsed) || !vec_push(wishes, parsed)))
		probe_free(parsed);
}

static void fetch_for_file(const struct wishes *wishes, struct object *object)
{
	object_set_debug_dirs(object, wishes->debug_dirs);
	vec_each(probe, wishes) {
		if (probe_wants_debug_file(*probe, object)) {
			object_fetch_debug_file(object);
			return;
		}
	}
}

/* Whatever fails here, the probes are resolved with what there is, and say what they lacked. */
static void fetch_for_process(const struct wishes *wishes, pid_t pid)
{
	struct maps maps = {0};
	struct object *object;

	if (wishes->count == 0)
		return;
	maps_read(&maps, pid, NULL);
	vec_each(mapping, &maps.mappings) {
		if (mapping->executable && mapping->inode &&
		    mapping_open(pid, mapping, &object, NULL) == 0) {
			fetch_for_file(wishes, object);
			object_close(object);
		}
	}
	maps_free(&maps);
}

void downloads_fetch(const struct sdtrace *tracer, pid_t pid, const struct sdtrace_probe *probe)
{
	struct wishes wishes = {.debug_dirs = &tracer->session.debug_dirs};

	if (!debuginfod_is_wanted())
		return;
	vec_each(known, &tracer->session.state.probes)
		if (!probe || *known == probe)
			add_wish(&wishes, *known);
	if (pid) {
		fetch_for_process(&wishes, pid);
	} else {
		vec_each(target, &tracer->session.targets)
			fetch_for_process(&wishes, target->pid);
		vec_each(child, &tracer->children)
			fetch_for_process(&wishes, child->pid);
	}
	vec_each(wish, &wishes)
		probe_free(*wish);
	vec_free(&wishes);
}
