// SPDX-License-Identifier: GPL-2.0
/* Reading, building and printing JSON objects. */

#include "ibcm.h"

static json_object *made(json_object *object)
{
	if (!object)
		errx(EXIT_FAILURE, "out of memory");
	return object;
}

json_object *new_object(void)
{
	return made(json_object_new_object());
}

json_object *member(json_object *object, const char *name)
{
	return json_object_object_get(object, name);
}

/* Returns a member that is an object or an array, adding it if need be. */
json_object *child(json_object *object, const char *name, json_type type)
{
	if (!member(object, name))
		set(object, name,
		    type == json_type_array ? json_object_new_array() : new_object());
	return member(object, name);
}

const char *string(json_object *object, const char *name)
{
	return json_object_get_string(member(object, name)) ?: "";
}

/* Ids, P_Keys and the like are hexadecimal strings. */
uint64_t number(json_object *object, const char *name)
{
	json_object *value = member(object, name);

	if (json_object_is_type(value, json_type_string))
		return strtoull(json_object_get_string(value), NULL, 16);
	return json_object_get_uint64(value);
}

bool is(json_object *object, const char *name, const char *value)
{
	return !strcmp(string(object, name), value);
}

void set(json_object *object, const char *name, json_object *value)
{
	if (json_object_object_add(object, name, made(value)))
		errx(EXIT_FAILURE, "out of memory");
}

void set_string(json_object *object, const char *name, const char *value)
{
	set(object, name, json_object_new_string(value));
}

void set_number(json_object *object, const char *name, uint64_t value)
{
	set(object, name, json_object_new_uint64(value));
}

/* If @from lacks it, so will @to. */
void copy_member(json_object *to, json_object *from, const char *name)
{
	if (member(from, name))
		set(to, name, json_object_get(member(from, name)));
	else
		json_object_object_del(to, name);
}

size_t length(json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

json_object *element(json_object *array, size_t index)
{
	return json_object_array_get_idx(array, index);
}

static const char *as_json(json_object *object)
{
	int layout = options.pretty ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0;

	return json_object_to_json_string_ext(object, layout | JSON_C_TO_STRING_NOSLASHESCAPE);
}

void print_json(json_object *object)
{
	puts(as_json(object));
}

static bool in_array;

/* A long list is never held in memory. */
void print_json_element(json_object *object)
{
	printf("%s%s", in_array ? "," : "[", as_json(object));
	in_array = true;
}

void end_json_array(void)
{
	puts(in_array ? "]" : "[]");
}
