#include "aggregate/enclosure.h"

static bool learn_sites(struct enclosure *enclosure)
{
	for (; enclosure->sites_seen < enclosure->probe->sites.count; enclosure->sites_seen++) {
		struct session_site *site = enclosure->probe->sites.items[enclosure->sites_seen];

		enclosure->is_go |= site->flow.moving_stack;
		if (!map_put(&enclosure->functions, calls_function_key(site), site))
			return false;
	}
	return true;
}

/* The function's own entry and return count as inside, whichever probe fires first. */
bool enclosure_lets_in(struct enclosure *enclosure, struct tally *tally, const struct lane *lane,
		       const struct hit *hit)
{
	const struct sdtrace_site *site = hit->public.site;

	if (likely(!enclosure->probe) || lane_is_enclosed(lane))
		return true;
	tally_check(tally, learn_sites(enclosure));
	if (enclosure->is_go && !tally->merge->event.public.goroutine)
		tally_note(tally, hit,
			   "only entries and returns of Go's functions name their goroutine, so "
			   "these hits never count as inside one");
	return (site->kind == SDTRACE_KIND_ENTRY || site->kind == SDTRACE_KIND_RETURN) &&
	       map_get(&enclosure->functions,
		       calls_function_key((const struct session_site *)site));
}

bool enclosures_assume(struct lane *to, const struct lane *from)
{
	const struct open_span *span;

	if (!from->enclosure_count)
		return true;
	TAILQ_FOREACH(span, &from->spans, in_lane)
		if (span->is_enclosure && !vec_push(&to->assumed_enclosures, span->call_key))
			return false;
	return true;
}

/*
 * One is over once a call begins or ends above its frame, or its own function does in that frame.
 * The frames of Go and of inlined calls have no such order, so there only that function tells.
 */
void enclosures_check(struct lane *lane, const struct feed *feed, const struct sdtrace_event *hit)
{
	const struct session_site *site = (const struct session_site *)hit->site;
	bool is_own = feed->role == FEED_ENCLOSURE_START || feed->role == FEED_ENCLOSURE_END;
	bool takes_frame = is_own || feed->probe->witness == WITNESS_CATCH;

	if (!hit->call_key || !lane)
		return;
	if (site->flow.moving_stack || site->flow.copy)
		vec_keep(frame, &lane->assumed_enclosures, !is_own);
	else
		vec_keep(frame, &lane->assumed_enclosures, *frame >= hit->call_key + takes_frame);
}
