#include "sdt-list/functions.h"

#include <inttypes.h>
#include <string.h>

#define ADDRESS_HEADING "ADDRESS"
#define WIDEST_COLUMN 40 /* after a longer name, the signature just follows */

/* The functions of one file, as positions in the listing. */
struct run {
	size_t first;
	size_t end;
};

static size_t text_width(const char *text)
{
	return terminal_width(text, strlen(text));
}

static const char *version_sign(const struct sdtrace_function *function)
{
	return function->is_default_version ? "@@" : "@";
}

static size_t name_width(const struct sdtrace_function *function)
{
	size_t width = text_width(function->name);

	return function->version
		       ? width + strlen(version_sign(function)) + text_width(function->version)
		       : width;
}

static void print_name(const struct sdtrace_function *function)
{
	terminal_print(stdout, function->name);
	if (function->version) {
		fputs(version_sign(function), stdout);
		terminal_print(stdout, function->version);
	}
}

static const char *kind_of(const struct sdtrace_function *function)
{
	if (function->is_ifunc)
		return "ifunc";
	if (function->is_inlined)
		return "inlined";
	return function->exported ? "exported" : "internal";
}

/* A constructor has several symbols, which would give the same row. */
static bool repeats_row(const struct listing *listing, struct run run, size_t index)
{
	if (listing->verbose || index == run.first)
		return false;

	const struct sdtrace_function *a = sdtrace_file_function(listing->file, index - 1);
	const struct sdtrace_function *b = sdtrace_file_function(listing->file, index);

	return a->link_address == b->link_address && strcmp(a->name, b->name) == 0 &&
	       strcmp(a->version ? a->version : "", b->version ? b->version : "") == 0;
}

static void print_rows(struct listing *listing, struct run run)
{
	int address_width = (int)strlen(ADDRESS_HEADING);
	size_t widest = 0;

	for (size_t i = run.first; i < run.end; i++) {
		const struct sdtrace_function *function = sdtrace_file_function(listing->file, i);
		int digits = snprintf(NULL, 0, "%#" PRIx64, function->link_address);
		size_t width = name_width(function);

		if (digits > address_width)
			address_width = digits;
		if (width > widest && width <= WIDEST_COLUMN)
			widest = width;
	}
	printf("%*s    SIZE  KIND      FUNCTION\n", address_width, ADDRESS_HEADING);
	for (size_t i = run.first; i < run.end; i++) {
		if (repeats_row(listing, run, i))
			continue;

		const struct sdtrace_function *function = sdtrace_file_function(listing->file, i);
		const char *signature = sdtrace_file_signature(listing->file, i);
		size_t width = name_width(function);

		if (function->is_inlined)
			printf("%*s  %6s", address_width, "-", "-");
		else
			printf("%#*" PRIx64 "  %6" PRIu64, address_width, function->link_address,
			       function->size);
		printf("  %-8s  ", kind_of(function));
		print_name(function);
		if (signature) {
			printf("%*s  ", width < widest ? (int)(widest - width) : 0, "");
			terminal_print(stdout, signature);
		}
		putchar('\n');
	}
}

static void print_detail(const char *label, const char *text)
{
	if (!text)
		return;
	printf("  %-9s  ", label);
	terminal_print(stdout, text);
	putchar('\n');
}

static void print_variable(const struct sdtrace_variable *variable, size_t widest)
{
	size_t width = text_width(variable->name);

	printf("  %-9s  ", variable->is_member ? "" : variable->is_result ? "result" : "parameter");
	terminal_print(stdout, variable->name);
	printf("%*s  ", width < widest ? (int)(widest - width) : 0, "");
	terminal_print(stdout, variable->type);
}

static void print_variables(struct listing *listing, size_t index)
{
	const struct sdtrace_variable *variable, *owner = NULL;
	size_t widest = 0;

	for (size_t i = 0; (variable = sdtrace_file_variable(listing->file, index, i)); i++) {
		size_t width = text_width(variable->name);

		if (width > widest && width <= WIDEST_COLUMN)
			widest = width;
	}
	for (size_t i = 0, last = 0; (variable = sdtrace_file_variable(listing->file, index, i));
	     i++) {
		if (!variable->is_member) {
			owner = variable;
			last = i + variable->member_count;
		}
		print_variable(variable, widest);
		/* The members of a variable that is unavailable have the same reason. */
		if (variable->error && owner && (variable == owner || !owner->error)) {
			fputs("  unavailable: ", stdout);
			terminal_print(stdout, variable->error);
		}
		putchar('\n');
		if (i == last && owner && owner->members_omitted)
			printf("  %-9s  and %zu more\n", "", owner->members_omitted);
	}
}

static void print_details(struct listing *listing, size_t index)
{
	const struct sdtrace_function *function = sdtrace_file_function(listing->file, index);
	const struct sdtrace_location *where = sdtrace_file_locate(listing->file, index, true);

	putchar('\n');
	print_name(function);
	if (function->is_inlined)
		fputs("\n  code       only inlined copies\n", stdout);
	else
		printf("\n  code       %#" PRIx64 ", %" PRIu64 " bytes, %s\n",
		       function->link_address, function->size, kind_of(function));
	if (strcmp(function->symbol, function->name) != 0)
		print_detail("symbol", function->symbol);
	if (where->source) {
		fputs("  source     ", stdout);
		terminal_print(stdout, where->source);
		printf(":%" PRIu32 "\n", where->line);
	}
	print_detail("signature", sdtrace_file_signature(listing->file, index));
	print_variables(listing, index);
}

static void print_file(struct listing *listing, struct run run)
{
	size_t count = 0;

	for (size_t i = run.first; i < run.end; i++)
		count += !repeats_row(listing, run, i);
	print_file_name(listing, sdtrace_file_function(listing->file, run.first)->file);
	printf(": %zu function%s\n", count, count == 1 ? "" : "s");
	if (!listing->verbose)
		print_rows(listing, run);
	for (size_t i = run.first; listing->verbose && i < run.end; i++)
		print_details(listing, i);
}

void print_function_table(struct listing *listing)
{
	const struct sdtrace_function *first, *next;

	for (struct run run = {0}; (first = sdtrace_file_function(listing->file, run.first));
	     run.first = run.end) {
		while ((next = sdtrace_file_function(listing->file, run.end)) &&
		       next->file == first->file)
			run.end++;
		print_file(listing, run);
	}
}
