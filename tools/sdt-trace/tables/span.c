#include "sdt-trace/tables/span.h"

const char *function_of(const struct sdtrace_site *site)
{
	return strchr(site->name, ':') + 1;
}

size_t marker_stem(const char *name)
{
	size_t length = strlen(name);

	while (length && !strchr(":_-", name[length - 1]))
		length--;
	while (length && strchr(":_-", name[length - 1]))
		length--;
	return length;
}

const char *marker_suffix(const char *name)
{
	name += marker_stem(name);
	return name + strspn(name, ":_-");
}
