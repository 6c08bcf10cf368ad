/* Finds the separate debug file of an object, by build id and by .gnu_debuglink. */
#include "object/object.h"

#include "base/text.h"

#include <libdeflate.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* Takes over the path. A file of another build is no companion. */
static bool try_path(struct object *object, char *path, uint32_t checksum)
{
	AUTO_FREE char *owned = path;
	AUTO_PTR(object_close) struct object *found = NULL;

	if (error_ignore(object_open(owned, &found)) || found->file.inode == object->file.inode)
		return false;
	if (*object->build_id
		    ? strcmp(object->build_id, found->build_id) != 0
		    : libdeflate_crc32(0, found->file.bytes, found->file.size) != checksum)
		return false;
	found->has_companion = true;
	object->companion = TAKE(found);
	return true;
}

static bool try_build_id(struct object *object)
{
	const char *id = object->build_id;

	return strlen(id) > 2 &&
	       try_path(object,
			string_format(SYSTEM_DEBUG_DIR "/.build-id/%.2s/%s.debug", id, id + 2), 0);
}

static bool try_debuglink(struct object *object)
{
	struct cursor link = object_section_bytes(object, ".gnu_debuglink");
	const char *name = cursor_string(&link), *path = object->path;
	int folder = (int)(path_base(path) - path);

	cursor_take(&link, link.left - 4);
	uint32_t sum = cursor_u32(&link);

	return !link.failed &&
	       (try_path(object, string_format("%.*s%s", folder, path, name), sum) ||
		try_path(object, string_format("%.*s.debug/%s", folder, path, name), sum) ||
		try_path(object, string_format(SYSTEM_DEBUG_DIR "%.*s%s", folder, path, name),
			 sum));
}

struct object *object_companion(struct object *object)
{
	if (!object->has_companion && !try_build_id(object))
		try_debuglink(object);
	object->has_companion = true;
	return object->companion;
}
