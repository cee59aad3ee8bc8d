/* The operations of DWARF that name a register or an address. */
#pragma once

#include "dwarf/machine.h"

bool push_register(struct machine *machine, uint64_t number, uint64_t offset);

/* What the linker discarded is left at address 0. */
bool push_address(struct machine *machine, uint64_t link_address);

bool push_indexed(struct machine *machine, const Dwarf_Op *op, bool is_address);
bool push_frame_address(struct machine *machine);
bool push_frame_base(struct machine *machine);
bool make_thread_local(struct machine *machine);
