/* The sdtrace_file_* calls: the markers or functions of a file or a process, with no tracing. */
#include "api/file_variables.h"
#include "arch/operand_parser.h"
#include "base/map.h"
#include "dwarf/close.h"
#include "dwarf/inline_index.h"
#include "dwarf/lines.h"
#include "dwarf/signature.h"
#include "dwarf/variables.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"
#include "elf/go.h"
#include "elf/open.h"
#include "elf/sdt_notes.h"
#include "elf/symbols.h"
#include "proc/load_bias.h"
#include "proc/mapped_file.h"
#include "proc/maps.h"
#include "proc/refusal.h"
#include "proc/status.h"
#include "proc/threads.h"
#include "resolve/functions.h"
#include "resolve/markers.h"

/* An argument, shared by all of an object's markers that spell it alike. */
struct listed_argument {
	struct sdtrace_argument shown;
	const struct object *object;
	char strings[]; /* its text and its error */
};

struct listed_marker {
	struct sdtrace_marker shown;
	struct object *object;
	const struct note *note;
	const struct listed_argument **arguments; /* parsed on first use */
};

struct sdtrace_file {
	struct error error;
	enum sdtrace_listing listing;
	struct debug_dirs *debug_dirs; /* NULL until there is one; it outlasts each listing */
	VEC(struct object *) objects;  /* only those with something listed stay open */
	VEC(struct listed_marker) markers;
	struct listed_functions functions;
	VEC(char *) warnings;
	struct map arguments;
	struct sdtrace_location location;
	char *signature;
	struct listed_variables variables;
	size_t variables_of; /* the position of their function, plus one */
};

/* A process that is being listed. */
struct target {
	pid_t pid;
	struct maps maps;
	int memory;	 /* a descriptor, or the negative errno that kept it closed */
	bool complained; /* a warning has said that `memory` is closed */
};

static void clear(struct sdtrace_file *file)
{
	vec_each(marker, &file->markers)
		free(marker->arguments);
	vec_each(object, &file->objects)
		object_close(*object);
	vec_each(warning, &file->warnings)
		free(*warning);
	vec_free(&file->markers);
	vec_free(&file->functions);
	vec_free(&file->objects);
	vec_free(&file->warnings);
	map_free_values(&file->arguments);
	free(take_pointer(file->signature));
	listed_variables_free(&file->variables);
	file->variables_of = 0;
}

int sdtrace_file_new(struct sdtrace_file **file)
{
	if (!file)
		return -EINVAL;
	*file = calloc(1, sizeof(**file));
	return *file ? 0 : -ENOMEM;
}

void sdtrace_file_free(struct sdtrace_file *file)
{
	if (!file)
		return;
	clear(file);
	if (file->debug_dirs)
		debug_dirs_free(file->debug_dirs);
	free(file->debug_dirs);
	free(file);
}

const char *sdtrace_file_error(const struct sdtrace_file *file)
{
	return file ? file->error.text : "there is no listing: memory ran out";
}

int sdtrace_file_select(struct sdtrace_file *file, enum sdtrace_listing listing)
{
	if (!file)
		return -EINVAL;
	if (listing != SDTRACE_LIST_MARKERS && listing != SDTRACE_LIST_FUNCTIONS)
		return fail(&file->error, EINVAL, "listing %d is not known", (int)listing);
	file->listing = listing;
	return 0;
}

int sdtrace_file_add_debug_dir(struct sdtrace_file *file, const char *path)
{
	if (!file)
		return -EINVAL;
	if (!file->debug_dirs && !(file->debug_dirs = calloc(1, sizeof(*file->debug_dirs))))
		return fail_memory(&file->error);
	return debug_dirs_add(file->debug_dirs, path, &file->error);
}

static int warn(struct sdtrace_file *file, const struct error *problem)
{
	AUTO_FREE char *copy = strdup(problem->text);

	if (!copy || !vec_reserve(&file->warnings, 1))
		return fail_memory(&file->error);
	file->warnings.items[file->warnings.count++] = take_pointer(copy);
	return 0;
}

