#include "consume/horizon.h"

/* The monitor may be unable to send the news of a process whose hits cause those of others. */
static uint64_t all_sent_until(const struct session *session)
{
	uint64_t until = UINT64_MAX;

	vec_each(feed, &session->state.feeds) {
		uint64_t since = load_shared(&(*feed)->reader.region.ledger->unsent_since);

		if (since && !(*feed)->ended)
			until = MIN(until, since);
	}
	return until;
}

static uint64_t poll_once(struct session *session, const struct clock *clock)
{
	uint64_t now = clock_ticks(clock), sent = all_sent_until(session);

	session->state.complete_until = UINT64_MAX;
	session->backend->poll(session, false);
	return MIN(MIN(now, session->client.has_targets ? sent : now),
		   session->state.complete_until);
}

uint64_t horizon_poll(struct session *session, const struct clock *clock, uint64_t last)
{
	size_t feeds = session->state.feeds.count;
	uint64_t horizon = poll_once(session, clock);

	/* The new feeds may be the only ones through which the monitor can tell of its queue. */
	if (session->state.feeds.count > feeds && session->client.has_targets)
		horizon = poll_once(session, clock);
	if (!session->state.has_targets)
		return UINT64_MAX;
	return session->client.has_unread ? MIN(horizon, last) : horizon;
}
