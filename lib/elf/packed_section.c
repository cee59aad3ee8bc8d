#include "elf/packed_section.h"

#include <sys/mman.h>
#define ZLIB_CONST
#include <zlib.h>

#include "elf/sections.h"

/* The unit of unpacking, and a multiple of every page size. */
#define BLOCK ((size_t)64 << 10)

/* A checkpoint takes 40 KiB, and a read decodes half of this much in vain. */
#define BLOCKS_PER_CHECKPOINT 32

#define BEST_RATIO 1032 /* that deflate can reach */

enum block_state {
	BLOCK_ABSENT,
	BLOCK_BORROWED,
	BLOCK_KEPT,
};

struct blocks {
	size_t first, end;
};

struct packed_section {
	const struct object *object;
	struct cursor input;
	uint8_t *contents;
	size_t size;
	uint8_t *states; /* an enum block_state for each block */
	struct blocks borrowed;
	z_stream stream;
	bool is_running; /* the stream is open, and stands at the start of block `position` */
	size_t position;
	const uint8_t *resident;     /* the input before this has been dropped from memory */
	VEC(z_stream *) checkpoints; /* zlib's state points back at its stream, which cannot move */
};

static size_t block_count(const struct packed_section *section)
{
	return (section->size + BLOCK - 1) / BLOCK;
}

/* Returns the size when unpacked, or 0 if it is no zlib stream. */
static uint64_t read_header(const struct object *object, struct cursor *input)
{
	size_t word = object_word_size(object);
	uint64_t type = cursor_unsigned(input, 4);

	cursor_take(input, word - 4); /* padding */

	uint64_t size = cursor_unsigned(input, word);

	cursor_take(input, word); /* the alignment */
	return !input->failed && type == ELFCOMPRESS_ZLIB && size / BEST_RATIO <= cursor_left(input)
		       ? size
		       : 0;
}

struct packed_section *packed_section_open(const struct object *object, const GElf_Shdr *header)
{
	if (!header || header->sh_type == SHT_NOBITS || !(header->sh_flags & SHF_COMPRESSED))
		return NULL;

	struct cursor input = object_cursor(object, header->sh_offset, header->sh_size);
	size_t size = read_header(object, &input);
	struct packed_section *section = size ? malloc(sizeof(*section)) : NULL;

	if (!section)
		return NULL;
	*section = (struct packed_section){.object = object, .input = input, .size = size};

