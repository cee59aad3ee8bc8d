#include "dwarf/type_sequences.h"

#include "base/text.h"
#include "dwarf/die.h"
#include "dwarf/type_index.h"
#include "dwarf/type_members.h"

#define ATTRIBUTE_GO_KIND 0x2900
#define GO_KIND_SLICE 23
#define GO_KIND_STRING 24

#define WORD CONVENTION_WORD

/* ---- C++'s strings, whose layouts their libraries' ABIs fix ---- */

static const struct string_layout {
	const char *name;
	enum sequence_form form;
	uint8_t pointer_word, length_word, words;
} string_layouts[] = {
	{"std::__cxx11::basic_string<", SEQUENCE_COUNTED, 0, 1, 4},
	{"std::basic_string<", SEQUENCE_SHARED, 0, 0, 1},
	{"std::basic_string_view<", SEQUENCE_COUNTED, 1, 0, 2},
	{"std::__1::basic_string<", SEQUENCE_SHORT, 2, 1, 3},
	{"std::__1::basic_string_view<", SEQUENCE_COUNTED, 0, 1, 2},
};

static const struct {
	const char *name;
	uint8_t size;
} characters[] = {
	{"char,", 1}, {"char8_t,", 1}, {"char16_t,", 2}, {"char32_t,", 4}, {"wchar_t,", 4},
};

/* Another allocator may have a state, which moves the rest. */
static bool has_usual_layout(const struct string_layout *layout, const struct type_facts *facts)
{
	if (!facts->is_declaration)
		return facts->size == (uint64_t)layout->words * WORD;
	return strstr(layout->name, "_view<") || strstr(facts->name, " std::allocator<") ||
	       strstr(facts->name, " std::__1::allocator<");
}

static bool is_cxx_string(const char *name, const struct type_facts *facts, struct sequence *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(string_layouts); i++) {
		const struct string_layout *layout = &string_layouts[i];

		if (!starts_with(name, layout->name) || !has_usual_layout(layout, facts))
			continue;
		for (size_t j = 0; j < ARRAY_SIZE(characters); j++) {
			if (!starts_with(name + strlen(layout->name), characters[j].name))
				continue;
			*out = (struct sequence){
				.form = layout->form,
				.pointer_offset = (uint64_t)layout->pointer_word * WORD,
				.length_offset = (uint64_t)layout->length_word * WORD,
				.element = {.kind = TYPE_INTEGER,
					    .size = characters[j].size,
					    .text_unit = characters[j].size},
				.is_text = true,
			};
			return true;
		}
	}
	return false;
}

/* ---- The others, whose members DWARF places ---- */

static const struct known_sequence {
	const char *name;	      /* how the type's own name starts */
	const char *qualified;	      /* how its qualified name starts, if that matters */
	const char *pointer, *length; /* a path ends at the first word that it meets */
	enum sequence_form form;
	bool is_text;
} known_sequences[] = {
	{"&str", NULL, "data_ptr", "length", SEQUENCE_COUNTED, true},
	{"&mut str", NULL, "data_ptr", "length", SEQUENCE_COUNTED, true},
	{"alloc::boxed::Box<str,", NULL, "data_ptr", "length", SEQUENCE_COUNTED, true},
	{"&std::path::Path", NULL, "data_ptr", "length", SEQUENCE_COUNTED, true},
	{"&std::ffi::os_str::OsStr", NULL, "data_ptr", "length", SEQUENCE_COUNTED, true},
	{"&[", NULL, "data_ptr", "length", SEQUENCE_COUNTED, false},
	{"&mut [", NULL, "data_ptr", "length", SEQUENCE_COUNTED, false},
	{"alloc::boxed::Box<[", NULL, "data_ptr", "length", SEQUENCE_COUNTED, false},
	{"String", "alloc::string::String", "vec.buf.inner.ptr.pointer.pointer", "vec.len",
	 SEQUENCE_COUNTED, true},
	{"String", "alloc::string::String", "vec.buf.ptr.pointer.pointer", "vec.len",
	 SEQUENCE_COUNTED, true},
	{"OsString", "std::ffi::os_str::OsString", "inner.inner.buf.inner.ptr.pointer.pointer",
	 "inner.inner.len", SEQUENCE_COUNTED, true},
	{"PathBuf", "std::path::PathBuf", "inner.inner.inner.buf.inner.ptr.pointer.pointer",
	 "inner.inner.inner.len", SEQUENCE_COUNTED, true},
	{"Vec<", "alloc::vec::Vec<", "buf.inner.ptr.pointer.pointer", "len", SEQUENCE_COUNTED,
	 false},
	{"Vec<", "alloc::vec::Vec<", "buf.ptr.pointer.pointer", "len", SEQUENCE_COUNTED, false},
	{"vector<", "std::vector<", "_M_impl._M_start", "_M_impl._M_finish", SEQUENCE_RANGE, false},
	{"vector<", "std::__1::vector<", "__begin_", "__end_", SEQUENCE_RANGE, false},
};

