#include "backend/feed.h"

#include <stdio.h>

#include "backend/session_state.h"
#include "runtime/ring_writer.h"
#include "shm/ring_pool.h"

void feed_add(struct session_state *state, const struct region_info *news, int fd)
{
	pid_t pid = news->pid;
	struct feed *feed = calloc(1, sizeof(*feed));
	struct error err;
	char effect[64];

	if (!feed || !vec_reserve(&state->feeds, 1)) {
		free(feed);
		session_out_of_memory(state);
		return;
	}
	*feed = (struct feed){.id = news->id, .pid = pid};
	if (fd < 0)
		error_set(&err, EMFILE, "the tracing program is out of descriptors");
	if (fd >= 0 && region_map(&feed->reader.region, fd, &news->geometry, &err) == 0) {
		state->feeds.items[state->feeds.count++] = feed;
		return;
	}
	free(feed);
	state->incomplete = true;
	snprintf(effect, sizeof(effect), "the hits of process %d are missed", pid);
	session_warn_of(state, pid, &err, effect);
}

/* A region in private memory, with one ring of the full size. */
static bool make_own_ring(struct feed *feed)
{
	struct geometry geometry = {OWN_FEED_SIZE, OWN_FEED_SIZE, UINT64_MAX};
	struct region *region = &feed->reader.region;
	struct batch batch;
	struct pool pool;

	if (region_map(region, -1, &geometry, NULL) < 0)
		return false;
	pool_init(&pool, region, -1);
	if (pool_reserve_rings(&pool, OWN_FEED_SIZE, 1, &batch)) {
		pool_add(&pool, &batch, 0);
		feed->own_ring = pool_view(&pool, pool_open(&pool, OWN_FEED_SIZE, false, 0, 0, 0));
		region->ledger->room = OWN_FEED_SIZE;
	}
	pool_free(&pool);
	return feed->own_ring.size;
}

static struct feed *own_feed(struct session_state *state)
{
	vec_each(feed, &state->feeds)
		if ((*feed)->reader.is_shared)
			return *feed;

	struct feed *feed = vec_reserve(&state->feeds, 1) ? calloc(1, sizeof(*feed)) : NULL;

	if (!feed || !make_own_ring(feed)) {
		if (feed)
			feed_free(feed);
		session_out_of_memory(state);
		return NULL;
	}
	feed->id = UINT64_MAX;
	feed->reader.is_shared = true;
	state->feeds.items[state->feeds.count++] = feed;
	return feed;
}

void feed_end(struct session_state *state, uint64_t id)
{
	vec_each(feed, &state->feeds)
		if ((*feed)->id == id)
			(*feed)->ended = true;
}

bool feed_write(struct session_state *state, const void *records, size_t size)
{
	struct feed *feed = own_feed(state);

	return feed && ring_append(&feed->own_ring, records, size);
}

void feed_free(struct feed *feed)
{
	region_reader_free(&feed->reader);
	free(feed);
}
