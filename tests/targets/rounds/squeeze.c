/* Work by a real library: zlib, linked into the program, compresses a text and expands it again. */
#include <zlib.h>

#include "../target.h"
#include "rounds.h"

#define WINDOW_BITS 9

static unsigned char text[] = "one round, another round, and a round after that round";

uint64_t work(void)
{
	unsigned char packed[2 * sizeof(text)], unpacked[sizeof(text)];
	z_stream in = {text, sizeof(text), .next_out = packed, .avail_out = sizeof(packed)};
	z_stream out = {packed, sizeof(packed), .next_out = unpacked, .avail_out = sizeof(text)};

	CHECK(deflateInit2(&in, 6, Z_DEFLATED, WINDOW_BITS, 1, Z_DEFAULT_STRATEGY) == Z_OK);
	CHECK(deflate(&in, Z_FINISH) == Z_STREAM_END && deflateEnd(&in) == Z_OK);
	CHECK(inflateInit2(&out, WINDOW_BITS) == Z_OK);
	CHECK(inflate(&out, Z_FINISH) == Z_STREAM_END && inflateEnd(&out) == Z_OK);
	CHECK(memcmp(text, unpacked, sizeof(text)) == 0);
	return fold(in.total_out, crc32(0, packed, in.total_out));
}
