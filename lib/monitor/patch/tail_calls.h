/*
 * Following a tail call through the PLT or a pointer, without touching its return address.
 *
 * Where such a call leads is only known as it happens, but so is the address that it will return
 * to. The trampoline at the jump looks that address up in a table in the arena. If it is new, the
 * thread rings the doorbell, and the monitor stops the world and arms a site there. The thread then
 * comes to the jump again. The reader pairs the two by frame, and leaves the stop out of the time.
 */
#pragma once

#include "monitor/process/address_space.h"

/*
 * For a key that is unknown at the site `departure`: finds the caller's sites, and has them armed.
 */
void tail_calls_learn(struct address_space *space, uint64_t site_address,
		      const struct site *departure, uint64_t key);
