/* The steps that go into the runtime. */
#include "jit/x86_64/builder.h"

static void emit_visit(struct builder *b, uint32_t label)
{
	emit_lea_address(&b->e, R9, emit_here(&b->e));

	size_t back = emit_forward(&b->e);

	emit_jump(&b->e, b->request->runtime + label);
	emit_land(&b->e, back);
}

void emit_argument(struct builder *b, uint64_t argument)
{
	emit_constant(&b->e, RCX, argument);
}

void emit_routine(struct builder *b, uint32_t routine)
{
	emit_constant(&b->e, RDI, b->request->link);
	emit_lea_address(&b->e, R11, b->request->runtime + routine);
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
