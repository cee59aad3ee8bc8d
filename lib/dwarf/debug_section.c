#include "dwarf/debug_section.h"

#include <string.h>

struct cursor debug_section(Dwarf *dwarf, const char *name)
{
	Elf *elf = dwarf_getelf(dwarf);
	const char *ident = elf_getident(elf, NULL);
	size_t names;

	if (!ident || elf_getshdrstrndx(elf, &names) < 0)
		return (struct cursor){.failed = true};
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *own = gelf_getshdr(section, &header)
					  ? elf_strptr(elf, names, header.sh_name)
					  : NULL;

		/* The older kind of compression puts a "z" after the dot. */
		if (!own || own[0] != '.' || strcmp(own + 1 + (own[1] == 'z'), name) != 0 ||
		    (header.sh_flags & SHF_COMPRESSED))
			continue;

		Elf_Data *data = elf_getdata(section, NULL);

		if (data && data->d_buf)
			return cursor_over(data->d_buf, data->d_size,
					   ident[EI_DATA] == ELFDATA2MSB);
	}
	return (struct cursor){.failed = true};
}
