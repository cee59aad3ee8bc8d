#include "backend/uprobe/pmu.h"

#include <stdio.h>

#include "arch/uprobe.h"
#include "base/shortage.h"

#define PMU "/sys/bus/event_source/devices/uprobe"

/* How much of the stack is sampled for an address that is only known at the hit. */
#define STACK_SAMPLE 2048
#define LARGEST_STACK_SAMPLE 16384

struct pmu {
	struct event_source source;
	uint32_t type;
	uint8_t ref_ctr_shift; /* where in `config` the PMU wants ref_ctr_offset */
};

static struct pmu *pmu_of(struct event_source *source)
{
	return container_of(source, struct pmu, source);
}

/* The file reads like "config:32-63". */
static void read_ref_ctr_format(struct pmu *pmu)
{
	static const char member[] = "config:";
	AUTO_VEC struct bytes text = {0};
	char *at;

	if (bytes_read_file(&text, PMU "/format/ref_ctr_offset") < 0 ||
	    strncmp((char *)text.items, member, strlen(member)) != 0)
		return;

	unsigned long first = strtoul((char *)text.items + strlen(member), &at, 10);
	unsigned long last = *at == '-' ? strtoul(at + 1, NULL, 10) : first;

	if (first <= last && last < 64) {
		pmu->ref_ctr_shift = (uint8_t)first;
		pmu->source.ref_ctr_bits = (uint8_t)(last - first + 1);
	}
}

static int find_pmu(struct pmu *pmu, struct error *err)
{
	AUTO_VEC struct bytes text = {0};
	int result = bytes_read_file(&text, PMU "/type");

	if (result == -ENOENT)
		return fail(err, ENOTSUP,
			    "there is no " PMU "; it takes sysfs, and CONFIG_UPROBE_EVENTS");
	if (result < 0)
		return fail_system(err, -result, "cannot read " PMU "/type");
	pmu->type = (uint32_t)strtoul((char *)text.items, NULL, 10);
	shortage_watch();
	read_ref_ctr_format(pmu);
	if ((result = shortage_check("cannot read the uprobe PMU's format", err)) < 0)
		return result;
	if (!pmu->source.ref_ctr_bits)
		return fail(err, ENOTSUP,
			    "the uprobe PMU has no ref_ctr_offset, which takes Linux 4.20");

	/* The kernel checks privilege before it misses the path, so an empty event tests that. */
	struct perf_event_attr empty = perf_attributes(pmu->type, 0);
	AUTO_CLOSE int fd = perf_open(&empty, 0, -1);

	if (fd == -EACCES || fd == -EPERM)
		return fail(err, EACCES, "the uprobe PMU takes CAP_SYS_ADMIN; run as root");
	return 0;
}

static int open_pmu(struct uprobe_set *uprobes, struct event_source **out, struct error *err)
{
	AUTO_FREE struct pmu *pmu = malloc(sizeof(*pmu));

	if (!pmu)
		return fail_memory(err);
	*pmu = (struct pmu){.source = {&pmu_source, uprobes, .definitions.fd = -1}};

	int result = find_pmu(pmu, err);

	if (result == 0)
		*out = &take_pointer(pmu)->source;
	return result;
}

static void close_pmu(struct event_source *source)
{
	free(pmu_of(source));
}

/* Gives the distance of an address from the stack pointer, if that is fixed. */
static bool is_on_stack(const struct site_program *program, ir_ref address, uint64_t *offset)
{
	const struct ir_node *base =
		&program->code.nodes[site_program_without_offset(program, address, offset)];

	return base->op == IR_REGISTER && base->number == uprobe_sp()->dwarf;
}

static bool is_left_out(const struct ir_node *node)
{
	return node->op == IR_REGISTER && uprobe_register((uint16_t)node->number) &&
	       uprobe_register((uint16_t)node->number)->only_tracefs;
}

static bool is_not_load_bias(void *context, const struct site_program *program, ir_ref ref)
{
	(void)context;
	return program->code.nodes[ref].op != IR_CONTEXT ||
	       program->code.nodes[ref].context != CONTEXT_LOAD_BIAS;
}