static struct listed_marker describe(struct object *object, const struct note *note)
{
	struct sdtrace_marker shown = {
		.file = object_path(object),
		.provider = note->provider,
		.name = note->name,
		.link_address = note->link_address,
		.file_offset = note->file_offset,
		.semaphore = note->semaphore,
		.semaphore_offset = note->semaphore_offset,
		.enabled = -1,
		.dead = note->dead,
	};
	const char *rest = note->arguments, *text;
	size_t length;

	while (operand_next(&rest, &text, &length))
		shown.argument_count++;
	return (struct listed_marker){.shown = shown, .object = object, .note = note};
}

static int add_markers(struct sdtrace_file *file, struct object *object,
		       const struct probe_spec *pattern, struct error *err)
{
	const struct note *notes;
	size_t count;
	int result = object_notes(object, &notes, &count, err);

	if (result == 0 && !vec_reserve(&file->markers, count))
		result = fail_memory(err);
	for (size_t i = 0; result == 0 && i < count; i++)
		if (!pattern || probe_matches_note(pattern, object, &notes[i]))
			file->markers.items[file->markers.count++] = describe(object, &notes[i]);
	return result;
}

static int add_functions(struct sdtrace_file *file, struct object *object,
			 const struct probe_spec *pattern, struct error *err)
{
	if (pattern && !probe_matches_file(pattern, object))
		return 0;
	object_fetch_debug_file(object);
	return functions_list(pattern, object, &file->functions, err);
}

/* Takes over `object`, even on failure. Unless it is `named`, nothing is said if it is stripped. */
static int add_object(struct sdtrace_file *file, struct object *object, bool named,
		      const struct probe_spec *pattern, struct error *err)
{
	size_t before = file->markers.count + file->functions.count;
	bool of_functions = file->listing == SDTRACE_LIST_FUNCTIONS;
	struct error problem;
	int result;

	object_set_debug_dirs(object, file->debug_dirs);
	if (!vec_reserve(&file->objects, 1))
		result = fail_memory(err);
	else
		result = (of_functions ? add_functions : add_markers)(file, object, pattern, err);
	if (result == 0 && named && of_functions && object_is_stripped(object)) {
		const char *go_problem = object_go_names_problem(object);

		error_set(&problem, ENOENT,
			  "%s is stripped of all but its exported names%s%s; install its debug "
			  "package (-dbgsym, -dbg or -debuginfo)%s",
			  object_path(object), go_problem ? ", and " : "",
			  go_problem ? go_problem : "",
			  debuginfod_is_wanted() ? "" : ", or set DEBUGINFOD_URLS");
		result = warn(file, &problem);
	}
	if (file->markers.count + file->functions.count > before)
		file->objects.items[file->objects.count++] = object;
	else
		object_close(object);
	return result;
}

static int read_pattern(struct sdtrace_file *file, const char *text, struct probe_spec **out)
{
	struct error *err = &file->error;

	if (!text)
		return 0;

	int result = file->listing == SDTRACE_LIST_FUNCTIONS
			     ? probe_parse_function_pattern(text, out, err)
			     : probe_parse_pattern(text, out, err);

	return result < 0 ? fail(err, -result, "pattern '%s': %s", text, err->text) : 0;
}

/* The old listing goes last, because the arguments of an open may point into it. */
static int replace(struct sdtrace_file *file, struct sdtrace_file *fresh, int result)
{
	clear(file);
	if (result < 0)
		clear(fresh);
	else
		fresh->error = file->error;
	*file = *fresh;
	return result;
}

int sdtrace_file_open(struct sdtrace_file *file, const char *path, const char *pattern)
{
	if (!file)
		return -EINVAL;

	struct sdtrace_file fresh = {.listing = file->listing, .debug_dirs = file->debug_dirs};
	struct probe_spec *probe = NULL;
	struct object *object;
	int result = read_pattern(&fresh, pattern, &probe);

	if (result == 0 && !path)
		result = fail(&fresh.error, EINVAL, "no path was given");
	if (result == 0)
		result = object_open(path, &object, &fresh.error);
	if (result == 0)
		result = add_object(&fresh, object, true, probe, &fresh.error);
	probe_free(probe);
	return replace(file, &fresh, result);
}

static int complain_of_memory(struct sdtrace_file *file, struct target *target)
{
	struct error problem;

	if (target->complained)
		return 0;
	target->complained = true;
	process_explain_refusal(target->pid, -target->memory, &problem);
	error_set(&problem, problem.code, "semaphore values are unknown: %s", problem.text);
	return warn(file, &problem);
}