/* Follows "a.b.c" to a word, whose type replaces `facts`. */
static bool find_word(struct type_facts *facts, const char *path, uint64_t *offset)
{
	for (*offset = 0; *path && type_has_members(facts);) {
		size_t length = strcspn(path, ".");
		struct member_path found;
		char name[16] = "";

		memcpy(name, path, MIN(length, sizeof(name) - 1));
		if (type_find_member(NULL, facts, name, &found) != MEMBER_IS_FOUND)
			return false;
		for (size_t i = 0; i < found.count; i++) {
			if (found.steps[i].role != MEMBER_PLAIN &&
			    found.steps[i].role != MEMBER_BASE)
				return false;
			*offset += found.steps[i].offset;
		}
		*facts = type_facts(found.steps[found.count - 1].type);
		path += length + (path[length] == '.');
	}
	return type_is_scalar(facts) && facts->size == WORD;
}

static bool find_words(const struct type_facts *facts, const struct known_sequence *known,
		       struct sequence *out)
{
	struct type_facts pointer = *facts, length = *facts;

	*out = (struct sequence){.form = known->form, .is_text = known->is_text};
	if (!find_word(&pointer, known->pointer, &out->pointer_offset) ||
	    !find_word(&length, known->length, &out->length_offset) || !type_is_pointer(&pointer))
		return false;
	out->element = type_facts(type_target(&pointer));
	/* Rust's Path and OsStr are structs around their bytes. */
	if (out->is_text && out->element.kind == TYPE_STRUCT && starts_with(facts->name, "&std::"))
		out->element = (struct type_facts){.kind = TYPE_INTEGER, .size = 1};
	return !out->is_text || out->element.size == 1;
}

/* Rust's Vec has a pointer to bytes, whatever it holds. */
static struct type first_template_argument(const struct type_facts *facts)
{
	Dwarf_Die die = type_die(facts->type), argument;

	die_each_child(child, &die)
		if (dwarf_tag(&child) == DW_TAG_template_type_parameter &&
		    die_type(&child, &argument))
			return type_from_die(&argument);
	return (struct type){0};
}

static bool has_qualified_name(struct object *object, const struct type_facts *facts,
			       const char *start)
{
	const char *name = type_qualified_name(object, facts);

	return name && starts_with(name, start);
}

static bool is_go_sequence(const struct type_facts *facts, struct sequence *out)
{
	static const struct known_sequence string = {.pointer = "str",
						     .length = "len",
						     .is_text = true},
					   slice = {.pointer = "array", .length = "len"};
	Dwarf_Die die = type_die(facts->type);
	uint64_t kind = die_number(&die, ATTRIBUTE_GO_KIND, 0);

	if ((kind != GO_KIND_STRING && kind != GO_KIND_SLICE) ||
	    !find_words(facts, kind == GO_KIND_STRING ? &string : &slice, out))
		return false;
	out->is_go_string = kind == GO_KIND_STRING;
	return true;
}

bool type_sequence(struct object *object, const struct type_facts *facts, struct sequence *out)
{
	if (facts->kind != TYPE_STRUCT || !facts->name)
		return false;
	if (starts_with(facts->name, "basic_string")) {
		const char *name = type_qualified_name(object, facts);

		return name && is_cxx_string(name, facts, out);
	}
	if (is_go_sequence(facts, out))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(known_sequences); i++) {
		const struct known_sequence *known = &known_sequences[i];

		if (!starts_with(facts->name, known->name) || !find_words(facts, known, out) ||
		    (known->qualified && !has_qualified_name(object, facts, known->qualified)))
			continue;
		if (starts_with(facts->name, "Vec<"))
			out->element = type_facts(first_template_argument(facts));
		return true;
	}
	return false;
}

/* Another deleter may have a state, or a pointer of its own kind. */
struct type type_owned(struct object *object, const struct type_facts *facts)
{
	bool is_unique = facts->kind == TYPE_STRUCT && facts->size == WORD && facts->name &&
			 starts_with(facts->name, "unique_ptr<") &&
			 strstr(facts->name, "::default_delete<");
	bool is_shared = facts->kind == TYPE_STRUCT && facts->size == (uint64_t)2 * WORD &&
			 facts->name && starts_with(facts->name, "shared_ptr<");

	if (!(is_unique || is_shared) || !has_qualified_name(object, facts, "std::"))
		return (struct type){0};

	struct type owned = first_template_argument(facts);
	struct type_facts array = type_facts(owned);

	return array.kind == TYPE_ARRAY ? type_target(&array) : owned;
}

bool type_is_borrowed(const struct type_facts *facts)
{
	return facts->kind == TYPE_REFERENCE ||
	       (facts->kind == TYPE_POINTER && facts->name && facts->name[0] == '&');
}