static const char *cannot_sample(void *context, const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = &program->code.nodes[ref];
	uint64_t offset;

	(void)context;
	if (is_left_out(node))
		return "the perf backend's samples do not have the flags";
	if (node->op == IR_CONTEXT && node->context == CONTEXT_COMM)
		return "the perf backend's samples do not have the thread's name";
	if (node->op != IR_LOAD && node->op != IR_TEXT)
		return NULL;
	if (program->code.nodes[node->operands[0]].op != IR_SELECT &&
	    !site_program_visit(program, node->operands[0], is_not_load_bias, NULL))
		return "the perf backend samples only the stack, and this lies in the file's data";
	if (is_on_stack(program, node->operands[0], &offset) && offset >= LARGEST_STACK_SAMPLE)
		return "the perf backend samples the stack only just above the stack pointer";
	return NULL;
}

static bool prepare(struct event_source *source, struct uprobe *uprobe)
{
	struct site_spec *spec = uprobe->spec;
	const struct site_program *program = plan_program(&spec->plan);

	uprobe->listed->fault_text = "is not in the sample";
	for (size_t i = 0; i < program->counts.fields; i++)
		if (program->fields[i].role == FIELD_OWN &&
		    is_left_out(&program->code.nodes[program->fields[i].value]))
			uprobe_give_up(source->uprobes, uprobe,
				       "the flags decide where this branch goes, and the perf "
				       "backend's samples do not have them");
	return sample_give_up_values(&spec->plan, cannot_sample, NULL);
}

static bool admit(struct event *event, const struct uprobe *uprobe)
{
	(void)uprobe;
	return event->uprobes.count == 0;
}

static bool sample_for(void *context, const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = &program->code.nodes[ref];
	struct perf_event_attr *attributes = context;
	uint64_t offset;

	if (node->op == IR_REGISTER)
		sample_register(attributes, (uint16_t)node->number);
	if (node->op != IR_LOAD && node->op != IR_TEXT)
		return true;

	/* A pointer that is read from the stack is likely to lead to somewhere above it. */
	bool is_fixed = is_on_stack(program, node->operands[0], &offset);
	uint64_t size =
		is_fixed ? align_up(offset + 8, 8) : attributes->sample_stack_user % STACK_SAMPLE;

	if (!is_fixed || node->op == IR_TEXT)
		size += STACK_SAMPLE;
	attributes->sample_stack_user = MAX(attributes->sample_stack_user, (uint32_t)size);
	return true;
}

static int define(struct event_source *source, struct event *event, struct error *err)
{
	const struct uprobe *uprobe = event->uprobes.items[0];
	struct perf_event_attr *attributes = &event->attributes;

	(void)err;
	snprintf(event->path, sizeof(event->path), "/proc/thread-self/fd/%d", uprobe->fd);
	*attributes = perf_attributes(pmu_of(source)->type,
				      uprobe->ref_ctr_offset << pmu_of(source)->ref_ctr_shift);
	attributes->uprobe_path = (uintptr_t)event->path;
	attributes->probe_offset = uprobe->file_offset;
	attributes->sample_type |= PERF_SAMPLE_REGS_USER;
	sample_register(attributes, uprobe_pc()->dwarf);
	sample_register(attributes, uprobe_sp()->dwarf);
	if (uprobe->spec) {
		site_program_visit_captures(plan_program(&uprobe->spec->plan), sample_for,
					    attributes);
		sample_stack(attributes, &uprobe->spec->plan.stack);
	}
	if (attributes->sample_stack_user)
		attributes->sample_type |= PERF_SAMPLE_STACK_USER;
	return 0;
}

static void undefine(struct event_source *source, const struct event *event)
{
	(void)source;
	(void)event;
}

static bool read_sample(const struct event_source *source, const struct event *event,
			const struct perf_record *sample, struct snapshot *out)
{
	struct cursor cursor = cursor_over(sample->body, sample->size, HOST_BIG_ENDIAN);

	(void)source;
	out->piece_count = 0;
	if (event->uprobes.count == 0 || !sample_read(event, &cursor, out))
		return false;
	out->uprobe = event->uprobes.items[0];
	out->pc = out->registers[uprobe_pc()->sample_bit];
	return true;
}

/* An inherited event of this PMU makes the target's fork fail, so it is opened for everybody. */
const struct event_source_ops pmu_source = {
	.kind = SDTRACE_BACKEND_PERF,
	.has_uprobe_per_cpu = true,
	.open = open_pmu,
	.close = close_pmu,
	.prepare = prepare,
	.admit = admit,
	.define = define,
	.undefine = undefine,
	.read = read_sample,
};
