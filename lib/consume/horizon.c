#include "consume/horizon.h"

/*
 * The time up to which the monitor has sent every sideband event. When its socket is full it notes
 * that in the ledgers, and later hits wait, since one of them may follow from an unsent fork.
 */
static uint64_t all_sent_until(const struct session *session)
{
	uint64_t until = UINT64_MAX;

	vec_each(set, &session->state.ring_sets) {
		uint64_t since = load_shared(&(*set)->reader.region.ledger->unsent_since);

		if (since && !(*set)->ended)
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
	size_t ring_sets = session->state.ring_sets.count;
	uint64_t horizon = poll_once(session, clock);

	/* A new ring set's ledger may be the only one that shows unsent events, so poll again. */
	if (session->state.ring_sets.count > ring_sets && session->client.has_targets)
		horizon = poll_once(session, clock);
	if (!session->state.has_targets)
		return UINT64_MAX;
	return session->client.has_unread ? MIN(horizon, last) : horizon;
}
