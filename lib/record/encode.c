#include "record/record.h"

#include <limits.h>

/* `fields` stand between the task's ids and the name, which both kinds of record end with. */
static void encode(buffer *out, uint32_t type, const struct record *record, const uint64_t *fields,
		   size_t field_count, const char *name)
{
	size_t length = strnlen(name, PATH_MAX);
	size_t padded = (length + 8) & ~(size_t)7;

	buffer_uint(out, type, 4);
	buffer_uint(out, PERF_RECORD_MISC_USER, 2);
	buffer_uint(out, 16 + field_count * 8 + padded + 24, 2);
	buffer_uint(out, record->pid, 4);
	buffer_uint(out, record->tid, 4);
	for (size_t i = 0; i < field_count; i++)
		buffer_uint(out, fields[i], 8);
	buffer_add(out, name, length);
	buffer_repeat(out, '\0', padded - length);

	buffer_uint(out, record->pid, 4);
	buffer_uint(out, record->tid, 4);
	buffer_uint(out, record->time, 8);
	buffer_uint(out, 0, 8);
}

void record_encode_comm(buffer *out, const struct record *record)
{
	encode(out, PERF_RECORD_COMM, record, NULL, 0, record->comm.name);
}

void record_encode_mmap(buffer *out, const struct record *record)
{
	const struct record_mmap *mmap = &record->mmap;

	/* Device, inode generation, protection and flags are not used. */
	const uint64_t fields[] = { mmap->start, mmap->length, mmap->offset, 0, mmap->inode, 0, 0 };

	encode(out, PERF_RECORD_MMAP2, record, fields, COUNT_OF(fields), mmap->path);
}
