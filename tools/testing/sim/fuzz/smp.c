// SPDX-License-Identifier: GPL-2.0
/* Any bytes into the PortInfo parser, against a reading by the specification's offsets. */

#include <stdlib.h>

#include "smp.h"

#define MAD_SIZE	256
#define DATA		64
#define GET_RESP	0x81
#define PORT_INFO	0x15
#define PKEY_TABLE	0x16

static u64 number_at(const u8 *mad, size_t offset, size_t size)
{
	u64 value = 0;

	while (size--)
		value = value << 8 | mad[offset++];
	return value;
}

static bool has_method(const u8 *mad, u8 method)
{
	return mad[0] == 1 && (mad[1] & 0x7f) == 1 && mad[2] == 1 && mad[3] == method;
}

static void check_set(const u8 *mad, size_t len, u8 port)
{
	struct smp_set set;
	bool parsed = smp_parse_set((const void *)mad, len, port, &set);
	u16 attribute = len >= MAD_SIZE && has_method(mad, 2) ? number_at(mad, 16, 2) : 0;

	if (attribute == PKEY_TABLE)
		assert(parsed && set.attribute == SMP_SET_PKEY_TABLE &&
		       set.block == number_at(mad, 22, 2) && !set.reregister);
	else if (attribute == PORT_INFO && (!mad[23] || mad[23] == port))
		assert(parsed && set.attribute == SMP_SET_PORT_INFO &&
		       set.reregister == mad[DATA + 51] >> 7);
	else
		assert(!parsed);
}

static void check_reply(const u8 *mad)
{
	const struct ib_smp *smp = (const void *)mad;
	bool good = has_method(mad, GET_RESP) && !(number_at(mad, 4, 2) & 0x7fff);
	struct smp_port port = smp_parse_port(smp);
	u16 pkeys[SMP_PKEYS_PER_BLOCK];

	assert(smp_accepts(smp, &(struct smp_set){ .attribute = SMP_SET_PORT_INFO }) ==
	       (good && number_at(mad, 16, 2) == PORT_INFO));
	assert(smp_accepts(smp, &(struct smp_set){ .attribute = SMP_SET_PKEY_TABLE }) ==
	       (good && number_at(mad, 16, 2) == PKEY_TABLE));
	assert(smp_is_trap(smp) == (has_method(mad, 5) && mad[1] == 1));

	assert(port.gid_prefix == number_at(mad, DATA + 8, 8));
	assert(port.lid == number_at(mad, DATA + 16, 2));
	assert(port.sm_lid == number_at(mad, DATA + 18, 2));
	assert(port.lmc == (mad[DATA + 34] & 7));
	assert(port.sm_sl == (mad[DATA + 36] & 15));
	smp_parse_pkeys(smp, pkeys);
	for (int i = 0; i < SMP_PKEYS_PER_BLOCK; i++)
		assert(pkeys[i] == number_at(mad, DATA + 2 * i, 2));
}

/* The port's number, then the MAD. It ends where the input does, for the sanitizer. */
int LLVMFuzzerTestOneInput(const u8 *input, size_t size)
{
	if (!size)
		return 0;
	check_set(input + 1, size - 1, input[0]);
	if (size > MAD_SIZE)
		check_reply(input + 1);
	return 0;
}
