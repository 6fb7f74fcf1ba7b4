// SPDX-License-Identifier: GPL-2.0
/* Any bytes into the proxy's parser, which both the daemon and the library use. */

#include <assert.h>
#include <string.h>

#include "wire.h"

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
	assert(!memcmp(&first, &second, sizeof(first)));
	assert(wire_decode(&second, version, bytes, len - 1));

	version = wire_agree(&first, &(struct message){ .oldest = 1, .newest = 2 }, why);
	assert(!version || (version >= first.oldest && version <= first.newest && version <= 2));
	return 0;
}
