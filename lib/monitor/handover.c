#include "monitor/handover.h"

#include "arch/uprobe.h"
#include "monitor/patch/module_sites.h"
#include "monitor/ptrace/inject.h"
#include "monitor/ring/ring_setup.h"
#include "proc/moved_code.h"
#include "proc/status.h"
#include "resolve/semaphores.h"

void handover_report(struct monitor *monitor, pid_t pid, enum attach_outcome outcome,
		     bool descendants, const char *reason)
{
	struct message message = {.type = MESSAGE_OUTCOME, .attached = {pid, outcome, descendants}};

	channel_send_text(&monitor->host.channel, message, reason, -1);
}

/*
 * The kernel reads only at a constant distance from a register, the file or a pointer it has read.
 */
static bool kernel_can_fetch(void *context, const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = &program->code.nodes[ref];
	uint64_t offset;

	(void)context;
	if (node->op == IR_REGISTER)
		return uprobe_register((uint16_t)node->number);
	if (node->op == IR_CONTEXT)
		return node->context != CONTEXT_THREAD_POINTER && node->context != CONTEXT_UID &&
		       node->context != CONTEXT_ERRNO;
	if (node->op != IR_LOAD && node->op != IR_TEXT)
		return node->op != IR_ENTRY;
	node = &program->code
			.nodes[site_program_without_offset(program, node->operands[0], &offset)];
	return node->op != IR_ARITHMETIC && node->op != IR_EXTEND;
}

static bool assume_no_long_nop(void *context)
{
	(void)context;
	return false;
}

static bool kernel_can_arm(const struct address_space *space, const struct module *module,
			   const struct site *site)
{
	const struct site_spec *spec = &site->spec;
	const struct object *object = module->file->object;
	const struct mapping *mapping =
		maps_find(&space->proc.maps, module->load_bias + spec->link_address);
	size_t size = 0;
	const uint8_t *code = object_bytes(object, spec->link_address, &size);

	if (!code || !mapping || mapping->inode != module->file->identity.st_ino ||
	    uprobe_refusal(code, size, spec->link_address,
			   &(struct long_nop_test){assume_no_long_nop, NULL}))
		return false;
	/* It takes ptrace to raise these semaphores, and to see what an IFUNC has chosen. */
	if (site->probe->raise_only || spec->flow.resolver ||
	    (spec->semaphore && !kernel_can_raise(object, spec)))
		return false;
	return site_program_visit_captures(plan_program(&spec->plan), kernel_can_fetch, NULL);
}

/* A probe without a site waits for a file to come, which the kernel backends would arm late. */
static bool kernel_would_serve(struct address_space *space)
{
	AUTO_MAP struct map matched = {0};

	vec_each(module, &space->modules) {
		module_resolve(space, module);
		if (!module->file || !module->file->sites.count)
			continue;
		if (moved_code_is_likely(module->file->object))
			return false;
		vec_each(each, &module->file->sites) {
			struct site *site = *each;

			if (!map_put(&matched, site->probe->id, site) ||
			    (!site->is_refused && !kernel_can_arm(space, module, site)))
				return false;
		}
	}
	vec_each(probe, &space->monitor->registry.probes)
		if ((*probe)->state != PROBE_REMOVED && !map_get(&matched, (*probe)->id))
			return false;
	return matched.count > 0;
}

static bool is_one_process(const struct address_space *space)
{
	vec_each(thread, &space->threads)
		if ((*thread)->process != address_space_process(space) ||
		    (*thread)->state == THREAD_AWAY)
			return false;
	return true;
}

static bool has_sandbox(const struct address_space *space)
{
	struct status status;

	vec_each(thread, &space->threads)
		if (thread_status(*thread, &status, NULL) == 0 && status.seccomp_mode)
			return true;
	return false;
}

bool handover_decide(struct address_space *space)
{
	struct monitor *monitor = space->monitor;
	struct injection injection = {.space = space};
	bool may_decline = space->program.may_decline;

	space->program.may_decline = false;
	if (!(space->stop.work & WORK_SURVEY) || !monitor->settings.handover.hands_over ||
	    !has_sandbox(space))
		return false;
	rings_share(space, &injection);
	injection_end(&injection);
	if (!space->limits.no_jumps[0] || address_space_is_dying(space))
		return false;

	bool declines = may_decline && is_one_process(space) && kernel_would_serve(space);

	handover_report(monitor, address_space_pid(space),
			declines ? ATTACH_DECLINED : ATTACH_BREAKPOINTS,
			monitor->settings.handover.descendants, space->limits.no_jumps);
	return declines;
}
