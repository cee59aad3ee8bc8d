/* Names for the shell to complete, and some that it must neither run nor put on a command line. */
#include "target.h"

#define NOTE(provider, name)                                             \
	__asm__ volatile("1: nop\n"                                      \
			 ".pushsection .note.stapsdt,\"\",%note\n"       \
			 ".balign 4\n"                                   \
			 ".4byte 8, 3f - 2f, 3\n"                        \
			 ".asciz \"stapsdt\"\n"                          \
			 "2: .8byte 1b, 0, 0\n"                          \
			 ".asciz \"" provider "\", \"" name "\", \"\"\n" \
			 "3: .balign 4\n"                                \
			 ".popsection\n")

#define FUNCTION(name)                                   \
	__asm__(".pushsection .text\n"                   \
		".balign 4\n"                            \
		".type \"" name "\", %function\n"        \
		"\"" name "\": ret\n"                    \
		".size \"" name "\", . - \"" name "\"\n" \
		".popsection\n")

FUNCTION("sell_one");
FUNCTION("sell_many");
FUNCTION("restock");
FUNCTION("_ZN4shop4Cart3addEi");
FUNCTION("store.(*Server).Serve");
FUNCTION("odd_plain");
FUNCTION("odd`>ran`");
FUNCTION("odd;>ran");

int main(void)
{
	char line[80];

	NOTE("shop", "sale__start");
	NOTE("shop", "sale__done");
	NOTE("shop", "refund");
	NOTE("odd", "plain");
	NOTE("odd", "$(>ran)");
	NOTE("odd", "`>ran`");
	NOTE("odd", "a[$(>ran)]");
	NOTE("odd", "'; >ran; '");
	NOTE("odd", "b\\n>ran");
	NOTE("odd", "\\033[2J");
	NOTE("$(>ran)", "c");
	say("ready");
	hear(line, sizeof(line));
	return 0;
}
