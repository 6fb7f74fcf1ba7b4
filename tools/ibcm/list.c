// SPDX-License-Identifier: GPL-2.0
/* ibcm list: a line for each listener and connection. */

#include "ibcm.h"

static const char *const titles[] = {
	"Id", "State", "Device", "Local", "Peer", "Service", "QPNs", "Age", "Retries", "Owner",
	"Waiting for", "Netns", "Cgroup", NULL
};

static struct words short_service(json_object *id)
{
	if (member(id, "port_space"))
		return words("%s/%s", string(id, "port_space"), string(id, "service_port"));
	if (member(id, "service_mask"))
		return words("0x%016" PRIx64 "/%s", number(id, "service_id"),
			     string(id, "service_mask"));
	return words("%s", string(id, "service_id"));
}

static struct words qpns(json_object *local, json_object *remote)
{
	if (!member(local, "qpn") && !member(remote, "qpn"))
		return words("-");
	return words("%s>%s", member(local, "qpn") ? string(local, "qpn") : "?",
		     member(remote, "qpn") ? string(remote, "qpn") : "?");
}

static void add_row(json_object *id, struct table *table)
{
	json_object *local = member(id, "local"), *remote = member(id, "remote");
	bool listens = is(id, "state", "listen");

	add_cell(table, string(local, "id"));
	add_coloured_cell(table, colour_of_state(string(id, "state")),
			  upper(string(id, "state")).text);
	add_cell(table, place(id).text);
	add_cell(table, listens && !*host(local).text ? "*" : endpoint(local).text);
	add_cell(table, listens ? "*" : endpoint(remote).text);
	add_cell(table, short_service(id).text);
	add_cell(table, qpns(local, remote).text);
	add_cell(table, member(id, "age_us") ? duration(number(id, "age_us")).text : "");
	add_cell(table, string(id, "repeats"));
	add_cell(table, owner_name(id).text);
	add_cell(table, number(id, "backlog") ?
			words("our handler (%s queued)", string(id, "backlog")).text :
			awaited(id).text);
	add_cell(table, netns_name(id));
	add_cell(table, string(id, "cgroup"));
}

/* A listener has a row for each of its users. */
static void add_rows(json_object *id, struct table *table)
{
	size_t users = length(member(id, "users"));

	if (!users)
		add_row(id, table);
	for (size_t i = 0; i < users; i++) {
		choose_user(id, i);
		if (passes_as_it_is(id))
			add_row(id, table);
	}
}

void begin_list(struct table *table)
{
	if (!options.json)
		begin_table(table, titles);
}

void list_one(json_object *id, void *table)
{
	if (options.json)
		print_json_element(id);
	else
		add_rows(id, table);
}

void end_list(struct table *table)
{
	if (options.json)
		end_json_array();
	else
		print_table(table);
}

int run_list(void)
{
	struct table table;

	begin_list(&table);
	dump(IB_CM_NL_CMD_GET_CONNECTION, list_one, &table);
	end_list(&table);
	return EXIT_SUCCESS;
}
