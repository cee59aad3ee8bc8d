/* The FILE part of a probe: which mapped files it stands for. */
#pragma once

#include "elf/object.h"
#include "lang/glob.h"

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

/* The result borrows the object's strings. */
struct file_names file_names_of(const struct object *object);

struct file_rule {
	struct glob glob;	       /* without text, it matches every file */
	struct file_identity identity; /* file_rule_bind() sets this and `real_path` */
	char *real_path;	       /* or NULL */

	/* file_rule_anchor() sets the next three members. */
	char *folder;	      /* the real path for the start of `glob`, with a final slash */
	size_t folder_length; /* of that start */
	VEC(char *) linked;   /* the real paths of the files that matched then */
};

bool file_rule_is_path(const struct file_rule *rule);
bool file_rule_is_relative_glob(const struct file_rule *rule);
bool file_rule_matches(const struct file_rule *rule, const struct file_names *file);

/* From now on the rule matches this file under any name, and any file that takes its place. */
int file_rule_bind(struct file_rule *rule, const struct object *object, struct error *err);

/* From now on a relative path with wildcards starts at that folder, which may be AT_FDCWD. */
int file_rule_anchor(struct file_rule *rule, int directory_fd, struct error *err);

void file_rule_free(struct file_rule *rule);
