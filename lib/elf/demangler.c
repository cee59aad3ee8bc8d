/*
 * libiberty bounds the depth of its recursion, but not its work: a mangled name refers back to its
 * own parts, so a hundred bytes can stand for terabytes. Most of that work prints text, so the
 * callback jumps out once there is too much. Names that could drive one of the two loops that print
 * nothing are dealt with beforehand.
 */
#include "elf/demangler.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares it again, differently */
#include <demangle.h>
#include <setjmp.h>

#include "base/vec.h"

#define USUAL_SIZE 256

struct output {
	struct bytes text;
	int result;
	jmp_buf way_out;
	bool is_rust;
	const char *given; /* what libiberty reads, in place of `original` */
	const char *original;
	size_t length; /* of either text */
};

static void take_piece(const char *piece, size_t size, void *context)
{
	struct output *output = context;
	size_t offset = (uintptr_t)piece - (uintptr_t)output->given;

	if (size == 0)
		return;
	if (offset < output->length)
		piece = output->original + offset;
	if (output->result == 0 && output->text.count + size > DEMANGLED_MAX)
		output->result = -EINVAL;
	if (output->result == 0 && !bytes_append(&output->text, piece, size))
		output->result = -ENOMEM;
	/*
	 * libiberty may hold memory while it prints a Rust identifier, and jumping out would leak
	 * that, so the jump waits for the next punctuation.
	 */
	if (output->result < 0 && !(output->is_rust && (is_word_char(*piece) || *piece & 0x80)))
		longjmp(output->way_out, 1);
}

static NEVER_INLINE bool run(struct output *output)
{
	if (setjmp(output->way_out))
		return false;
	return output->is_rust
		       ? rust_demangle_callback(output->given, 0, take_piece, output)
		       : cplus_demangle_v3_callback(output->given, DMGL_PARAMS, take_piece, output);
}

static int collect(const char *original, const char *given, bool is_rust, char **out)
{
	struct output output = {
		.is_rust = is_rust, .given = given, .original = original, .length = strlen(given)};

	if (!vec_reserve(&output.text, USUAL_SIZE))
		output.result = -ENOMEM;
	else if ((!run(&output) || output.text.count == 0) && output.result == 0)
		output.result = -EINVAL;
	if (output.result == 0 && !bytes_append(&output.text, "", 1))
		output.result = -ENOMEM;
	if (output.result < 0)
		vec_free(&output.text);
	*out = (char *)output.text.items;
	return output.result;
}

/* ---- C++ ---- */

#define SEARCHED_MAX (1 << 26)
#define SEQUENCE_DIGITS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct tree {
	const struct demangle_component *nodes;
	size_t capacity;
	size_t budget;
};

/* Whether the part has few enough nodes, when each counts as often as it is referred to. */
static bool is_small(struct tree *tree, const struct demangle_component *node, size_t depth)
{
	/* A kind of leaf that this code does not know has other data in place of child pointers. */
	if ((uintptr_t)node - (uintptr_t)tree->nodes >= tree->capacity * sizeof(*node))
		return true;
	if (tree->budget-- == 0 || depth > DEMANGLE_RECURSION_LIMIT)
		return false;
	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		return true;
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
		return is_small(tree, node->u.s_extended_operator.name, depth + 1);
	case DEMANGLE_COMPONENT_CTOR:
		return is_small(tree, node->u.s_ctor.name, depth + 1);
	case DEMANGLE_COMPONENT_DTOR:
		return is_small(tree, node->u.s_dtor.name, depth + 1);
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return is_small(tree, node->u.s_unary_num.sub, depth + 1);
	default:
		return is_small(tree, node->u.s_binary.left, depth + 1) &&
		       is_small(tree, node->u.s_binary.right, depth + 1);
	}
}

/* Nearly every pack expansion is of a template parameter, perhaps qualified: "DpRKT0_". */
static bool has_intricate_pack(const char *mangled)
{
	for (const char *at = mangled; (at = strstr(at, "Dp"));) {
		at += 2 + strspn(at + 2, "KVRPO");
		if (*at != 'T')
			return true;
		at += 1 + strspn(at + 1, "0123456789");
		if (at[0] != '_' || at[1] == 'I')
			return true;
	}
	return strstr(mangled, "sp") || strstr(mangled, "sZ");
}

/* At worst, each substitution, such as "S1_", repeats all that precedes it. */
static bool has_few_substitutions(const char *mangled)
{
	uint64_t size = 0;

	for (const char *at = mangled; *at && size <= SEARCHED_MAX; at++, size++)
		if (*at == 'S' && at[1 + strspn(at + 1, SEQUENCE_DIGITS)] == '_')
			size *= 2;
	return size <= SEARCHED_MAX;
}

/*
 * Before libiberty prints a pack expansion or a pack's size, it searches the whole pattern and
 * prints nothing meanwhile, so the limit on the text would not stop it.
 */
static bool has_bounded_packs(const char *mangled, size_t length)
{
	if (!has_intricate_pack(mangled) || has_few_substitutions(mangled))
		return true;
	/*
	 * cplus_demangle_v3_components() parses an unresolved name ("sr") by an uninitialised flag,
	 * so the tree of such a name cannot be checked.
	 */
	if (strstr(mangled, "sr"))
		return false;

	AUTO_FREE void *nodes = NULL;
	const struct demangle_component *root =
		cplus_demangle_v3_components(mangled, DMGL_PARAMS, &nodes);

	return root && is_small(&(struct tree){nodes, 2 * length, DEMANGLED_MAX}, root, 0);
}

int demangle_cxx(const char *mangled, char **out)
{
	size_t length = strlen(mangled);

	*out = NULL;
	/*
	 * libiberty limits the length too when it demangles, but not in
	 * cplus_demangle_v3_components(), which has_bounded_packs() calls.
	 */
	if (length > DEMANGLE_RECURSION_LIMIT / 2 || !has_bounded_packs(mangled, length))
		return -EINVAL;
	return collect(mangled, mangled, false, out);
}

/* ---- Rust ---- */

/*
 * After F or D, "G" and a number bind that many lifetimes, and libiberty counts up to the number
 * even in a part that it does not print. No real name binds thousands, so before a large number the
 * letter belongs to an identifier or a hash. A lower-case "g" parses as well in those, and is an
 * error anywhere else.
 */
static void defuse_binders(char *name)
{
	for (char *at = name + 1; (at = strchr(at, 'G')); at++)
		if ((at[-1] == 'F' || at[-1] == 'D') && strnlen(at + 1, 3) == 3 &&
		    !memchr(at + 1, '_', 3))
			*at = 'g';
}

int demangle_rust(const char *mangled, char **out)
{
	*out = NULL;
	if (strlen(mangled) > DEMANGLED_MAX)
		return -EINVAL;
	/* In the older scheme a name ends with a hash, which nearly all of C++'s lack. */
	if (!starts_with(mangled, "_R"))
		return strstr(mangled, "17h") ? collect(mangled, mangled, true, out) : -EINVAL;

	AUTO_FREE char *copy = strdup(mangled);

	if (!copy)
		return -ENOMEM;
	defuse_binders(copy);
	return collect(mangled, copy, true, out);
}
