// SPDX-License-Identifier: GPL-2.0
/* A message is a header and some parts. A later version may only add parts at its end. */

#include <endian.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "wire.h"

#define MAX_PARTS	8
#define COUNT(array)	(sizeof(array) / sizeof((array)[0]))

struct field {
	enum { NUMBER = 1, BYTES, ADDRESS, PAYLOAD } kind;
	size_t offset, size;
};

/* The family is 0, 4 or 6. An IPv4 address has the first four bytes. */
struct wire_address {
	uint8_t family, reserved;
	__le16 port;
	__le32 scope;
	uint8_t bytes[16];
};

#define SIZE_OF(member)	sizeof(((struct message *)0)->member)
#define INT(member)	{ NUMBER, offsetof(struct message, member), SIZE_OF(member) }
#define RAW(member)	{ BYTES, offsetof(struct message, member), SIZE_OF(member) }
#define ADDR(member)	{ ADDRESS, offsetof(struct message, member), sizeof(struct wire_address) }
#define QP(member)	INT(is.qp_attr.member)
#define AH(member)	QP(ah_attr.member)

static const struct field header[] = { INT(is.type), INT(is.handle), {} };
static const struct field versions[] = { INT(oldest), INT(newest), {} };
static const struct field local[] = { ADDR(is.local), {} };
static const struct field remote[] = { ADDR(is.remote), {} };
static const struct field timeout[] = { INT(timeout_ms), {} };
static const struct field backlog[] = { INT(backlog), {} };
static const struct field listener[] = { INT(is.listener), {} };
static const struct field device[] = { RAW(is.device_guid), {} };
static const struct field qp[] = { INT(qpn), INT(srq), {} };
static const struct field status[] = { INT(is.status), {} };
static const struct field text[] = { RAW(is.text), {} };
static const struct field data[] = { INT(is.terms.data_len), RAW(is.terms.data), {} };
static const struct field ece[] = { INT(is.terms.ece.vendor_id), INT(is.terms.ece.options), {} };

static const struct field name[] = {
	{ BYTES, offsetof(struct message, is.text), IBV_SYSFS_NAME_MAX }, {}
};

static const struct field numbers[] = { INT(major), INT(minor), {} };
static const struct field payload[] = { INT(payload_len), { PAYLOAD }, {} };

static const struct field terms[] = {
	INT(is.terms.responder_resources), INT(is.terms.initiator_depth),
	INT(is.terms.retry_count), INT(is.terms.rnr_retry_count), {}
};

static const struct field attributes[] = {
	INT(is.init_mask), QP(qp_access_flags), QP(pkey_index), QP(port_num),
	INT(is.rtr_mask), QP(path_mtu), QP(dest_qp_num), QP(rq_psn), QP(max_dest_rd_atomic),
	QP(min_rnr_timer), RAW(is.qp_attr.ah_attr.grh.dgid), AH(grh.flow_label),
	AH(grh.sgid_index), AH(grh.hop_limit), AH(grh.traffic_class), AH(dlid), AH(sl),
	AH(src_path_bits), AH(static_rate), AH(is_global), AH(port_num),
	INT(is.rts_mask), QP(sq_psn), QP(timeout), QP(retry_cnt), QP(rnr_retry),
	QP(max_rd_atomic), {}
};

static const struct layout {
	uint16_t type;
	uint8_t since;
	const struct field *parts[MAX_PARTS];
	const struct field *since_version_2, *since_version_3;
} layouts[] = {
	{ HELLO,		   0, { versions } },
	{ RESOLVE,		   1, { local, remote, timeout } },
	{ CONNECT,		   1, { qp, terms, data }, ece },
	{ ESTABLISH,		   1 },
	{ REJECT,		   1, { data } },
	{ DISCONNECT,		   1 },
	{ RELEASE,		   1 },
	{ LISTEN,		   2, { local, backlog } },
	{ ACCEPT,		   2, { qp, terms, data, ece } },
	{ OPEN_CHANNEL,		   3 },
	{ CLOSE_CHANNEL,	   3 },
	{ COMMAND,		   3, { payload } },
	{ IBCM_PROXY_RESOLVED,	   1, { local, remote, device, attributes }, NULL, name },
	{ IBCM_PROXY_RESPONSE,	   1, { terms, data, attributes }, ece },
	{ IBCM_PROXY_ESTABLISHED,  1 },
	{ IBCM_PROXY_REJECTED,	   1, { status, data } },
	{ IBCM_PROXY_DISCONNECTED, 1 },
	{ IBCM_PROXY_FAILED,	   0, { status, text } },
	{ IBCM_PROXY_RELEASED,	   1 },
	{ IBCM_PROXY_LISTENING,	   2, { local } },
	{ IBCM_PROXY_REQUEST,	   2, { listener, local, remote, device, terms, data, attributes,
					ece }, NULL, name },
	{ CHANNEL_OPENED,	   3, { numbers } },
	{ DONE,			   3, { payload } },
};

