// SPDX-License-Identifier: GPL-2.0
/* Any bytes into the proxy's parser, which both the daemon and the library use. */

#include <assert.h>
#include <string.h>

#include "command.h"
#include "wire.h"

/* What the daemon takes it writes to the kernel, with a pointer of its own and the id checked. */
static void check_command(const struct message *message)
{
	struct command command, again;
	uint32_t type;

	if (command_read(&command, message->payload, message->payload_len))
		return;
	type = command.header.cmd;
	assert(command_size(&command) <= sizeof(command));
	assert(command.header.out <= sizeof(union response));
	assert(!command_pointer(&command) == !(command.header.out || type == CMD(SET_OPTION)));
	assert(!command_id(&command) == (type == CMD(CREATE_ID) || type == CMD(GET_EVENT)));
	assert(type != CMD(SET_OPTION) || (command.set_option.optlen <= sizeof(uint64_t) &&
					   command.set_option.level == RDMA_OPTION_ID));
	assert(!command_read(&again, &command, command_size(&command)));
	assert(!memcmp(&command, &again, command_size(&command)));
}

/* The version, then the message */
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
	unsigned int version = size ? input[0] % (IBCM_PROXY_NEWEST + 1) : 0;
	struct message first, second;
	char why[IBCM_PROXY_MAX_TEXT];
	uint8_t bytes[MAX_MESSAGE];
	size_t len;

	if (!size || wire_decode(&first, version, input + 1, size - 1))
		return 0;
	assert(first.is.terms.data_len <= IBCM_PROXY_MAX_DATA);
	assert(strnlen(first.is.text, IBCM_PROXY_MAX_TEXT) < IBCM_PROXY_MAX_TEXT);

	/* It says the same again, and every byte of that is needed. */
	len = wire_encode(&first, version, bytes);
	assert(len && len < size);
	assert(!wire_decode(&second, version, bytes, len));
	if (first.payload_len)
		assert(!memcmp(first.payload, second.payload, first.payload_len));
	second.payload = first.payload;
	assert(!memcmp(&first, &second, sizeof(first)));
	assert(wire_decode(&second, version, bytes, len - 1));

	if (first.is.type == COMMAND)
		check_command(&first);

	version = wire_agree(&first, &(struct message){ .oldest = 1, .newest = 2 }, why);
	assert(!version || (version >= first.oldest && version <= first.newest && version <= 2));
	return 0;
}