/*
 * Reads the semaphores of the markers from `first` on. A file that is loaded twice shows the higher
 * of its values.
 */
static int read_semaphores(struct sdtrace_file *file, size_t first, struct target *target,
			   uint64_t load_bias)
{
	for (size_t i = first; i < file->markers.count; i++) {
		struct sdtrace_marker *marker = &file->markers.items[i].shown;
		uint16_t value;

		if (!marker->semaphore || marker->dead)
			continue;
		if (target->memory < 0)
			return complain_of_memory(file, target);
		if (pread(target->memory, &value, sizeof(value),
			  (off_t)(load_bias + marker->semaphore)) == sizeof(value))
			marker->enabled = MAX(marker->enabled, value);
	}
	return 0;
}

static int add_mapped_file(struct sdtrace_file *file, struct target *target,
			   const struct mapping *mapping, const struct probe_spec *pattern)
{
	size_t first = file->markers.count;
	struct object *object;
	struct error problem;
	uint64_t load_bias;
	int result = mapping_open(target->pid, mapping, &object, &problem);

	if (result == 0)
		result = add_object(file, object, false, pattern, &problem);
	if (result == -ENOMEM || result == -ESRCH)
		return fail(&file->error, -result, "%s", problem.text);
	if (result < 0)
		return result == -ENOEXEC ? 0 : warn(file, &problem);
	if (file->markers.count == first)
		return 0;

	vec_each(other, &target->maps.mappings)
		if (result == 0 && mapping_leads_to_code(&target->maps, other) &&
		    mapping_same_file(other, mapping) &&
		    mapping_load_bias(&target->maps, other, object, &load_bias))
			result = read_semaphores(file, first, target, load_bias);
	return result;
}

static bool is_first_code_of_file(const struct maps *maps, const struct mapping *mapping)
{
	if (!mapping_leads_to_code(maps, mapping))
		return false;
	for (const struct mapping *earlier = maps->mappings.items; earlier < mapping; earlier++)
		if (mapping_leads_to_code(maps, earlier) && mapping_same_file(earlier, mapping))
			return false;
	return true;
}

static int add_process(struct sdtrace_file *file, pid_t pid, const struct probe_spec *pattern)
{
	struct target target = {.pid = pid, .memory = process_open_memory(pid)};
	int result = maps_read(&target.maps, pid, &file->error);

	vec_each(mapping, &target.maps.mappings)
		if (result == 0 && is_first_code_of_file(&target.maps, mapping))
			result = add_mapped_file(file, &target, mapping, pattern);
	close_fd(&target.memory);
	maps_free(&target.maps);
	return result;
}

int sdtrace_file_open_process(struct sdtrace_file *file, pid_t pid, const char *pattern)
{
	if (!file)
		return -EINVAL;

	struct sdtrace_file fresh = {.listing = file->listing, .debug_dirs = file->debug_dirs};
	struct probe_spec *probe = NULL;
	int result = read_pattern(&fresh, pattern, &probe);

	if (result == 0 && pid <= 0)
		result = fail(&fresh.error, EINVAL, "%d is not a process id", pid);
	if (result == 0)
		result = process_check_proc(&fresh.error);
	if (result == 0)
		result = add_process(&fresh, pid, probe);
	probe_free(probe);
	return replace(file, &fresh, result);
}

const struct sdtrace_marker *sdtrace_file_marker(const struct sdtrace_file *file, size_t index)
{
	return file && index < file->markers.count ? &file->markers.items[index].shown : NULL;
}

static struct listed_argument *new_argument(struct object *object, const char *text, size_t length)
{
	struct operand operand;

	object_parse_operand(object, text, length, &operand);

	size_t error_size = strlen(operand.unreadable) + 1;
	struct listed_argument *argument = calloc(1, sizeof(*argument) + length + 1 + error_size);

	if (!argument)
		return NULL;

	const char *error = memcpy(argument->strings + length + 1, operand.unreadable, error_size);

	argument->object = object;
	argument->shown = (struct sdtrace_argument){.text = memcpy(argument->strings, text, length),
						    .error = *error ? error : NULL,
						    .type = operand.type,
						    .size = operand.size};
	return argument;
}

