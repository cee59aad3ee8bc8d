#include "sdt-list/listing.h"

const struct sdtrace_argument *get_argument(struct listing *listing, size_t site, size_t index)
{
	const struct sdtrace_argument *argument = sdtrace_file_argument(listing->file, site, index);

	if (!argument)
		report(listing, "%s", sdtrace_file_error(listing->file));
	return argument;
}

void print_file_name(struct listing *listing, const char *path)
{
	if (listing->found)
		putchar('\n');
	listing->found = true;
	terminal_print(stdout, path);
	if (listing->pid)
		printf(" in process %d", listing->pid);
}
