#include "proc/perf_map.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/ranges.h"
#include "base/safe_open.h"
#include "proc/status.h"

#define LONGEST_LINE ((size_t)64 << 10)
#define LARGEST_FILE ((off_t)1 << 30)

void perf_map_init(struct perf_map *map, const struct perf_map_home *home)
{
	*map = (struct perf_map){.home = *home, .fd = -1};
}

/* Anybody can write to /tmp. The process may have changed its user since it was first seen. */
static bool may_own(const struct perf_map_home *home, uid_t owner)
{
	struct status status;

	return owner == 0 || owner == home->uid ||
	       (status_read(home->pid, &status, NULL) == 0 && owner == status.uid[1]);
}

void perf_map_open(struct perf_map *map)
{
	struct stat status;
	char name[32];

	if (map->fd >= 0 || map->is_final || map->home.directory_fd < 0)
		return;
	snprintf(name, sizeof(name), "perf-%d.map", map->home.own_pid);

	AUTO_CLOSE int pinned =
		openat(map->home.directory_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (pinned >= 0 && fstat(pinned, &status) == 0 && may_own(&map->home, status.st_uid))
		map->fd = path_open_pinned(pinned, "", &status);
}

/* A line that makes no sense is skipped, and so is one that there is no memory for. */
static void take_line(struct perf_map *map, const char *line)
{
	char *after_start, *after_size;
	uint64_t start = strtoull(line, &after_start, 16);
	uint64_t size = strtoull(after_start, &after_size, 16);
	const char *name = after_size + strspn(after_size, " \t");
	struct perf_map_entry entry = {{start, start + size}, map->names.count};

	if (name == after_size || !*name || entry.range.end <= start)
		return;
	if (bytes_append(&map->names, name, strlen(name) + 1) && vec_push(&map->entries, entry))
		map->longest = MAX(map->longest, size);
}

/* Returns how many bytes of the text were consumed. An unfinished line is left for later. */
static size_t take_lines(struct perf_map *map, char *text, size_t size)
{
	size_t done = 0;

	for (char *end; (end = memchr(text + done, '\n', size - done));) {
		*end = '\0';
		take_line(map, text + done);
		done = (size_t)(end + 1 - text);
	}
	return done == 0 && size == LONGEST_LINE ? size : done;
}

static void catch_up(struct perf_map *map)
{
	size_t before = map->entries.count, done = 1;
	struct stat status;

	perf_map_open(map);
	if (map->fd < 0 || fstat(map->fd, &status) < 0 || status.st_size == map->consumed)
		return;
	if (status.st_size < map->consumed)
		map->consumed = 0; /* it has been written anew */

	AUTO_FREE char *text = malloc(LONGEST_LINE);

	while (text && done && map->consumed < MIN(status.st_size, LARGEST_FILE)) {
		ssize_t got = pread(map->fd, text, LONGEST_LINE, map->consumed);

		done = got > 0 ? take_lines(map, text, (size_t)got) : 0;
		map->consumed += (off_t)done;
	}
	if (map->entries.count != before)
		ranges_sort(&map->entries);
}

void perf_map_finish(struct perf_map *map)
{
	catch_up(map);
	close_fd(&map->fd);
	map->is_final = true;
}

const char *perf_map_find(struct perf_map *map, uint64_t runtime_address, uint64_t *start)
{
	const struct perf_map_entry *best = NULL;

	catch_up(map);
	for (size_t i = ranges_up_to(&map->entries, runtime_address); i-- > 0;) {
		const struct perf_map_entry *entry = &map->entries.items[i];

		if (runtime_address - entry->range.start >= map->longest)
			break;
		if (runtime_address < entry->range.end && (!best || entry->name > best->name))
			best = entry;
	}
	if (!best)
		return NULL;
	*start = best->range.start;
	return (const char *)map->names.items + best->name;
}

void perf_map_free(struct perf_map *map)
{
	close_fd(&map->fd);
	vec_free(&map->entries);
	vec_free(&map->names);
}
