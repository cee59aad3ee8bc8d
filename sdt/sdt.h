/* SPDX-License-Identifier: MIT */
/*
 * Markers for C99, C++11 and later, with gcc or clang. There is nothing to link or to generate.
 *
 *	SDT_PROBE(provider, name, ...)
 *		A marker with 0 to 12 arguments: integers, enums, pointers, arrays and floats. Each
 *		is evaluated once, in order, traced or not.
 *
 *	SDT_GUARDED_PROBE(provider, name, ...)
 *		The same with a semaphore. The arguments are only evaluated while it is traced.
 *
 *	SDT_SHARED_PROBE(provider, semaphore, name, ...)
 *		A guarded marker that shares its semaphore with all that name the same one.
 *
 *	SDT_ENABLED(provider, semaphore)
 *		Whether a marker with that semaphore is traced. A guarded marker's has its name.
 *
 * Define SDT_DISABLE to compile them all away, arguments included. SDT_AVAILABLE is then 0, as it
 * is on machines other than x86-64 and aarch64. Names that end in an underscore are private.
 */
#ifndef SDT_SDT_H
#define SDT_SDT_H

#if !defined(SDT_DISABLE) && defined(__GNUC__) && defined(__ELF__) && defined(__LP64__) && \
	(defined(__x86_64__) || defined(__aarch64__))
#define SDT_AVAILABLE 1
#else
#define SDT_AVAILABLE 0
#endif

/* The name is the first of the `...`, which ISO C does not allow to be empty. */
#define SDT_PROBE(provider, ...) SDT_MARKER_(PLAIN_, provider, none, __VA_ARGS__)
#define SDT_GUARDED_PROBE(provider, ...) \
	SDT_MARKER_(GUARDED_, provider, SDT_FIRST_(__VA_ARGS__, ~), __VA_ARGS__)
#define SDT_SHARED_PROBE(provider, semaphore, ...) \
	SDT_MARKER_(GUARDED_, provider, semaphore, __VA_ARGS__)
#define SDT_ENABLED(provider, semaphore) SDT_IS_RAISED_(SDT_SEMAPHORE_(provider, semaphore))

/* clang-format off */

/* ---- Lists of arguments ---- */

#define SDT_FIRST_(first, ...) first
#define SDT_QUOTE_(word) #word
#define SDT_TEXT_(word) SDT_QUOTE_(word)
#define SDT_PICK_(name, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, picked, ...) picked

/* SDT_EACH_(F, name, x, y) is F(1, x) F(0, y): the numbers count down. */
#define SDT_EACH_(F, ...) \
	SDT_PICK_(__VA_ARGS__, SDT_MANY_, SDT_MANY_, SDT_MANY_, SDT_MANY_, SDT_12_, SDT_11_, \
		  SDT_10_, SDT_9_, SDT_8_, SDT_7_, SDT_6_, SDT_5_, SDT_4_, SDT_3_, SDT_2_, SDT_1_, \
		  SDT_0_, ~)(F, __VA_ARGS__)
#define SDT_0_(F, name)
#define SDT_1_(F, name, x) F(0, x)
#define SDT_2_(F, name, x, ...) F(1, x) SDT_1_(F, name, __VA_ARGS__)
#define SDT_3_(F, name, x, ...) F(2, x) SDT_2_(F, name, __VA_ARGS__)
#define SDT_4_(F, name, x, ...) F(3, x) SDT_3_(F, name, __VA_ARGS__)
#define SDT_5_(F, name, x, ...) F(4, x) SDT_4_(F, name, __VA_ARGS__)
#define SDT_6_(F, name, x, ...) F(5, x) SDT_5_(F, name, __VA_ARGS__)
#define SDT_7_(F, name, x, ...) F(6, x) SDT_6_(F, name, __VA_ARGS__)
#define SDT_8_(F, name, x, ...) F(7, x) SDT_7_(F, name, __VA_ARGS__)
#define SDT_9_(F, name, x, ...) F(8, x) SDT_8_(F, name, __VA_ARGS__)
#define SDT_10_(F, name, x, ...) F(9, x) SDT_9_(F, name, __VA_ARGS__)
#define SDT_11_(F, name, x, ...) F(10, x) SDT_10_(F, name, __VA_ARGS__)
#define SDT_12_(F, name, x, ...) F(11, x) SDT_11_(F, name, __VA_ARGS__)
#define SDT_MANY_(...) a_marker_takes_at_most_12_arguments;

