#include "monitor/signal/rescue_area.h"

#include <assert.h>
#include <sys/syscall.h>

#include "monitor/patch/chunk_mapping.h"
#include "monitor/seccomp/sandbox.h"
#include "runtime/image.h"
#include "shm/arena_name.h"

/* This has to change with struct rescue, and with the handler's entries. */
#define AREA_MAGIC UINT64_C(0x0263736572746473)

#define DATA_OFFSET (RUNTIME_OFFSET + RUNTIME_MAX_SIZE)
#define SITES_OFFSET (DATA_OFFSET + sizeof(struct rescue))

#define HAS_RESTORER 0x04000000 /* the kernel's SA_RESTORER */

static_assert(DATA_OFFSET % SMALLEST_PAGE == 0, "no item lies across two pages");

enum area_state {
	AREA_IDLE,
	AREA_ACTIVE,
	AREA_ABANDONED,
};

struct area_header {
	uint64_t magic;
	uint64_t size;
	uint64_t state;
};

#define MEMBER(area, member) (rescue_area_data(area) + offsetof(struct rescue, member))

uint64_t rescue_area_data(const struct rescue_area *area)
{
	return area->start + DATA_OFFSET;
}

static bool write_header(const struct address_space *space, const struct rescue_area *area,
			 enum area_state state)
{
	struct area_header header = {AREA_MAGIC, area->size, state};

	return address_space_write(space, area->start, &header, sizeof(header));
}

static bool read_header(const struct address_space *space, uint64_t start, struct area_header *out)
{
	return address_space_read(space, start, out, sizeof(*out)) && out->magic == AREA_MAGIC &&
	       out->size >= SMALLEST_CHUNK;
}

/* ---- Actions ---- */

/*
 * The stack and the restart are as the program has asked. The handler sees to the mask and to
 * SA_RESETHAND, which must not apply to a breakpoint.
 */
static struct rescue_action action_for(const struct rescue_area *area, size_t index,
				       const struct signal_action *own)
{
	uint64_t runtime = area->start + RUNTIME_OFFSET;
	struct signal_action installed = {
		runtime + runtime_at_trap_entries + index * RESCUE_ENTRY_SIZE,
		(own->flags & ~(uint64_t)(SA_RESETHAND | SA_NODEFER)) | SA_SIGINFO, own->restorer,
		UINT64_MAX};

	if (own->handler <= HANDLER_IGNORE) {
		installed.flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | HAS_RESTORER;
		installed.restorer = runtime + runtime_at_trap_restorer;
	}
	return (struct rescue_action){*own, installed};
}

/* A vfork's child has actions of its own, and a signal may be on its way. So each keeps its place.
 */
uint64_t rescue_area_stand_in(const struct address_space *space, const struct signal_action *own)
{
	const struct rescue_area *area = &space->rescue;
	struct rescue rescue;
	size_t index = 0;

	if (!address_space_read(space, rescue_area_data(area), &rescue, sizeof(rescue)))
		return 0;
	while (index < RESCUE_ACTIONS && memcmp(&rescue.actions[index].own, own, sizeof(*own)) != 0)
		index++;
	if (index == RESCUE_ACTIONS) {
		index = 1 + rescue.next_action++ % (RESCUE_ACTIONS - 1);

		struct rescue_action action = action_for(area, index, own);

		if (!address_space_write(space, MEMBER(area, next_action), &rescue.next_action,
					 sizeof(rescue.next_action)) ||
		    !address_space_write(space, MEMBER(area, actions) + index * sizeof(action),
					 &action, sizeof(action)))
			return 0;
	}
	return MEMBER(area, actions) + index * sizeof(struct rescue_action) +
	       offsetof(struct rescue_action, installed);
}

/* The handler's entries lie in an area's first page. */
bool rescue_area_own_action(const struct address_space *space, struct signal_action *action)
{
	struct rescue_area area = {.start = align_down(action->handler, SMALLEST_PAGE)};
	struct area_header header;
	struct rescue rescue;

	if (action->handler <= HANDLER_IGNORE || !read_header(space, area.start, &header) ||
	    !address_space_read(space, rescue_area_data(&area), &rescue, sizeof(rescue)))
		return false;
	for (size_t i = 0; i < RESCUE_ACTIONS; i++) {
		if (rescue.actions[i].installed.handler == action->handler) {
			*action = rescue.actions[i].own;
			return true;
		}
	}
	return false;
}

/* ---- Sites ---- */

static size_t room_for_sites(uint64_t area_size)
{
	return area_size ? (area_size - SITES_OFFSET) / sizeof(struct rescue_site) : 0;
}

bool rescue_area_read_sites(const struct address_space *space, const struct rescue_area *area,
			    struct rescue_sites *out)
{
	uint32_t count;

	out->count = 0;
	if (!address_space_read(space, MEMBER(area, site_count), &count, sizeof(count)) ||
	    count > room_for_sites(area->size) || !vec_reserve(out, count) ||
	    !address_space_read(space, MEMBER(area, sites), out->items,
				count * sizeof(*out->items)))
		return false;
	out->count = count;
	return true;
}

static bool write_count(const struct address_space *space, const struct rescue_area *area,
			uint32_t count)
{
	return address_space_write(space, MEMBER(area, site_count), &count, sizeof(count));
}

