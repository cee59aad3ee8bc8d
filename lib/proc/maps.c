#include "proc/maps.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "proc/refusal.h"
#include "proc/threads.h"

/* Each try fails only if yet another exec or exit falls between its open and its read. */
#define MOST_READS 8

/*
 * Reads a number and the separator after it. Sets *text to NULL, for good, if they are not there.
 */
static uint64_t take_number(char **text, int base, char separator)
{
	char *end;

	if (!*text)
		return 0;

	uint64_t value = strtoull(*text, &end, base);

	if (end == *text || (*end && *end != separator))
		*text = NULL;
	else
		*text = *end ? end + 1 : end;
	return value;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_line(char *text, struct mapping *out)
{
	out->start = take_number(&text, 16, '-');
	out->end = take_number(&text, 16, ' ');
	if (!text || strnlen(text, 5) < 5)
		return false;
	out->readable = text[0] == 'r';
	out->writable = text[1] == 'w';
	out->executable = text[2] == 'x';
	out->shared = text[3] == 's';
	text += 5;
	out->file_offset = take_number(&text, 16, ' ');

	unsigned major_number = (unsigned)take_number(&text, 16, ':');
	unsigned minor_number = (unsigned)take_number(&text, 16, ' ');

	out->device = makedev(major_number, minor_number);
	out->inode = take_number(&text, 10, ' ');
	if (!text)
		return false;
	out->path = text + strspn(text, " ");
	return out->start < out->end;
}

/* A process that runs between two reads can show a range twice. The later line is the truer. */
static void drop_overlap(struct maps *maps, uint64_t start)
{
	while (maps->mappings.count > 0) {
		struct mapping *last = &maps->mappings.items[maps->mappings.count - 1];

		if (last->start < start) {
			last->end = MIN(last->end, start);
			return;
		}
		maps->mappings.count--;
	}
}

int maps_read_fd(struct maps *maps, int fd, struct error *err)
{
	maps->mappings.count = 0;
	maps->text.count = 0;

	int result = bytes_read_fd(&maps->text, fd);

	if (result < 0)
		return fail_system(err, -result, "cannot read the memory map of a process");

	for (char *line = (char *)maps->text.items, *next; *line; line = next) {
		struct mapping mapping;

		next = strchrnul(line, '\n');
		if (*next)
			*next++ = '\0';
		if (!parse_line(line, &mapping))
			return fail(err, EBADMSG, "a memory map has a line in an unknown form: %s",
				    line);
		drop_overlap(maps, mapping.start);
		if (!vec_push(&maps->mappings, mapping))
			return fail_memory(err);
	}
	return 0;
}

static int read_thread_maps(struct maps *maps, pid_t tid, struct error *err)
{
	char path[64];

	maps->mappings.count = 0;
	snprintf(path, sizeof(path), "/proc/%d/maps", tid);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 && (errno == ENOENT || errno == ESRCH || errno == EACCES || errno == EPERM))
		return process_explain_refusal(tid, errno == ENOENT ? ESRCH : errno, err);
	if (fd < 0)
		return fail_errno(err, "cannot open %s", path);
	return maps_read_fd(maps, fd, err);
}

int maps_read(struct maps *maps, pid_t pid, struct error *err)
{
	int result = read_thread_maps(maps, pid, err);

	/*
	 * A leader that has exited shows no memory, though its threads run on. Nor does a file that
	 * was opened just before an exec.
	 */
	for (int tries = 0; maps->mappings.count == 0 && tries < MOST_READS; tries++) {
		pid_t tid = process_live_thread(pid);

		if (result < 0 && tid == pid)
			break;
		result = read_thread_maps(maps, tid, err);
	}
	if (result == 0 && maps->mappings.count == 0)
		return process_explain_refusal(pid, ESRCH, err);
	return result;
}

void maps_free(struct maps *maps)
{
	vec_free(&maps->mappings);
	vec_free(&maps->text);
}

const struct mapping *maps_find(const struct maps *maps, uint64_t runtime_address)
{
	size_t low = 0, high = maps->mappings.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct mapping *mapping = &maps->mappings.items[middle];

		if (runtime_address < mapping->start)
			high = middle;
		else if (runtime_address >= mapping->end)
			low = middle + 1;
		else
			return mapping;
	}
	return NULL;
}