/* Dots keep a_b:c apart from a:b_c, and from every name in C. */
#define SDT_SEMAPHORE_(provider, name) "sdt_semaphore." SDT_TEXT_(provider) "." SDT_TEXT_(name)

#if !SDT_AVAILABLE

/* The arguments still count as used, so that compiling them away brings no warning. */
#define SDT_MENTION_(i, x) (void)(x);
#define SDT_MARKER_(kind, provider, semaphore, ...) \
	do { if (0) { SDT_EACH_(SDT_MENTION_, __VA_ARGS__) } } while (0)
#define SDT_IS_RAISED_(symbol) 0

#else

/* ---- Types ---- */

/*
 * SDT_DECLARE_ evaluates an argument into a variable. Of that, SDT_VALUE_ is what goes in a
 * register, and SDT_KIND_ is its size: negative if it is signed, and 16 more if it is a float.
 */
#ifdef __cplusplus

extern "C++" {
#include <type_traits>

template <typename T, bool = std::is_enum<T>::value> struct sdt_carrier_ { typedef T type; };
template <typename T> struct sdt_carrier_<T, true> : std::underlying_type<T> {};
template <> struct sdt_carrier_<long double, false> { typedef double type; };
template <> struct sdt_carrier_<decltype(nullptr), false> { typedef const void *type; };

template <typename T> struct sdt_argument_ {
	static_assert((std::is_arithmetic<T>::value || std::is_pointer<T>::value) && sizeof(T) <= 8,
		      "a marker's argument must be a number or a pointer of at most 8 bytes");
	static constexpr int size = sizeof(T);
	static constexpr int kind = std::is_floating_point<T>::value ? size + 16 :
				    std::is_signed<T>::value ? -size : size;
};

template <typename T>
__attribute__((__always_inline__)) inline typename sdt_carrier_<T>::type sdt_carry_(T value)
{
	return static_cast<typename sdt_carrier_<T>::type>(value);
}
}

#define SDT_DECLARE_(i, x) auto sdt_arg##i##_ = ::sdt_carry_((x));
#define SDT_VALUE_(v) v
#define SDT_KIND_(v) ::sdt_argument_<decltype(v)>::kind
#define SDT_IS_POINTER_(v) ::std::is_pointer<decltype(v)>::value

#else

/* The comma lets a bit-field through. */
#define SDT_DECLARE_(i, x) __extension__ __auto_type sdt_arg##i##_ = ((void)0, (x));
#define SDT_IS_LIKE_(v, example) (__builtin_classify_type(v) == __builtin_classify_type(example))
#define SDT_IS_POINTER_(v) SDT_IS_LIKE_(v, (void *)0)
#define SDT_IS_FLOAT_(v) SDT_IS_LIKE_(v, 0.0)

/* A branch that is not chosen has to compile too, hence the stand-ins. */
#define SDT_AS_FLOAT_(v) __builtin_choose_expr(SDT_IS_FLOAT_(v), v, 0.0)
#define SDT_INTEGER_TYPE_(v) \
	__typeof__(__builtin_choose_expr(SDT_IS_FLOAT_(v) || SDT_IS_POINTER_(v), 0U, v))
#define SDT_VALUE_(v) \
	__builtin_choose_expr(SDT_IS_FLOAT_(v) && sizeof(v) != 4, (double)SDT_AS_FLOAT_(v), v)
#define SDT_SIZE_(v) \
	((int)sizeof(__typeof__(SDT_VALUE_(v))) + 0 * (int)sizeof(struct { \
		int a_marker_argument_has_at_most_8_bytes : \
			sizeof(__typeof__(SDT_VALUE_(v))) <= 8 ? 1 : -1; }))