bool rescue_area_write_sites(const struct address_space *space, const struct rescue_sites *sites)
{
	return address_space_write(space, MEMBER(&space->rescue, sites), sites->items,
				   sites->count * sizeof(*sites->items)) &&
	       write_count(space, &space->rescue, (uint32_t)sites->count);
}

void rescue_area_mark_withdrawn(const struct address_space *space, const struct rescue_area *area)
{
	uint64_t long_ago = 1;

	address_space_write(space, MEMBER(area, withdrawn_at), &long_ago, sizeof(long_ago));
}

void rescue_area_let_open(const struct address_space *space, bool may_open)
{
	uint32_t word = may_open;

	if (space->rescue.is_active)
		address_space_write(space, MEMBER(&space->rescue, may_open), &word, sizeof(word));
}

void rescue_area_set_alone(const struct address_space *space, bool is_alone)
{
	uint32_t word = is_alone;

	address_space_write(space, MEMBER(&space->rescue, is_alone), &word, sizeof(word));
}

/* ---- Areas ---- */

/* An area that is used again keeps its actions, in case a process could not be rid of one. */
static bool activate(const struct address_space *space, struct rescue_area *area)
{
	uint64_t runtime = area->start + RUNTIME_OFFSET, data = rescue_area_data(area);
	uint8_t image[RUNTIME_MAX_SIZE];
	struct rescue rescue;
	size_t size;
	const uint8_t *code = runtime_code(&size);

	if (!address_space_read(space, data, &rescue, sizeof(rescue)))
		return false;
	memcpy(image, code, size);
	memcpy(image + runtime_at_rescue, &data, sizeof(data));
	rescue.on_trap = runtime + runtime_at_on_trap;
	rescue.withdrawn_at = rescue.site_count = 0;
	rescue.actions[RESCUE_DEFAULT_ACTION] =
		action_for(area, RESCUE_DEFAULT_ACTION, &(struct signal_action){0});
	area->is_active = address_space_write(space, runtime, image, size) &&
			  address_space_write(space, data, &rescue, sizeof(rescue)) &&
			  write_header(space, area, AREA_ACTIVE);
	return area->is_active;
}

/*
 * The kernel joins anonymous mappings that lie side by side. So a page stays free above the area,
 * which is then always at the end of its mapping.
 */
static int map_area(struct address_space *space, struct injection *injection, size_t sites,
		    struct rescue_area *out, struct error *err)
{
	struct chunk chunk = {.size = SMALLEST_CHUNK};
	int result = maps_read_fd(&space->proc.maps, space->proc.maps_fd, err);

	if (result < 0)
		return result;
	while (room_for_sites(chunk.size) < sites)
		chunk.size *= 2;
	if (chunk.size <= address_space_allowance(space))
		chunk.start = chunk_find_place(&space->proc.maps, chunk.size + page_size(), NULL);
	if (!chunk.start)
		return fail(err, ENOSPC, "the process is near the limit of its address space");
	*out = (struct rescue_area){chunk.start, chunk.size, false};
	return chunk_map(injection, &chunk, err);
}

/* A filter that is unread is taken to allow the calls that every signal handler depends on. */
int rescue_area_prepare(struct address_space *space, struct injection *injection, struct error *err)
{
	static const int64_t to_install[] = {SYS_rt_sigaction};
	static const int64_t to_run[] = {SYS_rt_sigreturn, SYS_rt_sigprocmask};
	struct rescue_area area;

	if (space->rescue.is_active)
		return 0;

	int result = inject_check_every_thread(injection, to_install, ARRAY_SIZE(to_install), err);

	if (result == 0 && sandbox_forbids_any(space, to_run, ARRAY_SIZE(to_run)))
		result = fail(err, EPERM, "the process's seccomp filter rules out signal handlers");
	if (result < 0 || space->rescue.size)
		return result;
	result = map_area(space, injection, 0, &area, err);
	if (result == 0 && !write_header(space, &area, AREA_IDLE))
		return fail_errno(err, "cannot write to the process");
	if (result == 0)
		space->rescue = area;
	return result;
}

int rescue_area_reserve(struct address_space *space, struct injection *injection, size_t sites,
			struct error *err)
{
	struct rescue_area area = space->rescue;
	int result = room_for_sites(area.size) < sites
			     ? map_area(space, injection, sites, &area, err)
			     : 0;

	if (result < 0)
		return result;
	if (!area.is_active && !activate(space, &area))
		return fail_errno(err, "cannot write to the process");
	space->rescue = area;
	return 0;
}

bool rescue_area_find(const struct address_space *space, const struct mapping *mapping,
		      struct rescue_area *out)
{
	struct area_header header;

	if (!mapping->executable || mapping->shared || mapping->writable ||
	    (mapping->path[0] && !arena_is_named(mapping->path)))
		return false;
	for (uint64_t size = SMALLEST_CHUNK; size <= mapping->end - mapping->start; size *= 2) {
		if (read_header(space, mapping->end - size, &header) && header.size == size) {
			*out = (struct rescue_area){mapping->end - size, size,
						    header.state == AREA_ACTIVE};
			return header.state != AREA_ABANDONED;
		}
	}
	return false;
}

void rescue_area_release(const struct address_space *space, struct rescue_area *area,
			 bool is_abandoned)
{
	write_count(space, area, 0);
	write_header(space, area, is_abandoned ? AREA_ABANDONED : AREA_IDLE);
	area->is_active = false;
}
