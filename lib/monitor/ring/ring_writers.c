#include "monitor/ring/ring_writers.h"

#include "monitor/ring/ring_growth.h"
#include "monitor/ring/ring_index.h"

static struct writer *add_writer(struct thread *thread)
{
	struct rings *rings = &thread->space->rings;
	struct writer *writer = malloc(sizeof(*writer));

	if (!writer || !vec_push(&rings->writers, writer)) {
		free(writer);
		return NULL;
	}
	*writer = (struct writer){.thread = thread, .position = rings->writers.count - 1};
	thread->writer = writer;
	regions_add_writer(&thread->monitor->regions);
	return writer;
}

static void update_thread(struct thread *thread)
{
	struct rings *rings = &thread->space->rings;
	bool stopped = thread_is_at_rest(thread) || thread->state == THREAD_VFORKING;

	if (!rings_exist(rings) || thread->state == THREAD_EXITING)
		return;
	if (stopped && thread_registers(thread))
		thread->thread_pointer = trampoline_sees_thread_pointer()
						 ? registers_thread_pointer(&thread->registers)
						 : 0;
	thread->is_worker |= stopped && thread_is_kernel_worker(thread);

	struct writer *writer = thread->writer ? thread->writer : add_writer(thread);

	if (!writer || !ring_index_update(rings, writer))
		monitor_out_of_memory(thread->monitor);
	else if (stopped && writer->is_counted && !writer->ring && !thread->process->muted)
		ring_growth_give_first(rings, writer);
}

void rings_update_thread(struct thread *thread)
{
	struct thread *parent = thread_find(thread->monitor, thread->vfork_parent);

	/*
	 * A vfork's parent does not run meanwhile, so the child has their thread pointer to itself.
	 */
	if (parent && parent->state == THREAD_VFORKING)
		update_thread(parent);
	update_thread(thread);
}

void rings_remove_thread(struct thread *thread)
{
	struct rings *rings = &thread->space->rings;
	struct writer *writer = thread->writer;

	if (!writer)
		return;
	ring_index_remove(rings, writer);
	if (writer->ring)
		pool_close(&rings->pool, writer->ring);
	rings->writers.items[rings->writers.count - 1]->position = writer->position;
	vec_remove_unordered(&rings->writers, writer->position);
	thread->writer = NULL;
	free(writer);
	regions_remove_writer(&thread->monitor->regions);
}
