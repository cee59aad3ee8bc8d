#include "monitor/process/placements.h"

#include <fcntl.h>

#include "monitor/process/address_space.h"
#include "proc/stat.h"
#include "proc/vdso.h"

uint64_t placements_expect(struct address_space *space)
{
	uint64_t ticks = host_ticks(&space->monitor->host);

	if (space->monitor->settings.mappings && rings_exist(&space->rings))
		store_shared(&space->rings.region.ledger->last_mapping, ticks);
	return ticks;
}

/* This goes once for each process, since the child of a vfork lives in the same address space. */
static void send_placement(struct address_space *space, struct code_range range, uint64_t key,
			   uint64_t load_bias)
{
	AUTO_MAP struct map told = {0};

	vec_each(thread, &space->threads) {
		struct process *process = (*thread)->process;

		if (process->muted || map_get(&told, (uint64_t)process->pid))
			continue;
		if (!map_put(&told, (uint64_t)process->pid, process))
			monitor_out_of_memory(space->monitor);

		struct message message = {.type = MESSAGE_PLACEMENT,
					  .placement = {process->pid, placements_expect(space),
							range, key, load_bias}};

		channel_send(&space->monitor->host.channel, message, NULL, 0, -1);
	}
}

/* Only the code segments are placed, since the kernel may put the vDSO in a gap of the loader's. */
static void place_code(struct address_space *space, const struct module *module, uint64_t key)
{
	size_t count;
	const struct segment *segments = object_segments(module->file->object, &count);

	for (size_t i = 0; i < count; i++) {
		uint64_t start = module->load_bias + segments[i].link_address;
		struct code_range code = {MAX(start, module->extent.start),
					  MIN(start + segments[i].memory_size, module->extent.end)};

		if (segments[i].executable && code.start < code.end)
			send_placement(space, code, key, module->load_bias);
	}
}

/* The host knows a file by this key. Two opens of an unchanged file under one name give the same.
 */
static uint64_t key_for(const struct file *file)
{
	const struct stat *status = &file->identity;
	uint64_t key = hash_mix(file->key, (uint64_t)status->st_size);

	key = hash_bytes(key, &status->st_mtim, sizeof(status->st_mtim));
	key = hash_bytes(key, &status->st_ctim, sizeof(status->st_ctim));
	return MAX(key, FILE_KEY_VDSO + 1);
}

static void end_file(struct registry *registry, struct file *file)
{
	struct monitor *monitor = container_of(registry, struct monitor, registry);

	if (file->host_key)
		channel_send(&monitor->host.channel,
			     (struct message){.type = MESSAGE_FILE_END, .file.key = file->host_key},
			     NULL, 0, -1);
	file->host_key = 0;
}

/* The host keeps a file for as long as we do, so it goes once however many programs map it. */
static uint64_t send_file(struct monitor *monitor, struct file *file)
{
	if (file->host_key)
		return file->host_key;
	file->host_key = key_for(file);
	monitor->registry.on_close = end_file;
	channel_send_text(&monitor->host.channel,
			  (struct message){.type = MESSAGE_FILE,
					   .file = {file->host_key, file->identity.st_mtim}},
			  object_path(file->object),
			  fcntl(object_fd(file->object), F_DUPFD_CLOEXEC, 0));
	return file->host_key;
}

static void announce_program(struct address_space *space, const struct thread *thread)
{
	stat_read(thread->tid, STAT_STACK_START, &space->program.stack_start);
	space->program.announced = true;
	vec_each(mapping, &space->proc.maps.mappings)
		if (strcmp(mapping->path, VDSO_NAME) == 0)
			send_placement(space, (struct code_range){mapping->start, mapping->end},
				       FILE_KEY_VDSO, mapping->start);
}

void placements_announce(struct address_space *space)
{
	const struct thread *thread =
		space->monitor->settings.mappings ? address_space_thread(space) : NULL;

	if (!thread)
		return;
	if (!space->program.announced)
		announce_program(space, thread);
	vec_each(module, &space->modules) {
		if (module->file && !module->announced)
			place_code(space, module, send_file(space->monitor, module->file));
		module->announced = true;
	}
}

void placements_withdraw(struct address_space *space, const struct module *module)
{
	if (module->file && module->announced)
		place_code(space, module, FILE_KEY_NONE);
}
