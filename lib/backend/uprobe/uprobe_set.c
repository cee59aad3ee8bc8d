#include "backend/uprobe/uprobe_set.h"

#include <stdio.h>

#define KERNEL_ENOTSUPP 524

void uprobe_set_init(struct uprobe_set *set, struct session *session)
{
	*set = (struct uprobe_set){
		.session = session,
		.registry = {.next_site_id = KERNEL_FIRST_SITE, .by_inode = true},
	};
}

int uprobe_set_add_probe(struct uprobe_set *set, struct error *err)
{
	struct sdtrace_probe *public = set->session->state.probes.items[set->probes.count];
	struct probe model = {.id = public->id,
			      .state = public->state,
			      .raise_only = public->raise_only,
			      .stacks = public->wants.stacks,
			      .symbols_only = public->wants.symbols_only};

	if (!vec_reserve(&set->probes, 1))
		return fail_memory(err);

	int result =
		registry_add_probe(&set->registry, &model, public->text, public->directory_fd, err);

	if (result == 0)
		set->probes.items[set->probes.count++] = (struct uprobe_probe){
			.public = public, .spec = registry_probe(&set->registry, public->id)->spec};
	return result;
}

void uprobe_set_update_states(struct uprobe_set *set)
{
	vec_each(probe, &set->registry.probes)
		(*probe)->state = set->probes.items[(*probe)->id].public->state;
}

void uprobe_set_note_armed(struct uprobe_set *set)
{
	vec_each(probe, &set->probes)
		probe->is_armed = probe_is_wanted(set, probe);
}

struct uprobe_file *uprobe_set_file(const struct uprobe_set *set, const struct file *file)
{
	for (size_t i = set->files.count; i-- > 0;)
		if (set->files.items[i]->file == file)
			return set->files.items[i];
	return NULL;
}

static struct uprobe_file *keep_file(struct uprobe_set *set, struct file *file)
{
	struct uprobe_file *kept = uprobe_set_file(set, file);

	if (kept)
		return kept;
	kept = malloc(sizeof(*kept));
	if (!kept || !vec_push(&set->files, kept)) {
		free(kept);
		return NULL;
	}
	*kept = (struct uprobe_file){.file = file, .fd = object_fd(file->object)};
	file->users++;
	return kept;
}

/*
 * After one failure the session takes no more sites, so the registry, the session and this set
 * always agree on ids.
 */
struct uprobe *uprobe_set_add(struct uprobe_set *set, struct site *site)
{
	struct session_state *state = &set->session->state;
	struct uprobe_file *file = keep_file(set, site->file);
	AUTO_FREE struct uprobe *uprobe = malloc(sizeof(*uprobe));

	if (!file || !uprobe || !vec_reserve(&set->all, 1)) {
		session_out_of_memory(state);
		return NULL;
	}
	session_add_kernel_site(state, site->probe->id, object_path(site->file->object),
				&site->spec);

	struct session_site *listed = session_site(state, site->id);

	if (!listed)
		return NULL;
	*uprobe = (struct uprobe){.id = site->id,
				  .site = site,
				  .listed = listed,
				  .spec = &site->spec,
				  .file = file,
				  .fd = file->fd};
	return set->all.items[set->all.count++] = take_pointer(uprobe);
}

void uprobe_set_mark_stale(struct uprobe_set *set, struct uprobe_file *file)
{
	set->session->state.incomplete = true;
	set->stale_files++;
	file_retire(file->file);
}

int uprobe_set_need_decoder(struct uprobe_set *set, struct error *err)
{
	if (set->registry.decoder)
		return 0;

	int result = decoder_new(&set->registry.decoder, err);

	vec_each(file, &set->registry.files)
		(*file)->decoded.decoder = set->registry.decoder;
	return result;
}

void uprobe_set_report(struct uprobe_set *set)
{
	for (const struct site *site; (site = registry_take_change(&set->registry));)
		session_set_site(&set->session->state, site->id, site->mechanism, site->reason);
}

void uprobe_set_close_files(struct uprobe_set *set)
{
	vec_each(file, &set->files)
		file_close((*file)->file);
}

void uprobe_set_free(struct uprobe_set *set)
{
	vec_each(file, &set->files) {
		map_free(&(*file)->first_uprobes);
		free(*file);
	}
	vec_each(uprobe, &set->all) {
		free((*uprobe)->args);
		free(*uprobe);
	}
	vec_free(&set->probes);
	vec_free(&set->files);
	vec_free(&set->all);
	registry_free(&set->registry);
}

/* ---- One uprobe's fate ---- */

void uprobe_note_armed(struct uprobe_set *set, const struct uprobe *uprobe)
{
	registry_set_mechanism(
		&set->registry, uprobe->site,
		uprobe->site->probe->raise_only ? SDTRACE_SITE_RAISED : SDTRACE_SITE_UPROBE, NULL);
	uprobe_set_report(set);
}

void uprobe_refuse(struct uprobe_set *set, const struct uprobe *uprobe, const char *reason)
{
	if (!uprobe->site)
		return;
	registry_refuse(&set->registry, uprobe->site, reason);
	uprobe_set_report(set);
}

void uprobe_give_up(struct uprobe_set *set, const struct uprobe *uprobe, const char *reason)
{
	char text[200];

	snprintf(text, sizeof(text), "%s; use the jump backend", reason);
	uprobe_refuse(set, uprobe, text);
}

bool uprobe_is_to_blame(int code)
{
	return code == KERNEL_ENOTSUPP || code == EINVAL || code == ENOEXEC || code == EIO ||
	       code == EOPNOTSUPP || code == E2BIG;
}

void uprobe_reject(struct uprobe_set *set, const struct uprobe *uprobe, int code)
{
	struct error why;

	if (code == EINVAL)
		error_set(&why, code,
			  "another tool has a uprobe there with a different ref_ctr_offset "
			  "(semaphore), and the kernel allows only one; stop that tool, or use the "
			  "jump backend");
	else if (code == KERNEL_ENOTSUPP || code == ENOEXEC)
		error_set(&why, code,
			  "the kernel cannot probe this instruction; use the jump backend");
	else
		error_set_system(&why, code, "the kernel refuses a uprobe there");
	uprobe_refuse(set, uprobe, why.text);
}
