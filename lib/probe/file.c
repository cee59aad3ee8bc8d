#include "probe/file.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

struct file_names file_names_of(const struct object *object)
{
	struct file_names file = {.path = object_path(object),
				  .soname = object_facts(object)->soname};
	struct stat status;

	if (fstat(object_fd(object), &status) == 0)
		file.identity = (struct file_identity){status.st_dev, status.st_ino,
						       (uint64_t)status.st_size};
	return file;
}

bool file_rule_is_path(const struct file_rule *rule)
{
	return rule->glob.text && strchr(rule->glob.text, '/');
}

/* "libruby-3.1.so.3.1" goes by that, "libruby-3.1.so", "libruby-3.1" and "libruby". */
static bool name_matches(const struct glob *glob, const char *name)
{
	for (const char *at = name; *at; at++) {
		size_t length = (size_t)(at - name);
		bool at_suffix = !strncmp(at, ".so", 3) && (at[3] == '\0' || at[3] == '.');
		bool at_version = at[0] == '-' && is_digit(at[1]);

		if ((at_suffix || at_version) && glob_matches(glob, name, length))
			return true;
		if (at_suffix && glob_matches(glob, name, length + 3))
			return true;
	}
	return glob_matches(glob, name, strlen(name));
}

bool file_rule_matches(const struct file_rule *rule, const struct file_names *file)
{
	if (!file_rule_is_path(rule))
		return name_matches(&rule->glob, base_name(file->path)) ||
		       (file->soname && name_matches(&rule->glob, file->soname));
	if (rule->identity.size &&
	    !memcmp(&rule->identity, &file->identity, sizeof(file->identity)))
		return true;
	/* A process keeps the old file after an upgrade, and a container has a copy of its own. */
	if (rule->real_path && !strcmp(rule->real_path, file->path))
		return true;
	return glob_matches(&rule->glob, file->path, strlen(file->path));
}

int file_rule_bind(struct file_rule *rule, const struct object *object, struct error *err)
{
	char link[32];
	char target[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", object_fd(object));

	ssize_t length = readlink(link, target, sizeof(target));
	char *real_path = length > 0 ? strndup(target, (size_t)length) : NULL;

	if (length > 0 && !real_path)
		return fail_memory(err);
	free(rule->real_path);
	rule->real_path = real_path;
	rule->identity = file_names_of(object).identity;
	return 0;
}

void file_rule_free(struct file_rule *rule)
{
	free(rule->glob.text);
	free(rule->real_path);
	*rule = (struct file_rule){0};
}