	void *contents = mmap(NULL, block_count(section) * BLOCK, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (contents != MAP_FAILED) {
		/* A huge page would bring in the parts that are not wanted too. */
		madvise(contents, block_count(section) * BLOCK, MADV_NOHUGEPAGE);
		section->contents = contents;
		section->states = calloc(block_count(section), 1);
	}
	if (!section->states)
		packed_section_free(take_pointer(section));
	return section;
}

static void stop_stream(struct packed_section *section)
{
	if (section->is_running)
		inflateEnd(&section->stream);
	section->is_running = false;
}

void packed_section_free(struct packed_section *section)
{
	if (!section)
		return;
	stop_stream(section);
	vec_each(checkpoint, &section->checkpoints) {
		inflateEnd(*checkpoint);
		free(*checkpoint);
	}
	vec_free(&section->checkpoints);
	if (section->contents)
		munmap(section->contents, block_count(section) * BLOCK);
	free(section->states);
	free(section);
}

struct cursor packed_section_contents(const struct packed_section *section)
{
	return cursor_over(section->contents, section->size, section->object->facts.big_endian);
}

/* ---- The stream ---- */

/* The pages of the file would otherwise stay resident, and they are half as large as the output. */
static void drop_used_input(struct packed_section *section)
{
	uintptr_t start = align_down((uintptr_t)section->resident, BLOCK);
	uintptr_t end = align_down((uintptr_t)section->stream.next_in, BLOCK);

	start = MAX(start, (uintptr_t)section->object->image);
	if (!section->object->owns_image || end <= start)
		return;
	madvise(as_pointer(start), end - start, MADV_DONTNEED);
	section->resident = section->stream.next_in;
}

static bool save_checkpoint(struct packed_section *section)
{
	z_stream *copy = vec_reserve(&section->checkpoints, 1) ? malloc(sizeof(*copy)) : NULL;

	if (!copy || inflateCopy(copy, &section->stream) != Z_OK) {
		free(copy);
		return false;
	}
	section->checkpoints.items[section->checkpoints.count++] = copy;
	return true;
}

/* Puts the stream at the block, or as near before it as can be had without decoding. */
static bool seek(struct packed_section *section, size_t block)
{
	size_t count = section->checkpoints.count;
	size_t nearest = count ? MIN(block / BLOCKS_PER_CHECKPOINT, count - 1) : 0;

	if (section->is_running && section->position <= block &&
	    section->position >= nearest * BLOCKS_PER_CHECKPOINT)
		return true;
	stop_stream(section);
	section->stream = (z_stream){.next_in = section->input.at};
	section->is_running =
		Z_OK == (count ? inflateCopy(&section->stream, section->checkpoints.items[nearest])
			       : inflateInit(&section->stream));
	section->position = nearest * BLOCKS_PER_CHECKPOINT;
	section->resident = section->stream.next_in;
	return section->is_running;
}

static bool decode_block(struct packed_section *section, uint8_t *to)
{
	z_stream *stream = &section->stream;
	size_t left = cursor_left(&section->input) - (size_t)(stream->next_in - section->input.at);
	size_t size = MIN(BLOCK, section->size - section->position * BLOCK);

	if (section->position == section->checkpoints.count * BLOCKS_PER_CHECKPOINT &&
	    !save_checkpoint(section))
		return false;
	stream->avail_in = (uInt)MIN(left, UINT32_MAX);
	stream->next_out = to;
	stream->avail_out = (uInt)size;

	int result = inflate(stream, Z_NO_FLUSH);

	/* Only the checksum at the end of the stream shows every kind of damage. */
	bool is_last = ++section->position == block_count(section);

	if (is_last && result == Z_OK)
		result = inflate(stream, Z_FINISH);
	drop_used_input(section);
	return result == (is_last ? Z_STREAM_END : Z_OK) && stream->avail_out == 0;
}

/* The blocks on the way are decoded into the same place. */
static bool unpack(struct packed_section *section, size_t block)
{
	bool ok = seek(section, block);

	while (ok && section->position <= block)
		ok = decode_block(section, section->contents + block * BLOCK);
	if (!ok) {
		stop_stream(section);
		memset(section->contents + block * BLOCK, 0, BLOCK);
	}
	return ok;
}

/* ---- Parts ---- */

static struct blocks blocks_of(const struct packed_section *section, uint64_t offset, uint64_t size)
{
	if (offset >= section->size || size == 0)
		return (struct blocks){0};
	size = MIN(size, section->size - offset);
	return (struct blocks){offset / BLOCK, (offset + size + BLOCK - 1) / BLOCK};
}

static bool fill(struct packed_section *section, struct blocks blocks, enum block_state state)
{
	for (size_t i = blocks.first; i < blocks.end; i++) {
		if (section->states[i] == BLOCK_ABSENT && !unpack(section, i))
			return false;
		section->states[i] = MAX(section->states[i], (uint8_t)state);
	}
	return true;
}

bool packed_section_keep(struct packed_section *section, uint64_t offset, uint64_t size)
{
	return fill(section, blocks_of(section, offset, size), BLOCK_KEPT);
}

bool packed_section_borrow(struct packed_section *section, uint64_t offset, uint64_t size)
{
	struct blocks wanted = blocks_of(section, offset, size);

	for (size_t i = section->borrowed.first; i < section->borrowed.end; i++) {
		if (section->states[i] != BLOCK_BORROWED || (i >= wanted.first && i < wanted.end))
			continue;
		madvise(section->contents + i * BLOCK, BLOCK, MADV_DONTNEED);
		section->states[i] = BLOCK_ABSENT;
	}
	section->borrowed = wanted;
	return fill(section, wanted, BLOCK_BORROWED);
}
