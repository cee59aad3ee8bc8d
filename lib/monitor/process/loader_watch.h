/*
 * Which of the dynamic loader's steps stop its thread. loader.h says what they are for. Two of its
 * hooks can be muted by a word in the link, which changes no code, and so needs no stop of the
 * world.
 */
#pragma once

#include "monitor/process/address_space.h"

/* Whether nothing has to be done for this file when it is loaded or unloaded. */
bool loader_watch_can_ignore(const struct address_space *space, const struct file *file);

/* Whether the loader could unload the module, and we would have to hear of that. */
bool loader_watch_covers(const struct address_space *space, const struct module *module);

/* Brings the choice up to date with the modules and with what is armed. */
void loader_watch_update(struct address_space *space);
