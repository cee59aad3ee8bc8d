/* What the host needs for unwinding: a copy of the stack in each hit, and news of the modules. */
#pragma once

#include "monitor/protocol.h"
#include "object/object.h"

/* How much of the stack a hit copies, unless the host has said. */
#define STACK_IN_TARGET ((size_t)24 << 10) /* it fits the smallest ring of a default pool */
#define STACK_BY_MONITOR ((size_t)256 << 10)

/* Adds the stack to a site's plan, if stacks are wanted and its records can become events. */
void stacks_plan(const struct settings *settings, size_t usual_size, struct site *site);

/* What the host knows a file by. Two opens of an unchanged file under one name give the same. */
uint64_t file_key(const struct object *object);

#define FILE_KEY_NONE 0
#define FILE_KEY_VDSO 1

struct space;
struct module;

/* Each of these does nothing unless stacks are wanted. */

/* Tells the host of the modules that are new to it. */
void stacks_announce(struct space *space);
void stacks_withdraw(struct space *space, const struct module *module);

/* Has the host wait for the next message before it unwinds the space's hits. Returns the time. */
uint64_t stacks_expect_news(struct space *space);
