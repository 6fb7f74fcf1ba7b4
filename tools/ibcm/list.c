// SPDX-License-Identifier: GPL-2.0
/* ibcm list: a line for each listener and connection. */

#include "ibcm.h"

enum column { ID, STATE, DEVICE, LOCAL, PEER, SERVICE, QPNS, AGE, RETRIES, OWNER, WAITS, COLUMNS };

static const char *const titles[COLUMNS] = {
	"Id", "State", "Device", "Local", "Peer", "Service", "QPNs", "Age", "Retries", "Owner",
	"Waiting for",
};

/* The widths are known only at the end, so the cells are kept until then. */
struct table {
	FILE *cells;			/* strings, each with its NUL */
	int widths[COLUMNS];
	unsigned int column;
};

static void add_cell(struct table *table, const char *text)
{
	int *width = &table->widths[table->column];
	int size = fprintf(table->cells, "%s%c", *text ? text : "-", '\0') - 1;

	if (size > *width)
		*width = size;
	table->column = (table->column + 1) % COLUMNS;
}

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

static void add_row(json_object *id, void *context)
{
	json_object *local = member(id, "local"), *remote = member(id, "remote");
	bool listens = is(id, "state", "listen");
	struct table *table = context;

	add_cell(table, string(local, "id"));
	add_cell(table, upper(string(id, "state")).text);
	add_cell(table, place(id).text);
	add_cell(table, listens ? "*" : endpoint(local).text);
	add_cell(table, listens ? "*" : endpoint(remote).text);
	add_cell(table, short_service(id).text);
	add_cell(table, qpns(local, remote).text);
	add_cell(table, member(id, "age_us") ? duration(number(id, "age_us")).text : "");
	add_cell(table, string(id, "repeats"));
	add_cell(table, string(id, "owner"));
	add_cell(table, number(id, "backlog") ?
			words("our handler (%s queued)", string(id, "backlog")).text :
			awaited(id).text);
}

static void print_cells(const struct table *table, const char *cell, size_t size)
{
	const char *end = cell + size;

	for (size_t i = 0; cell < end; i++, cell += strlen(cell) + 1) {
		enum column column = i % COLUMNS;
		enum colour colour = i < COLUMNS ? BOLD :
				     column == STATE ? colour_of_state(cell) : PLAIN;

		printf("%s%-*s%s%c", colour ? paint(colour) : "",
		       column == WAITS ? 0 : table->widths[column] + 1, cell,
		       colour ? paint(PLAIN) : "", column == WAITS ? '\n' : ' ');
	}
}

static void print_element(json_object *id, void *context)
{
	print_json_element(id);
}

int run_list(void)
{
	struct table table = {};
	char *cells;
	size_t size;

	if (options.json) {
		dump(IB_CM_NL_CMD_GET_CONNECTION, print_element, NULL);
		end_json_array();
		return EXIT_SUCCESS;
	}
	table.cells = open_memstream(&cells, &size);
	if (!table.cells)
		errx(EXIT_FAILURE, "out of memory");
	for (enum column column = 0; column < COLUMNS; column++)
		add_cell(&table, titles[column]);
	dump(IB_CM_NL_CMD_GET_CONNECTION, add_row, &table);
	if (ferror(table.cells) || fclose(table.cells))
		errx(EXIT_FAILURE, "out of memory");
	print_cells(&table, cells, size);
	free(cells);
	return EXIT_SUCCESS;
}
