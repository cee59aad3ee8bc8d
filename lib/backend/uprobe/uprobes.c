#include "backend/uprobe/uprobes.h"

#include <stdio.h>

#include "arch/uprobe.h"
#include "backend/uprobe/arming.h"
#include "backend/uprobe/samples.h"
#include "base/text.h"
#include "ir/payload.h"
#include "resolve/semaphores.h"

#define KERNEL_ENOTSUPP 524

static const char clash[] =
	"another tool has a uprobe there with a different ref_ctr_offset (semaphore), and the "
	"kernel allows only one; stop that tool, or use the jump backend";

bool uprobe_is_to_blame(int code)
{
	return code == KERNEL_ENOTSUPP || code == EINVAL || code == ENOEXEC || code == EIO ||
	       code == EOPNOTSUPP || code == E2BIG;
}

static void refuse(struct kernel *kernel, struct uprobe *uprobe, const char *reason)
{
	uprobe->is_refused = true;
	session_set_site(&kernel->session->state, uprobe->id, SDTRACE_SITE_REFUSED, reason);
}

void uprobe_refuse(struct kernel *kernel, struct uprobe *uprobe, int code)
{
	struct error why;

	if (code == EINVAL)
		error_set(&why, code, "%s", clash);
	else if (code == EBUSY)
		error_set(&why, code, "another tracer has patched the code there; stop it first");
	else if (code == KERNEL_ENOTSUPP || code == ENOEXEC)
		error_set(&why, code,
			  "the kernel cannot probe this instruction; use the jump backend");
	else
		error_set_system(&why, code, "the kernel refuses a uprobe there");
	refuse(kernel, uprobe, why.text);
}

void uprobe_give_up(struct kernel *kernel, struct uprobe *uprobe, const char *reason)
{
	char text[200];

	snprintf(text, sizeof(text), "%s; use the jump backend", reason);
	refuse(kernel, uprobe, text);
}

bool uprobe_give_up_field(struct field *field, const char *reason)
{
	field->unavailable = format_new("%s; use the jump backend", reason);
	return field->unavailable;
}

const char *uprobe_cannot_start(const struct fetch *fetch)
{
	if (fetch->add_thread_pointer)
		return "the kernel does not report the thread pointer";
	if ((fetch->base != FETCH_NO_REGISTER && !uprobe_register(fetch->base)) ||
	    (fetch->index != FETCH_NO_REGISTER && !uprobe_register(fetch->index)))
		return "the kernel does not report vector registers";
	return NULL;
}

static bool takes_long_nop(void *context)
{
	struct kernel *kernel = context;

	if (kernel->takes_long_nop == VERDICT_UNKNOWN)
		kernel->takes_long_nop =
			arming_try(kernel, true, NULL) == 0 ? VERDICT_YES : VERDICT_NO;
	return kernel->takes_long_nop == VERDICT_YES;
}

static bool need_shapes(struct kernel *kernel, struct probed_file *file)
{
	if (!kernel->decoder && decoder_new(&kernel->decoder, NULL) < 0)
		return false;
	file->decoded.object = file->object;
	file->decoded.decoder = kernel->decoder;
	return true;
}

/* A long nop may be padding after a label, where every branch would count as a hit. */
static bool is_reached_only_from_before(struct kernel *kernel, struct probed_file *file,
					uint64_t link_address)
{
	const char *reason;

	if (!need_shapes(kernel, file))
		return false;

	const struct decoded_function *function =
		decoded_function_at(&file->decoded, link_address, &reason);

	return function && !function->unsure &&
	       !branch_targets_have(&file->decoded.branch_targets, link_address);
}

/* The kernel refuses in silence if the file is not mapped yet, so look first. */
static bool place(struct kernel *kernel, struct probed_file *file, struct uprobe *uprobe)
{
	const struct site_spec *site = &uprobe->known->site;
	struct long_nop_test test = {takes_long_nop, kernel};
	size_t size = 0;
	const uint8_t *code = object_bytes(file->object, site->link_address, &size);
	const struct segment *segment = object_segment_at(file->object, site->link_address);
	const char *refusal =
		"the kernel probes only code that the file holds and that is read-only";

	if (code && segment && !segment->writable)
		refusal = uprobe_refusal(code, size, site->link_address, &test);
	if (refusal) {
		uprobe_give_up(kernel, uprobe, refusal);
		return false;
	}
	if (site->kind != SDTRACE_KIND_MARKER && need_shapes(kernel, file) &&
	    decoded_file_is_read(&file->decoded, site->link_address, patch_sizes()->breakpoint)) {
		if (file->decoded.reads.out_of_memory)
			session_out_of_memory(&kernel->session->state);
		refuse(kernel, uprobe, "the program reads the code there as data");
		return false;
	}
	/* Only a marker moves: sites of other kinds may be neighbours, and keep their order. */
	if (probe_is_marker(uprobe->known->probe->parsed))
		uprobe->shift = uprobe_shift(code, size, site->link_address, &test);
	if (uprobe->shift && !patch_room_at_marker(code, size) &&
	    !is_reached_only_from_before(kernel, file, site->link_address + uprobe->shift))
		uprobe->shift = 0;
	uprobe->file_offset = site->file_offset + uprobe->shift;
	return true;
}