static const struct listed_argument *argument_for(struct sdtrace_file *file, struct object *object,
						  const char *text, size_t length)
{
	uint64_t key = hash_bytes((uintptr_t)object, text, length);
	struct listed_argument *argument;

	for (; (argument = map_get(&file->arguments, key)); key++)
		if (argument->object == object && strncmp(argument->strings, text, length) == 0 &&
		    !argument->strings[length])
			return argument;
	argument = new_argument(object, text, length);
	if (argument && !map_put(&file->arguments, key, argument))
		free(take_pointer(argument));
	return argument;
}

static bool parse_arguments(struct sdtrace_file *file, struct listed_marker *marker)
{
	size_t count = marker->shown.argument_count, length;
	const char *rest = marker->note->arguments, *text;
	AUTO_FREE const struct listed_argument **arguments = calloc(count, sizeof(void *));

	if (!arguments)
		return false;
	for (size_t i = 0; i < count && operand_next(&rest, &text, &length); i++) {
		arguments[i] = argument_for(file, marker->object, text, length);
		if (!arguments[i])
			return false;
	}
	marker->arguments = take_pointer(arguments);
	return true;
}

const struct sdtrace_argument *sdtrace_file_argument(struct sdtrace_file *file, size_t marker_index,
						     size_t index)
{
	if (!file || marker_index >= file->markers.count)
		return NULL;

	struct listed_marker *marker = &file->markers.items[marker_index];

	if (index >= marker->shown.argument_count)
		return NULL;
	if (!marker->arguments && !parse_arguments(file, marker)) {
		error_set(&file->error, ENOMEM, "out of memory");
		return NULL;
	}
	return &marker->arguments[index]->shown;
}

const struct sdtrace_function *sdtrace_file_function(const struct sdtrace_file *file, size_t index)
{
	return file && index < file->functions.count ? &file->functions.items[index].shown : NULL;
}

const char *sdtrace_file_signature(struct sdtrace_file *file, size_t function_index)
{
	if (!file || function_index >= file->functions.count)
		return NULL;
	free(take_pointer(file->signature));

	const struct listed_function *function = &file->functions.items[function_index];

	if (function->shown.is_inlined)
		file->signature =
			object_inlined_signature(function->object, function->inlined_number);
	else if (!function->shown.is_ifunc) /* an IFUNC's DWARF describes the resolver */
		file->signature =
			object_function_signature(function->object, function->shown.link_address);
	return file->signature;
}

const struct sdtrace_variable *sdtrace_file_variable(struct sdtrace_file *file,
						     size_t function_index, size_t index)
{
	if (!file || function_index >= file->functions.count)
		return NULL;

	const struct listed_function *function = &file->functions.items[function_index];

	if (file->variables_of != function_index + 1) {
		listed_variables_free(&file->variables);
		file->variables_of = function_index + 1;
		if (!function->shown.is_inlined && !function->shown.is_ifunc &&
		    !variables_list(function->object, function->shown.link_address,
				    &file->variables)) {
			listed_variables_free(&file->variables);
			error_set(&file->error, ENOMEM, "out of memory");
		}
	}
	return index < file->variables.count ? &file->variables.items[index] : NULL;
}

const char *sdtrace_file_warning(const struct sdtrace_file *file, size_t index)
{
	return file && index < file->warnings.count ? file->warnings.items[index] : NULL;
}

static const struct sdtrace_location *locate(struct sdtrace_location *location,
					     struct object *object, uint64_t link_address,
					     bool with_line)
{
	struct symbol function;

	*location = (struct sdtrace_location){0};
	if (object_function_at(object, link_address, &function))
		location->function = function.name;
	if (with_line)
		object_line_at(object, link_address, &location->source, &location->line);
	return location;
}

const struct sdtrace_location *sdtrace_file_locate(struct sdtrace_file *file, size_t index,
						   bool with_line)
{
	if (file && index < file->markers.count)
		return locate(&file->location, file->markers.items[index].object,
			      file->markers.items[index].shown.link_address, with_line);
	if (file && index < file->functions.count)
		return locate(&file->location, file->functions.items[index].object,
			      file->functions.items[index].shown.link_address, with_line);
	return NULL;
}
