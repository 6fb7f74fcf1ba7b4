// SPDX-License-Identifier: GPL-2.0
/* A table's widths are known only at the end, so its cells are kept until then. */

#include <assert.h>

#include "ibcm.h"

/* @titles ends with NULL. */
void begin_table(struct table *table, const char *const *titles)
{
	*table = (struct table){};
	table->cells = open_memstream(&table->text, &table->size);
	if (!table->cells)
		errx(EXIT_FAILURE, "out of memory");
	while (titles[table->columns])
		table->columns++;
	assert(table->columns <= ARRAY_SIZE(table->widths));
	while (*titles)
		add_coloured_cell(table, BOLD, *titles++);
}

/* A cell is kept as a digit for its colour, its text and a NUL. */
void add_coloured_cell(struct table *table, enum colour colour, const char *text)
{
	int size = fprintf(table->cells, "%d%s%c", colour, *text ? text : "-", '\0') - 2;
	int *width = &table->widths[table->nr_cells++ % table->columns];

	if (size > *width)
		*width = size;
}

void add_cell(struct table *table, const char *text)
{
	add_coloured_cell(table, PLAIN, text);
}

void print_table(struct table *table)
{
	const char *cell;

	if (ferror(table->cells) || fclose(table->cells))
		errx(EXIT_FAILURE, "out of memory");
	cell = table->text;
	for (size_t i = 0; i < table->nr_cells; i++, cell += strlen(cell) + 1) {
		bool last = (i + 1) % table->columns == 0;
		enum colour colour = *cell++ - '0';

		printf("%s%-*s%s%c", colour ? paint(colour) : "",
		       last ? 0 : table->widths[i % table->columns] + 1, cell,
		       colour ? paint(PLAIN) : "", last ? '\n' : ' ');
	}
	free(table->text);
}
