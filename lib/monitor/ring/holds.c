#include "monitor/ring/holds.h"

#include "monitor/process/address_space.h"

static struct ring *ring_of(const struct thread *thread)
{
	return thread->writer && thread->writer->ring
		       ? pool_view(&thread->space->rings.pool, thread->writer->ring).control
		       : NULL;
}

static void add_until_now(struct thread *thread)
{
	struct ring *ring = ring_of(thread);
	uint64_t now = monotonic_ns();

	if (ring && thread->hold.since) {
		ring->held += now - thread->hold.since;
		ring->limit = 0; /* a trampoline has to note that before its next record */
	}
	thread->hold.since = now;
}

void holds_on_stop(struct thread *thread)
{
	thread->hold = (struct hold){.since = monotonic_ns(), .retried = thread->hold.to_retry};
}

/* Under a time namespace the thread's clock is not ours, and the bounds then rule its time out. */
void holds_on_take_out(struct thread *thread)
{
	struct ring *ring = ring_of(thread);
	uint64_t since = ring ? __atomic_exchange_n(&ring->held_since, 0, __ATOMIC_RELAXED) : 0;

	if (!since)
		return;
	if (since >= thread->resumed_at)
		thread->hold.since = MIN(thread->hold.since, since);
	holds_count_stop(thread);
}

void holds_expect_retry(struct thread *thread, uint64_t runtime_address)
{
	thread->hold.to_retry = runtime_address;
}

void holds_on_hit(struct thread *thread, uint64_t runtime_address)
{
	if (thread->hold.retried == runtime_address) {
		thread->hold.since = thread->resumed_at;
		holds_count_stop(thread);
	}
	thread->hold.retried = 0;
	if (thread->hold.counts)
		add_until_now(thread);
}

void holds_on_resume(struct thread *thread)
{
	add_until_now(thread);
}