#define SDT_KIND_(v) \
	(SDT_SIZE_(v) * ((double)(SDT_INTEGER_TYPE_(v))-1 < 0 ? -1 : 1) + 16 * SDT_IS_FLOAT_(v))

#endif

/* ---- Machines ---- */

#ifdef __x86_64__

/*
 * The long nop is room for a jump, and the form that Linux can turn into a call. It must not cross
 * a page for that, so the first two are kept within one cache line. No assembler pads with the last
 * nop, so it tells a tracer that the long one is no padding, which a branch could lead to.
 */
#define SDT_ALIGN_ ".p2align 6,,10\n"
#define SDT_NOPS_ \
	".byte 0x90\n" \
	".byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n" \
	".byte 0x0f, 0x1f, 0x40, 0x53\n"
#define SDT_NO_RELOCATION_ "R_X86_64_NONE"
#define SDT_PAGE_SIZE_ "4096"
#define SDT_LOAD_(symbol) \
	"{movzwl " symbol "(%%rip), %0|movzx %0, word ptr [rip + " symbol "]}\n"

/*
 * Whole registers, as gdb does not know all the names of their parts. With -masm=intel the sigil is
 * missing: $ for a constant, which prints alike in two widths, and otherwise %.
 */
#define SDT_PLACE_(v) \
	"{|.ifc %k" v ",%q" v "\n.byte 36\n.else\n.byte 37\n.endif}\n.ascii \"%q" v "\"\n"

#else

#define SDT_ALIGN_ ""
#define SDT_NOPS_ "nop\n"
#define SDT_NO_RELOCATION_ "R_AARCH64_NONE"
#define SDT_PAGE_SIZE_ "65536"
#define SDT_LOAD_(symbol) "adrp %x0, " symbol "\nldrh %w0, [%x0, :lo12:" symbol "]\n"
#define SDT_PLACE_(v) ".ascii \"%" v "\"\n"

#endif

/* Otherwise gcc takes the length of the text for that of the code, and stops inlining. */
#if !defined(__clang__) && __GNUC__ >= 9
#define SDT_ASM_ __asm__ __volatile__ __inline__
#else
#define SDT_ASM_ __asm__ __volatile__
#endif

/* ---- Data ---- */

/* One object for each program or library, however many of its files define it. */
#define SDT_DEFINE_(symbol, section, flags, group, alignment, size) \
	".ifndef " symbol "\n" \
	".pushsection " section ",\"" flags "G\",%%progbits," group ",comdat\n" \
	".weak " symbol "\n" \
	".hidden " symbol "\n" \
	".type " symbol ",%%object\n" \
	".size " symbol "," size "\n" \
	".balign " alignment "\n" \
	symbol ": .zero " size "\n" \
	".popsection\n" \
	".endif\n"

/* A reference that only --gc-sections and --icf see. */
#define SDT_REFER_(from, to) ".reloc " from "," SDT_NO_RELOCATION_ "," to "\n"
#define SDT_KEEP_(symbol) SDT_REFER_(".Lsdt_site%=", symbol)

#if defined(__clang__) ? __clang_major__ >= 13 : __GNUC__ >= 11
#define SDT_RETAINED_ "R"
#else
#define SDT_RETAINED_ ""
#endif

/*
 * A note outlives code that the linker drops or merges: gold then fails, and the others leave a
 * false address. So each site is tied to a byte of its own that is always kept.
 */
#define SDT_ANCHOR_ \
	".pushsection .rodata.sdt_anchors,\"a?" SDT_RETAINED_ "\",%%progbits\n" \
	".Lsdt_anchor%=: .byte 0\n" \
	SDT_REFER_(".Lsdt_anchor%=", ".Lsdt_site%=") \
	".popsection\n" \
	SDT_KEEP_(".Lsdt_anchor%=")

/* Tracers compare this symbol's address with its section's, to see if the file has been moved. */
#define SDT_BASE_ "_.stapsdt.base"

/*
 * Semaphores start on a page of their own. lld and mold would have them share a page of the file
 * with another writable segment, and the kernel would then raise the wrong copy.
 */
