#include "sdt-list/markers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/put.h"

#define MARKER_HEADING "MARKER"
#define WIDEST_COLUMN 72 /* one longer name should not push every row off the screen */

struct site {
	const struct sdtrace_marker *marker;
	size_t index; /* in the listing */
};

/* A run of sorted sites: those of a file, or of one marker. */
struct sites {
	const struct site *items;
	size_t count;
};

static int compare_names(const struct site *a, const struct site *b)
{
	int order = strcmp(a->marker->provider, b->marker->provider);

	return order ? order : strcmp(a->marker->name, b->marker->name);
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;
	uint64_t first = a->marker->link_address, second = b->marker->link_address;
	int order = compare_names(a, b);

	if (order == 0)
		order = (first > second) - (first < second);
	return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* Moves the sites of the first marker out of `rest`. False if there is none. */
static bool next_marker(struct sites *rest, struct sites *marker)
{
	*marker = (struct sites){rest->items, 0};
	while (marker->count < rest->count &&
	       compare_names(&rest->items[0], &rest->items[marker->count]) == 0)
		marker->count++;
	rest->items += marker->count;
	rest->count -= marker->count;
	return marker->count > 0;
}

static size_t print_name(const struct sdtrace_marker *marker)
{
	size_t width = terminal_print(stdout, marker->provider);

	putchar(':');
	return width + 1 + terminal_print(stdout, marker->name);
}

static void pad(size_t used, size_t width)
{
	while (used++ < width)
		putchar(' ');
}

/* Prints the type as the casts of probe text spell it. Returns the columns that it took. */
static size_t print_type(const struct sdtrace_argument *argument)
{
	static const char letters[] = {[SDTRACE_TYPE_SIGNED] = 'i',
				       [SDTRACE_TYPE_UNSIGNED] = 'u',
				       [SDTRACE_TYPE_FLOAT] = 'f'};
	char text[1 + PUT_NUMBER_MAX] = {letters[argument->type]};
	size_t width = (size_t)(put_unsigned(text + 1, argument->size * 8) - text);

	fwrite(text, 1, width, stdout);
	return width;
}

/* ---- One row for each marker ---- */

static bool same_types(struct listing *listing, const struct site *a, const struct site *b)
{
	if (a->marker->argument_count != b->marker->argument_count)
		return false;
	for (size_t i = 0; i < a->marker->argument_count; i++) {
		const struct sdtrace_argument *first = get_argument(listing, a->index, i);
		const struct sdtrace_argument *second = get_argument(listing, b->index, i);

		if (!first || !second || first->type != second->type || first->size != second->size)
			return false;
	}
	return true;
}

static bool is_always_readable(struct listing *listing, struct sites sites, size_t index)
{
	for (size_t i = 0; i < sites.count; i++) {
		const struct site *site = &sites.items[i];

		if (site->marker->dead || index >= site->marker->argument_count)
			continue;

		const struct sdtrace_argument *argument = get_argument(listing, site->index, index);

		if (!argument || argument->error)
			return false;
	}
	return true;
}

static void print_signature(struct listing *listing, struct sites sites)
{
	const struct site *model = &sites.items[0];
	bool varies = false;

	if (model->marker->argument_count == 0)
		putchar('-');
	for (size_t i = 0; i < model->marker->argument_count; i++) {
		const struct sdtrace_argument *argument = get_argument(listing, model->index, i);

		if (!argument)
			return;
		if (i > 0)
			fputs(", ", stdout);
		print_type(argument);
		if (!is_always_readable(listing, sites, i))
			fputs(" (unreadable)", stdout);
	}
	for (size_t i = 1; i < sites.count; i++)
		varies |= !same_types(listing, model, &sites.items[i]);
	if (varies)
		fputs("  [varies by site]", stdout);
}

static void print_semaphore(struct sites sites)
{
	size_t guarded = 0;
	int32_t value = -1;
	char counted[16];
	const char *text = "no";

	for (size_t i = 0; i < sites.count; i++) {
		guarded += sites.items[i].marker->semaphore != 0;
		if (sites.items[i].marker->enabled > value)
			value = sites.items[i].marker->enabled;
	}
	if (value > 0) {
		snprintf(counted, sizeof(counted), "on (%" PRId32 ")", value);
		text = counted;
	} else if (value == 0) {
		text = "off";
	} else if (guarded) {
		text = guarded == sites.count ? "yes" : "some";
	}
	printf("%-9s  ", text);
}

static void print_row(struct listing *listing, struct sites sites, size_t name_width)
{
	size_t dead = 0;

	for (size_t i = 0; i < sites.count; i++)
		dead += sites.items[i].marker->dead != NULL;
	pad(print_name(sites.items[0].marker), name_width);
	printf("  %5zu  ", sites.count);
	print_semaphore(sites);
	print_signature(listing, sites);
	if (dead)
		printf("  [%zu dead]", dead);
	putchar('\n');
}

static void print_rows(struct listing *listing, struct sites all)
{
	size_t name_width = strlen(MARKER_HEADING);
	struct sites sites;

	for (struct sites rest = all; next_marker(&rest, &sites);) {
		const struct sdtrace_marker *marker = sites.items[0].marker;
		size_t width = terminal_width(marker->provider, strlen(marker->provider)) + 1 +
			       terminal_width(marker->name, strlen(marker->name));

		if (width > name_width && width <= WIDEST_COLUMN)
			name_width = width;
	}
	printf("%-*s  SITES  SEMAPHORE  ARGUMENTS\n", (int)name_width, MARKER_HEADING);
	while (next_marker(&all, &sites))
		print_row(listing, sites, name_width);
}

/* ---- Each site ---- */

static void print_arguments(struct listing *listing, const struct site *site)
{
	for (size_t i = 0; i < site->marker->argument_count; i++) {
		const struct sdtrace_argument *argument = get_argument(listing, site->index, i);

		if (!argument)
			return;
		printf("    arg%-7zu ", i);
		pad(print_type(argument), 4);
		putchar(' ');
		terminal_print(stdout, argument->text);
		if (argument->error) {
			fputs("  unreadable: ", stdout);
			terminal_print(stdout, argument->error);
		}
		putchar('\n');
	}
}

static void print_site(struct listing *listing, const struct site *site)
{
	const struct sdtrace_location *where =
		sdtrace_file_locate(listing->file, site->index, true);
	const struct sdtrace_marker *marker = site->marker;

	printf("  site 0x%" PRIx64, marker->link_address);
	if (where->function) {
		fputs(" in ", stdout);
		terminal_print(stdout, where->function);
	}
	if (where->source) {
		fputs(" at ", stdout);
		terminal_print(stdout, where->source);
		printf(":%" PRIu32, where->line);
	}
	putchar('\n');
	if (marker->dead)
		printf("    dead       %s\n", marker->dead);
	if (marker->semaphore) {
		printf("    semaphore  0x%" PRIx64, marker->semaphore);
		if (marker->enabled >= 0)
			printf(" = %" PRId32, marker->enabled);
		putchar('\n');
	}
	print_arguments(listing, site);
}

static void print_details(struct listing *listing, struct sites all)
{
	for (struct sites sites; next_marker(&all, &sites);) {
		putchar('\n');
		print_name(sites.items[0].marker);
		putchar('\n');
		for (size_t i = 0; i < sites.count; i++)
			print_site(listing, &sites.items[i]);
	}
}

/* ---- Files ---- */

static void print_file(struct listing *listing, struct sites all)
{
	struct sites sites;
	size_t markers = 0;

	for (struct sites rest = all; next_marker(&rest, &sites);)
		markers++;
	print_file_name(listing, all.items[0].marker->file);
	printf(": %zu marker%s, %zu site%s\n", markers, markers == 1 ? "" : "s", all.count,
	       all.count == 1 ? "" : "s");
	if (listing->verbose)
		print_details(listing, all);
	else
		print_rows(listing, all);
}

/* The sites of one file are adjacent and share their `file` pointer; two files may share a name. */
static size_t count_sites_of_file(const struct listing *listing, size_t first)
{
	const struct sdtrace_marker *model = sdtrace_file_marker(listing->file, first), *marker;
	size_t count = 0;

	while ((marker = sdtrace_file_marker(listing->file, first + count)) &&
	       marker->file == model->file)
		count++;
	return count;
}

void print_marker_table(struct listing *listing)
{
	for (size_t first = 0, count; (count = count_sites_of_file(listing, first));
	     first += count) {
		struct site *sites = calloc(count, sizeof(*sites));

		if (!sites) {
			report(listing, "out of memory");
			return;
		}
		for (size_t i = 0; i < count; i++)
			sites[i] = (struct site){sdtrace_file_marker(listing->file, first + i),
						 first + i};
		qsort(sites, count, sizeof(*sites), compare_sites);
		print_file(listing, (struct sites){sites, count});
		free(sites);
	}
}
