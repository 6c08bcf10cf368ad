#include "base/json.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

/* Deeper values share a line, so that a row of a table reads as one. */
enum { LAST_INDENTED_DEPTH = 2 };

static void add_quoted(buffer *out, const char *text)
{
	buffer_puts(out, "\"");
	while (*text) {
		uint32_t character = text_next(&text);

		if (character == '"' || character == '\\')
			buffer_printf(out, "\\%c", character);
		else if (text_is_control(character))
			buffer_printf(out, "\\u%04x", character);
		else
			text_put(out, character);
	}
	buffer_puts(out, "\"");
}

static void new_line(buffer *out, size_t depth)
{
	buffer_puts(out, "\n");
	buffer_repeat(out, ' ', 2 * depth);
}

static void begin_value(struct json *json, const char *key)
{
	if (json->has_items)
		buffer_puts(json->out, json->depth > LAST_INDENTED_DEPTH ? ", " : ",");
	if (json->depth && json->depth <= LAST_INDENTED_DEPTH)
		new_line(json->out, json->depth);
	if (key) {
		add_quoted(json->out, key);
		buffer_puts(json->out, ": ");
	}
	json->has_items = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	vec_push(json->out, bracket);
	json->depth++;
	json->has_items = false;
}

void json_close(struct json *json, char bracket)
{
	if (json->has_items && json->depth <= LAST_INDENTED_DEPTH)
		new_line(json->out, json->depth - 1);
	vec_push(json->out, bracket);
	json->has_items = true;
	if (--json->depth == 0)
		buffer_puts(json->out, "\n");
}

void json_null(struct json *json, const char *key)
{
	begin_value(json, key);
	buffer_puts(json->out, "null");
}

void json_string(struct json *json, const char *key, const char *text)
{
	if (!text) {
		json_null(json, key);
		return;
	}
	begin_value(json, key);
	add_quoted(json->out, text);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	buffer_printf(json->out, "%" PRIu64, value);
}

void json_number(struct json *json, const char *key, double value)
{
	if (!isfinite(value)) {
		json_null(json, key);
		return;
	}
	begin_value(json, key);
	buffer_printf(json->out, "%.9g", value);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	buffer_puts(json->out, value ? "true" : "false");
}
