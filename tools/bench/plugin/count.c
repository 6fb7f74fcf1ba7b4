// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts every instruction of a one-CPU guest between the
 * meter's marks. Unlike a timer, it sees code that runs with interrupts off.
 * Each phase adds lines of "address entries instructions" to out=FILE, and
 * then an empty one.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "marks.h"
#include "qemu.h"

int qemu_plugin_version = 1;

struct block {
	struct block *next;
	uint64_t address;
	uint64_t length;
	uint64_t entries;
};

static struct block *blocks;
static char *output;

static void start_phase(unsigned int cpu, void *data)
{
	for (struct block *block = blocks; block; block = block->next)
		block->entries = 0;
}

static void end_phase(unsigned int cpu, void *data)
{
	FILE *file = fopen(output, "a");

	if (!file)
		err(1, "%s", output);
	for (struct block *block = blocks; block; block = block->next)
		if (block->entries)
			fprintf(file, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
				block->address, block->entries,
				block->entries * block->length);
	fputc('\n', file);
	if (fclose(file))
		err(1, "%s", output);
}

static void watch_mark(struct qemu_plugin_insn *insn, uint32_t which,
		       execute_fn action)
{
	uint8_t nopl[7] = { 0x0f, 0x1f, 0x80, which, which >> 8, which >> 16,
			    which >> 24 };

	if (qemu_plugin_insn_size(insn) == sizeof(nopl) &&
	    !memcmp(qemu_plugin_insn_data(insn), nopl, sizeof(nopl)))
		qemu_plugin_register_vcpu_insn_exec_cb(insn, action,
						       QEMU_PLUGIN_CB_NO_REGS,
						       NULL);
}

static void translate(uint64_t id, struct qemu_plugin_tb *tb)
{
	struct block *block = calloc(1, sizeof(*block));

	if (!block)
		err(1, "calloc");
	block->address = qemu_plugin_tb_vaddr(tb);
	block->length = qemu_plugin_tb_n_insns(tb);
	block->next = blocks;
	blocks = block;
	qemu_plugin_register_vcpu_tb_exec_inline(tb, QEMU_PLUGIN_INLINE_ADD_U64,
						 &block->entries, 1);

	for (size_t i = 0; i < block->length; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);

		watch_mark(insn, MARK_START, start_phase);
		watch_mark(insn, MARK_END, end_phase);
	}
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	if (argc != 1 || strncmp(argv[0], "out=", 4))
		return -1;
	output = strdup(argv[0] + 4);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}