static void warn_of_semaphore(struct kernel *kernel, const struct uprobe *uprobe)
{
	const struct session_site *known = uprobe->known;

	vec_each(other, &known->probe->sites)
		if (*other != known && (*other)->site.semaphore == known->site.semaphore &&
		    (*other)->public.file == known->public.file)
			return;
	session_warn(
		&kernel->session->state, 0,
		"%s in %s fires only where something else raises its semaphore, which the kernel "
		"cannot, since %s; trace a process or a command instead",
		known->public.name, known->public.file,
		known->site.semaphore_offset
			? "its page is mapped twice, as lld and mold lay files out"
			: "it lies in .bss");
	kernel->session->state.incomplete = true;
}

/* `semaphore` has been checked to be a counter in writable data; nothing else is ever given. */
static void choose_counter(struct kernel *kernel, struct uprobe *uprobe)
{
	const struct site_spec *site = &uprobe->known->site;
	bool fits =
		kernel->counter_bits >= 64 || site->semaphore_offset >> kernel->counter_bits == 0;

	if (!site->semaphore)
		return;
	if (fits && kernel_can_raise(uprobe->file->object, site))
		uprobe->counter_offset = site->semaphore_offset;
	else if (kernel->session->all_processes)
		warn_of_semaphore(kernel, uprobe);
	else
		uprobe->needs_monitor = true;
}

/* Uprobes at one place have to agree on the counter, those of two probes of ours too. */
static bool agree_on_counter(struct kernel *kernel, struct probed_file *file, struct uprobe *uprobe)
{
	const struct uprobe *first = map_get(&file->counters, uprobe->file_offset);

	if (!first)
		return map_put(&file->counters, uprobe->file_offset, uprobe);
	if (uprobe->counter_offset && uprobe->counter_offset != first->counter_offset) {
		refuse(kernel, uprobe,
		       "an earlier probe is there without its semaphore, and the kernel allows "
		       "only one ref_ctr_offset; give this probe first");
	}
	uprobe->counter_offset = first->counter_offset;
	return true;
}

/* False if memory ran out. */
static bool prepare(struct kernel *kernel, struct kernel_probe *probe, struct probed_file *file,
		    struct uprobe *uprobe)
{
	struct session_site *known = uprobe->known;
	bool raise_only = probe->public->raise_only;

	if (known->site.refusal || (raise_only && !known->site.semaphore)) {
		refuse(kernel, uprobe,
		       known->site.refusal ? known->site.refusal : "it has no semaphore to raise");
		return true;
	}
	/* The kernel raises a semaphore only along with a uprobe, which would trap. */
	if (raise_only && !kernel->session->all_processes) {
		probe->needs_monitor = uprobe->needs_monitor = true;
		return true;
	}
	if (!place(kernel, file, uprobe))
		return true;
	choose_counter(kernel, uprobe);
	if (raise_only)
		plan_free(&known->site.plan);
	else
		sample_plan_stack(kernel, &known->site);
	if (!agree_on_counter(kernel, file, uprobe) || !kernel->interface->prepare(kernel, uprobe))
		return false;
	session_site_settle(known);
	probe->needs_monitor |= uprobe->needs_monitor;
	return uprobe->is_refused || vec_push(&probe->fresh, uprobe);
}

int uprobes_add(struct kernel *kernel, struct kernel_probe *probe, struct probed_file *file,
		struct site_spec *site, struct error *err)
{
	struct session_state *state = &kernel->session->state;
	uint32_t id = KERNEL_FIRST_SITE + (uint32_t)kernel->uprobes.count;
	AUTO_FREE struct uprobe *uprobe = malloc(sizeof(*uprobe));

	if (!uprobe || !vec_reserve(&kernel->uprobes, 1))
		return fail_memory(err);
	session_add_kernel_site(state, probe->public->id, object_path(file->object), site);
	*site = (struct site_spec){0};
	*uprobe = (struct uprobe){.id = id,
				  .known = session_site(state, id),
				  .file = file,
				  .fd = object_fd(file->object)};
	if (!uprobe->known)
		return fail_memory(err);
	kernel->uprobes.items[kernel->uprobes.count++] = uprobe;
	return prepare(kernel, probe, file, take_pointer(uprobe)) ? 0 : fail_memory(err);
}

static void refuse_entry_of(struct kernel *kernel, struct kernel_probe *probe,
			    const struct uprobe *loop, size_t first)
{
	for (size_t i = first; i < kernel->uprobes.count; i++) {
		struct uprobe *entry = kernel->uprobes.items[i];
		const struct flow *flow = &entry->known->site.flow;

		if (entry->is_refused || flow->role != ROLE_ENTRY_OR_LOOP ||
		    flow->function != loop->known->site.flow.function)
			continue;
		vec_remove_value(&probe->fresh, entry);
		uprobe_give_up(kernel, entry,
			       "a branch back to it cannot be probed, and would count as a call");
	}
}

void uprobes_refuse_unsure_entries(struct kernel *kernel, struct kernel_probe *probe, size_t first)
{
	for (size_t i = first; i < kernel->uprobes.count; i++) {
		const struct uprobe *uprobe = kernel->uprobes.items[i];

		if (uprobe->is_refused && uprobe->known->site.flow.role == ROLE_LOOP)
			refuse_entry_of(kernel, probe, uprobe, first);
	}
}