#define SDT_PAGE_ "sdt_semaphore_page"
#define SDT_DEFINE_SEMAPHORE_(symbol) \
	SDT_DEFINE_(SDT_PAGE_, ".probes", "aw", SDT_PAGE_, SDT_PAGE_SIZE_, "2") \
	SDT_DEFINE_(symbol, ".probes", "aw", symbol, "2", "2")

#define SDT_IS_RAISED_(symbol) \
	__extension__({ \
		unsigned int sdt_count_; \
		SDT_ASM_(SDT_DEFINE_SEMAPHORE_(symbol) SDT_LOAD_(symbol) : "=r"(sdt_count_)); \
		__builtin_expect(sdt_count_ != 0, 0) != 0; \
	})

/* ---- Sites ---- */

/* Such as "-4@%rdi", and a space unless it is the last. */
#define SDT_DESCRIBE_(i, x) \
	".if %c[k" #i "] > 16\n.byte 32 + %c[k" #i "], 102\n" \
	".else\n.ascii \"%c[k" #i "]\"\n.endif\n" \
	".byte 64\n" SDT_PLACE_("[v" #i "]") ".fill (" #i " + 15) / 16, 1, 32\n"

/* Constants and registers only: not every tracer can follow a symbol or an index into memory. */
#define SDT_OPERANDS_(i, x) \
	, [k##i] "n"(SDT_KIND_(sdt_arg##i##_)), [v##i] "nr"(SDT_VALUE_(sdt_arg##i##_))

/* A tracer may read through a pointer, so stores must neither be dropped nor pass the site. */
#define SDT_FENCE_(i, x) \
	if (SDT_IS_POINTER_(sdt_arg##i##_)) \
		__asm__ __volatile__("" : : "r"(SDT_VALUE_(sdt_arg##i##_)) : "memory");

/* The "?" puts the note in the group of an inline function, so that both are kept or dropped. */
#define SDT_SITE_(provider, semaphore, extra, ...) \
	{ \
		SDT_EACH_(SDT_DECLARE_, __VA_ARGS__) \
		SDT_EACH_(SDT_FENCE_, __VA_ARGS__) \
		SDT_ASM_(SDT_ALIGN_ ".Lsdt_site%=: " SDT_NOPS_ \
			 SDT_DEFINE_(SDT_BASE_, ".stapsdt.base", "a", ".stapsdt.base", "1", "1") \
			 SDT_KEEP_(SDT_BASE_) SDT_ANCHOR_ extra \
			 ".pushsection .note.stapsdt,\"?\",%%note\n" \
			 ".balign 4\n" \
			 ".4byte 8, .Lsdt_end%= - .Lsdt_note%=, %c[type]\n" \
			 ".asciz \"stapsdt\"\n" \
			 ".Lsdt_note%=: .8byte .Lsdt_site%=, " SDT_BASE_ ", " semaphore "\n" \
			 ".asciz \"" SDT_TEXT_(provider) "\"\n" \
			 ".asciz \"" SDT_TEXT_(SDT_FIRST_(__VA_ARGS__, ~)) "\"\n" \
			 SDT_EACH_(SDT_DESCRIBE_, __VA_ARGS__) \
			 ".byte 0\n" \
			 ".Lsdt_end%=: .balign 4\n" \
			 ".popsection\n" \
			 : : [type] "n"(3) SDT_EACH_(SDT_OPERANDS_, __VA_ARGS__)); \
		SDT_EACH_(SDT_FENCE_, __VA_ARGS__) \
	}

#define SDT_PLAIN_(provider, symbol, ...) SDT_SITE_(provider, "0", "", __VA_ARGS__)
#define SDT_GUARDED_(provider, symbol, ...) \
	if (SDT_IS_RAISED_(symbol)) \
		SDT_SITE_(provider, symbol, SDT_DEFINE_SEMAPHORE_(symbol) SDT_KEEP_(SDT_PAGE_), \
			  __VA_ARGS__)
#define SDT_MARKER_(kind, provider, semaphore, ...) \
	do { SDT_##kind(provider, SDT_SEMAPHORE_(provider, semaphore), __VA_ARGS__) } while (0)

#endif

/* clang-format on */

#endif
