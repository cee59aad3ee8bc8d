/* The steps that go into the runtime. */
#include <sys/auxv.h>

#include "jit/aarch64/builder.h"

#define HWCAP_SCALABLE (1UL << 22)
#define HWCAP2_STREAMING (1UL << 23)

/* Any routine may make a system call, so each is told which vector state that would destroy. */
static void emit_visit(struct builder *b, uint32_t label)
{
	uint64_t features = 0;

	if (getauxval(AT_HWCAP) & HWCAP_SCALABLE && !b->request->small_stack)
		features |= 1U << HAS_SCALABLE_VECTORS;
	if (getauxval(AT_HWCAP2) & HWCAP2_STREAMING)
		features |= 1U << HAS_STREAMING_MODE;
	emit_constant(&b->e, FEATURES, features);

	size_t back = emit_ahead(&b->e, OP_ADR | BACK);

	emit_jump(&b->e, b->request->runtime + label);
	emit_land(&b->e, back);
}

void emit_argument(struct builder *b, uint64_t argument)
{
	emit_constant(&b->e, X2, argument);
}

void emit_routine(struct builder *b, uint32_t routine)
{
	emit_constant(&b->e, X5, b->request->runtime + routine); /* adr would not reach */
	emit_visit(b, runtime_at_enter);
}

size_t emit_skip_if_routine(struct builder *b, bool succeeded)
{
	return emit_jump_ahead_if(&b->e, succeeded ? IF_EQUAL : IF_NOT_EQUAL);
}

void emit_doorbell(struct builder *b)
{
	emit_visit(b, runtime_at_ring_doorbell);
}
