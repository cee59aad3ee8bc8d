#include "sdt-list/json.h"

#include <inttypes.h>

#include "common/json.h"

static void print_member(const char *key, const char *text)
{
	printf(",\"%s\":", key);
	json_print_string(stdout, text);
}

static void print_argument(const struct sdtrace_argument *argument)
{
	static const char *const types[] = {
		[SDTRACE_TYPE_SIGNED] = "signed",
		[SDTRACE_TYPE_UNSIGNED] = "unsigned",
		[SDTRACE_TYPE_FLOAT] = "float",
	};

	fputs("{\"text\":", stdout);
	json_print_string(stdout, argument->text);
	printf(",\"size\":%zu,\"type\":\"%s\",\"readable\":%s", argument->size,
	       types[argument->type], argument->error ? "false" : "true");
	if (argument->error)
		print_member("error", argument->error);
	putchar('}');
}

static void print_source(const struct sdtrace_location *where)
{
	if (where->source) {
		print_member("source", where->source);
		printf(",\"line\":%" PRIu32, where->line);
	}
}

static void print_site(struct listing *listing, size_t index, const struct sdtrace_marker *site)
{
	const struct sdtrace_location *where =
		sdtrace_file_locate(listing->file, index, listing->verbose);

	fputs("{\"file\":", stdout);
	json_print_string(stdout, site->file);
	print_member("provider", site->provider);
	print_member("name", site->name);
	print_member("function", where->function);
	print_source(where);
	printf(",\"address\":%" PRIu64 ",\"offset\":%" PRIu64 ",\"semaphore\":%" PRIu64
	       ",\"semaphore_offset\":%" PRIu64,
	       site->link_address, site->file_offset, site->semaphore, site->semaphore_offset);
	if (listing->pid && site->enabled >= 0)
		printf(",\"pid\":%d,\"enabled\":%" PRId32, listing->pid, site->enabled);
	else if (listing->pid)
		printf(",\"pid\":%d,\"enabled\":null", listing->pid);
	if (site->dead)
		print_member("dead", site->dead);

	fputs(",\"args\":[", stdout);
	for (size_t i = 0; i < site->argument_count; i++) {
		const struct sdtrace_argument *argument = get_argument(listing, index, i);

		if (!argument)
			break;
		if (i > 0)
			putchar(',');
		print_argument(argument);
	}
	fputs("]}\n", stdout);
}

void print_marker_json(struct listing *listing)
{
	const struct sdtrace_marker *site;

	for (size_t i = 0; (site = sdtrace_file_marker(listing->file, i)); i++)
		print_site(listing, i, site);
}

static void print_flag(const char *key, bool value)
{
	printf(",\"%s\":%s", key, value ? "true" : "false");
}

/* Leaves the object open. */
static void start_variable(const struct sdtrace_variable *variable, bool is_first)
{
	fputs(is_first ? "{\"name\":" : ",{\"name\":", stdout);
	json_print_string(stdout, variable->name);
	print_member("type", variable->type);
	printf(",\"size\":%zu", variable->size);
	print_flag("readable", !variable->error);
	if (variable->error)
		print_member("error", variable->error);
}

static void print_variables(struct listing *listing, size_t index, const char *key,
			    bool are_results)
{
	const struct sdtrace_variable *variable;
	size_t printed = 0;

	printf(",\"%s\":[", key);
	for (size_t i = 0; (variable = sdtrace_file_variable(listing->file, index, i));
	     i += 1 + variable->member_count) {
		if (variable->is_result != are_results)
			continue;
		start_variable(variable, printed++ == 0);
		fputs(",\"members\":[", stdout);
		for (size_t at = 1; at <= variable->member_count; at++) {
			start_variable(sdtrace_file_variable(listing->file, index, i + at),
				       at == 1);
			putchar('}');
		}
		putchar(']');
		if (variable->members_omitted)
			printf(",\"members_omitted\":%zu", variable->members_omitted);
		putchar('}');
	}
	putchar(']');
}

static void print_function(struct listing *listing, size_t index,
			   const struct sdtrace_function *function)
{
	fputs("{\"file\":", stdout);
	json_print_string(stdout, function->file);
	print_member("name", function->name);
	print_member("symbol", function->symbol);
	print_member("version", function->version);
	if (function->version)
		print_flag("default_version", function->is_default_version);
	printf(",\"address\":%" PRIu64 ",\"offset\":%" PRIu64 ",\"size\":%" PRIu64,
	       function->link_address, function->file_offset, function->size);
	print_flag("exported", function->exported);
	print_flag("ifunc", function->is_ifunc);
	if (function->is_inlined)
		print_flag("inlined", true);
	print_member("signature", sdtrace_file_signature(listing->file, index));
	if (listing->verbose) {
		print_source(sdtrace_file_locate(listing->file, index, true));
		print_variables(listing, index, "parameters", false);
		print_variables(listing, index, "results", true);
	}
	if (listing->pid)
		printf(",\"pid\":%d", listing->pid);
	fputs("}\n", stdout);
}

void print_function_json(struct listing *listing)
{
	const struct sdtrace_function *function;

	for (size_t i = 0; (function = sdtrace_file_function(listing->file, i)); i++)
		print_function(listing, i, function);
}
