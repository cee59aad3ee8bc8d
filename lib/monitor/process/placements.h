/* Telling the host where each module lies, which it needs for unwinding and for sym(). */
#pragma once

#include <stdint.h>

struct address_space;
struct module;

/* Each of these does nothing unless the host keeps a history of mappings. */

/* Tells the host of the modules that are new to it. */
void placements_announce(struct address_space *space);
void placements_withdraw(struct address_space *space, const struct module *module);

/* Has the host wait for the next message before it unwinds hits from here. Returns the time. */
uint64_t placements_expect(struct address_space *space);
