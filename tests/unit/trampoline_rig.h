/* A link, a header and one ring, as the monitor would set them up for a trampoline to write to. */
#pragma once

#include <sys/mman.h>

#include "jit/stack_use.h"
#include "jit/trampoline.h"
#include "runtime/table.h"
#include "unit/plans.h"
#include "unit/workshop.h"

#define RIG_RING_SIZE 32768
#define RIG_ID 77
#define RIG_MONITOR 1234

/* A child shares it. */
static struct {
	struct region_header header;
	struct link link;
	struct ring ring;
	uint64_t data[RIG_RING_SIZE / 8];
} * rig;

/* The runtime, and then a trampoline. They lie near the program's code, so that jumps reach it. */
static uint8_t rig_code[1 << 18] __attribute__((aligned(1 << 16)));

#define RIG_RUNTIME ((uintptr_t)rig_code + 64)
#define RIG_TRAMPOLINE (RIG_RUNTIME + RUNTIME_MAX_SIZE)

/* Empties the ring, and files it under a thread's id, which is the longest way to find it. */
static inline void rig_reset(pid_t tid)
{
	uint64_t key = (uint64_t)tid;

	rig->ring = (struct ring){.ask_from = UINT64_MAX, .tid = tid, .pid = getpid()};
	rig->header = (struct region_header){
		.alive = RIG_MONITOR,
		.index = table_handle((uintptr_t)rig->header.first_index, FIRST_INDEX_BITS)};
	rig->header.first_index[table_first_position(key, FIRST_INDEX_BITS) + 1] =
		(struct slot){key, (uintptr_t)&rig->ring, (uintptr_t)rig->data, RIG_RING_SIZE - 8};
}

static inline void rig_forget_pages(void)
{
	memset(rig->link.known_pages, 0, sizeof(rig->link.known_pages));
}

/* The request needs only what is the test's own. */
static inline struct trampoline_map rig_build(struct trampoline_request request,
					      const struct plan *plan)
{
	AUTO_VEC struct bytes code = {0};
	struct trampoline_map map;

	if (!rig)
		rig = mmap(NULL, sizeof(*rig), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			   -1, 0);
	REQUIRE(rig != MAP_FAILED);
	rig->link.header = (uintptr_t)&rig->header;
	rig->link.string_size = request.string_size;
	request.runtime_address = RIG_TRAMPOLINE;
	request.runtime = RIG_RUNTIME;
	request.link = (uintptr_t)&rig->link;
	request.monitor_pid = RIG_MONITOR;
	request.probes = &(struct trampoline_probe){
		.id = RIG_ID, .plan = plan, .may_drop = plan_program(plan)->counts.filter};
	request.probe_count = 1;
	REQUIRE(trampoline_build(&request, &code, &map) == 0);
	REQUIRE(mprotect(rig_code, sizeof(rig_code), PROT_READ | PROT_WRITE) == 0);
	memcpy(as_pointer(RIG_RUNTIME), runtime_image, runtime_at_end);
	memcpy(as_pointer(RIG_TRAMPOLINE), code.items, code.count);
	REQUIRE(mprotect(rig_code, sizeof(rig_code), PROT_READ | PROT_EXEC) == 0);
	__builtin___clear_cache((char *)rig_code, (char *)rig_code + sizeof(rig_code));
	return map;
}
