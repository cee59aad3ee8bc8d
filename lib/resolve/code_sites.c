#include "resolve/code_sites.h"

#include "base/shared.h"
#include "elf/symbols.h"

void code_search_free(struct code_search *search)
{
	shared_drop(search->last_name);
	shared_drop(search->last_function);
	plan_set_free(&search->plans);
	vec_free(&search->subjects);
}

int plan_shared(struct code_search *search, plan_maker *make, uint64_t link_address,
		struct plan *out)
{
	int result = make(search->probe, search->object, link_address, out, search->err);

	return result == 0 && !plan_share(out, &search->plans) ? fail_memory(search->err) : result;
}

/* Returns the two texts joined, as `*last` has them already or else is made to. */
static const char *join_as_last(const char **last, const char *prefix, const char *rest)
{
	if (!*last || strcmp(*last + strlen(prefix), rest) != 0) {
		shared_drop(*last);
		*last = shared_join(prefix, rest);
	}
	return shared_hold(*last);
}

struct site_spec *site_add(struct code_search *search, const char *name, uint64_t link_address)
{
	const struct segment *segment = object_segment_at(search->object, link_address);
	struct site_spec site = {.name = name, .link_address = link_address};
	struct symbol function;
	bool has_function = object_function_at(search->object, link_address, &function);
	bool is_code = segment && segment->executable &&
		       object_file_offset(search->object, link_address, &site.file_offset);

	if (search->probe->kind == PROBE_ENTRY)
		site.kind = SDTRACE_KIND_ENTRY;
	else
		site.kind = search->probe->kind == PROBE_RETURN ? SDTRACE_KIND_RETURN
								: SDTRACE_KIND_INSTRUCTION;
	site.function =
		has_function ? join_as_last(&search->last_function, "", function.name) : NULL;
	site.refusal = is_code ? NULL : strdup("that address is not in the file's code");
	if (name && (site.function || !has_function) && (site.refusal || is_code) &&
	    !object_is_cancelled(search->object) && sites_push(search->out, site))
		return &search->out->items[search->out->count - 1];
	site_free(&site);
	return NULL;
}

int site_add_refusal(struct code_search *search, const char *name, uint64_t link_address,
		     char *refusal)
{
	struct site_spec *site = site_add(search, name, link_address);

	if (site && refusal && !site->refusal)
		site->refusal = take_pointer(refusal);
	free(refusal);
	return site && site->refusal ? 0 : fail_memory(search->err);
}

const char *site_name_for(struct code_search *search, const char *function)
{
	return join_as_last(
		&search->last_name,
		search->probe->kind == PROBE_RETURN ? "uretprobe:" : "uprobe:", function);
}

bool site_add_frame(struct site_spec *site, const struct binary_function *function,
		    struct fetch frame)
{
	site->flow.function = function->start;
	site->flow.moving_stack = function->is_go;
	return site_add_own_field(site, frame) &&
	       (!function->is_go || (site_add_own_field(site, flow_goroutine()) &&
				     site_add_own_field(site, flow_goroutine_stack_top())));
}

bool site_add_exit(struct site_spec *site, const struct binary_function *function,
		   const struct function_exit *exit)
{
	site->flow.guard = exit->guard;
	site->flow.test = exit->test;
	if (exit->guard == GUARD_OUTSIDE) {
		site->flow.parts = malloc(sizeof(function->parts));
		if (!site->flow.parts)
			return false;
		memcpy(site->flow.parts, function->parts, sizeof(function->parts));
	}
	return site_add_frame(site, function, *exit->frame) &&
	       (exit->guard == GUARD_NONE || site_add_own_field(site, *exit->guard_value)) &&
	       (exit->guard != GUARD_OUTSIDE || site_add_own_field(site, flow_pc()));
}