/* Fills in @parts, and returns how many. Before a version is agreed, @version is 0. */
static size_t parts_of(uint16_t type, unsigned int version, const struct field *parts[])
{
	const struct layout *layout = layouts;
	size_t count = 0;

	while (layout < layouts + COUNT(layouts) && layout->type != type)
		layout++;
	if (layout == layouts + COUNT(layouts) || layout->since > version)
		return 0;
	parts[count++] = header;
	for (size_t i = 0; i < MAX_PARTS && layout->parts[i]; i++)
		parts[count++] = layout->parts[i];
	if (version >= 2 && layout->since_version_2)
		parts[count++] = layout->since_version_2;
	if (version >= 3 && layout->since_version_3)
		parts[count++] = layout->since_version_3;
	return count;
}

static size_t size_of(const struct field *field, const struct message *message)
{
	return field->kind == PAYLOAD ? message->payload_len : field->size;
}

/* Between this host's order and little-endian, in either direction */
static void copy_number(uint8_t *to, const uint8_t *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		to[i] = from[htole16(1) == 1 ? i : size - 1 - i];
}

static void put_address(uint8_t *to, const void *from)
{
	const struct sockaddr_in6 *v6 = from;
	const struct sockaddr_in *v4 = from;
	struct wire_address wire = {};

	if (v4->sin_family == AF_INET) {
		wire.family = 4;
		wire.port = htole16(ntohs(v4->sin_port));
		memcpy(wire.bytes, &v4->sin_addr, sizeof(v4->sin_addr));
	} else if (v6->sin6_family == AF_INET6) {
		wire.family = 6;
		wire.port = htole16(ntohs(v6->sin6_port));
		wire.scope = htole32(v6->sin6_scope_id);
		memcpy(wire.bytes, &v6->sin6_addr, sizeof(v6->sin6_addr));
	}
	memcpy(to, &wire, sizeof(wire));
}

static bool get_address(void *to, const uint8_t *from)
{
	struct sockaddr_in6 *v6 = to;
	struct sockaddr_in *v4 = to;
	struct wire_address wire;

	memcpy(&wire, from, sizeof(wire));
	if (wire.family == 4) {
		v4->sin_family = AF_INET;
		v4->sin_port = htons(le16toh(wire.port));
		memcpy(&v4->sin_addr, wire.bytes, sizeof(v4->sin_addr));
	} else if (wire.family == 6) {
		v6->sin6_family = AF_INET6;
		v6->sin6_port = htons(le16toh(wire.port));
		v6->sin6_scope_id = le32toh(wire.scope);
		memcpy(&v6->sin6_addr, wire.bytes, sizeof(v6->sin6_addr));
	}
	return !wire.family || wire.family == 4 || wire.family == 6;
}

char *make_printable(char *text)
{
	for (char *c = text; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	return text;
}

size_t wire_encode(const struct message *message, unsigned int version,
		   uint8_t bytes[MAX_MESSAGE])
{
	const struct field *parts[MAX_PARTS + 3], *field;
	size_t count = parts_of(message->is.type, version, parts), len = 0;

	for (size_t i = 0; i < count; i++) {
		for (field = parts[i]; field->kind; len += size_of(field++, message)) {
			const uint8_t *member = (const uint8_t *)message + field->offset;

			if (field->kind == NUMBER)
				copy_number(bytes + len, member, field->size);
			else if (field->kind == BYTES)
				memcpy(bytes + len, member, field->size);
			else if (field->kind == ADDRESS)
				put_address(bytes + len, member);
			else if (message->payload_len)
				memcpy(bytes + len, message->payload, message->payload_len);
		}
	}
	return len;
}

const char *wire_decode(struct message *message, unsigned int version, const uint8_t *bytes,
			size_t len)
{
	const struct field *parts[MAX_PARTS + 3], *field;
	size_t count, done = 0;

	memset(message, 0, sizeof(*message));
	if (len > MAX_MESSAGE)
		return "the message is too long";
	if (len < sizeof(message->is.type))
		return "the message is too short";
	count = parts_of(bytes[0] | bytes[1] << 8, version, parts);
	if (!count)
		return version ? "the agreed version has no such message" :
				 "the first message must be HELLO";

	for (size_t i = 0; i < count; i++) {
		for (field = parts[i]; field->kind; done += size_of(field++, message)) {
			uint8_t *member = (uint8_t *)message + field->offset;

			if (size_of(field, message) > len - done)
				return "the message is too short";
			if (field->kind == NUMBER)
				copy_number(member, bytes + done, field->size);
			else if (field->kind == BYTES)
				memcpy(member, bytes + done, field->size);
			else if (field->kind == PAYLOAD)
				message->payload = bytes + done;
			else if (!get_address(member, bytes + done))
				return "an address is neither IPv4 nor IPv6";
		}
	}
	message->is.text[IBCM_PROXY_MAX_TEXT - 1] = '\0';
	make_printable(message->is.text);
	return message->is.terms.data_len > IBCM_PROXY_MAX_DATA ? "the private data is too long" :
								  NULL;
}

unsigned int wire_agree(const struct message *client, const struct message *daemon,
			char why[IBCM_PROXY_MAX_TEXT])
{
	unsigned int version = MIN(client->newest, daemon->newest);

	if (version >= IBCM_PROXY_OLDEST && version >= MAX(client->oldest, daemon->oldest))
		return version;
	snprintf(why, IBCM_PROXY_MAX_TEXT,
		 "no version in common: the client speaks %u to %u, and the daemon %u to %u",
		 client->oldest, client->newest, daemon->oldest, daemon->newest);
	return 0;
}
