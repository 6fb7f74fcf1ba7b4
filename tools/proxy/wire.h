/* SPDX-License-Identifier: GPL-2.0 */
/* The messages between the library and the daemon. See Documentation/api/proxy-protocol.md. */
#ifndef PROXY_WIRE_H
#define PROXY_WIRE_H

#include <stdbool.h>

#include "ibcm_proxy.h"

#define MAX_MESSAGE	1024
#define MAX_PAYLOAD	(MAX_MESSAGE - 8)

/* Requests. Events are enum ibcm_proxy_event_type. */
enum {
	HELLO = 1,		/* and its answer */
	RESOLVE,
	CONNECT,
	ESTABLISH,
	REJECT,
	DISCONNECT,
	RELEASE,
	LISTEN,
	ACCEPT,
	OPEN_CHANNEL,
	CLOSE_CHANNEL,
	COMMAND,
};

/* These answer the last three, which the library does not send. */
enum {
	CHANNEL_OPENED = 0x10a,
	DONE,
};

/* Any message. Members that its type and version lack are zero. */
struct message {
	struct ibcm_proxy_event is;
	uint16_t oldest, newest;
	uint32_t timeout_ms, backlog, qpn, major, minor;
	uint8_t srq;
	uint16_t payload_len;
	const void *payload;	/* After wire_decode() it points into the bytes. */
};

/* In place. Returns @text. */
char *make_printable(char *text);
/* Returns the length, or 0 if @version has no such message. */
size_t wire_encode(const struct message *message, unsigned int version,
		   uint8_t bytes[MAX_MESSAGE]);
/* Returns NULL, or what is wrong with the message. */
const char *wire_decode(struct message *message, unsigned int version, const uint8_t *bytes,
			size_t len);
/* Returns the highest version in both ranges, or 0 with the reason in @why. */
unsigned int wire_agree(const struct message *client, const struct message *daemon,
			char why[IBCM_PROXY_MAX_TEXT]);

#endif /* PROXY_WIRE_H */
