#include "sdt-trace/options/requests.h"

struct request request_new(const char *text)
{
	struct request request = {.text = or_exit(strdup(text))};

	exit_unless(sdtrace_outline_new(text, &request.outline) == 0);
	return request;
}

bool request_is_return_of(const struct request *request, const struct request *entry)
{
	return request->outline->kind == SDTRACE_KIND_RETURN && request_is_entry(entry) &&
	       !strcmp(request->outline->place, entry->outline->place);
}

bool request_has_same_hits(const struct request *request, const struct request *other)
{
	const struct sdtrace_outline *a = request->outline, *b = other->outline;

	if (!a->is_valid || !b->is_valid || strcmp(a->name, b->name) != 0)
		return false;
	/* A filter can name a field, which each probe may define in its own way. */
	return !(a->has_filter || b->has_filter) || !strcmp(a->rest, b->rest);
}

static void free_list(struct request_list *list)
{
	vec_each(request, list) {
		free(request->text);
		sdtrace_outline_free(request->outline);
		free(request->origin);
		free(request->shipped_file);
	}
	vec_free(list);
}

void requests_free(struct requests *requests)
{
	free_list(&requests->probes);
	free_list(&requests->raises);
	free_list(&requests->variants);
}
