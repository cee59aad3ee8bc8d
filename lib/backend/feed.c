#include "backend/feed.h"

#include <stdio.h>
#include <sys/mman.h>

#include "backend/inbox.h"
#include "ring/writer.h"

void feed_add(struct inbox *inbox, const struct region_news *news, int fd)
{
	pid_t pid = news->pid;
	struct feed *feed = calloc(1, sizeof(*feed));
	struct error err;
	char effect[64];

	if (!feed || !vec_reserve(&inbox->feeds, 1)) {
		free(feed);
		inbox_out_of_memory(inbox);
		return;
	}
	*feed = (struct feed){.id = news->id, .pid = pid};
	if (fd < 0)
		error_set(&err, EMFILE, "the tracing program is out of descriptors");
	if (fd >= 0 && region_map(&feed->reader.region, fd, &news->geometry, &err) == 0) {
		inbox->feeds.items[inbox->feeds.count++] = feed;
		return;
	}
	free(feed);
	inbox->incomplete = true;
	snprintf(effect, sizeof(effect), "the hits of process %d are missed", pid);
	inbox_warn_of(inbox, pid, &err, effect);
}

static struct feed *own_feed(struct inbox *inbox, uint64_t size)
{
	struct geometry geometry = {size, 1};

	vec_each(feed, &inbox->feeds)
		if ((*feed)->reader.is_shared)
			return *feed;

	struct feed *feed = vec_reserve(&inbox->feeds, 1) ? calloc(1, sizeof(*feed)) : NULL;
	uint8_t *start = feed ? mmap(NULL, page_size() + geometry_size(&geometry),
				     PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
			      : MAP_FAILED;

	if (start == MAP_FAILED) {
		free(feed);
		inbox_out_of_memory(inbox);
		return NULL;
	}

	struct region_header *header = (struct region_header *)(start + page_size());

	header->ring_count = geometry.ring_count;
	header->wait_for_room = true;
	header->reader = INT32_MAX;
	feed->id = UINT64_MAX;
	feed->reader = (struct region_reader){.region = {header, geometry}, .is_shared = true};
	inbox->feeds.items[inbox->feeds.count++] = feed;
	return feed;
}

void feed_end(struct inbox *inbox, uint64_t id)
{
	vec_each(feed, &inbox->feeds)
		if ((*feed)->id == id)
			(*feed)->ended = true;
}

bool feed_write(struct inbox *inbox, const void *records, size_t size)
{
	struct region_thread writer = {.serial = OWNER_FREE + 1};
	struct feed *feed = own_feed(inbox, OWN_FEED_SIZE);

	return feed && ring_write(&feed->reader.region, &writer, records, size, 1);
}

void feed_free(struct feed *feed)
{
	region_reader_free(&feed->reader);
	free(feed);
}
