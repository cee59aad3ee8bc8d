/* The FILE part of a probe: which mapped files it stands for. */
#pragma once

#include "object/object.h"
#include "probe/glob.h"

/* The size tells a file from a later one that was given its inode number. All zeroes is none. */
struct file_identity {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
};

/* All that a file can be recognised by. */
struct file_names {
	const char *path;
	const char *soname; /* or NULL */
	struct file_identity identity;
};

/* The strings are the object's. */
struct file_names file_names_of(const struct object *object);

struct file_rule {
	struct glob glob;	       /* no text: every file */
	struct file_identity identity; /* these two once it is bound */
	char *real_path;	       /* or NULL */
};

bool file_rule_is_path(const struct file_rule *rule);
bool file_rule_matches(const struct file_rule *rule, const struct file_names *file);

/* From now on the rule matches this file under any name, and any file that takes its place. */
int file_rule_bind(struct file_rule *rule, const struct object *object, struct error *err);

void file_rule_free(struct file_rule *rule);
