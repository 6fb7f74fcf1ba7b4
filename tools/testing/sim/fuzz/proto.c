// SPDX-License-Identifier: GPL-2.0
/*
 * Any sequence of calls, messages, timeouts and settings into proto/. The input
 * is a program for the host that scenarios run on, whose invariants are the oracle.
 */

#include <stdlib.h>

#include "sim.h"

#define SERVICE		0x1234
#define PEER_GUID	0x2222
#define PEER_ID		0xb000
#define PEER_QPN	0x500
#define MAX_CHANGES	3

static const u8 *cursor, *input_end;
static struct host host;
static struct cm_history history;
static struct mad last_received;
static size_t nr_msg_fields;

/* Past the end, the input is zeroes. */
static u64 take(size_t size)
{
	u64 value = 0;

	while (size--)
		value = value << 8 | (cursor < input_end ? *cursor++ : 0);
	return value;
}

static struct sim_id *take_id(void)
{
	u8 index = take(1) % MAX_IDS;

	return index < host.nr_ids ? &host.ids[index] : host_new_id(&host);
}

/* What would make sense for @id, but for a few fields that the input chooses */
static void take_msg(struct cm_msg *msg, enum cm_msg_type type, const struct sim_id *id)
{
	static const u8 bytes[UINT8_MAX] = { 1, 2, 3 };
	const struct cm_conn *conn = &id->conn;
	u32 index = id - host.ids;

	*msg = (struct cm_msg){
		.type = type, .tid = conn->tid, .service_id = SERVICE, .ca_guid = PEER_GUID,
		.local_id = conn->remote_id ?: PEER_ID + index, .remote_id = conn->local_id,
		.qpn = conn->local_qpn ?: PEER_QPN + index, .max_retries = 6,
		.local_timeout = 18, .remote_timeout = 18, .service_timeout = 20,
		.data = bytes, .info = bytes,
		.primary = { .present = true, .packet_life_time = 12, .ack_timeout = 13 },
		.alternate.present = type == CM_MSG_LAP,
	};
	for (int changes = take(1) % (MAX_CHANGES + 1); changes; changes--) {
		const struct field *field = &msg_fields[take(1) % nr_msg_fields];
		u64 value = take(field->size);

		if (field->offset == offsetof(struct cm_msg, alternate.present))
			value &= 1;
		field_set(field, msg, value);
	}
}

static void call(void)
{
	static const struct {
		enum cm_input_type input;
		enum cm_msg_type msg;
	} calls[] = {
		{ CM_IN_SEND_REQ, CM_MSG_REQ }, { CM_IN_SEND_REP, CM_MSG_REP },
		{ CM_IN_SEND_RTU, CM_MSG_RTU }, { CM_IN_SEND_MRA, CM_MSG_MRA },
		{ CM_IN_SEND_REJ, CM_MSG_REJ }, { CM_IN_SEND_DREQ, CM_MSG_DREQ },
		{ CM_IN_SEND_DREP, CM_MSG_DREP }, { CM_IN_SEND_SIDR_REQ, CM_MSG_SIDR_REQ },
		{ CM_IN_SEND_SIDR_REP, CM_MSG_SIDR_REP }, { CM_IN_SEND_LAP, CM_MSG_LAP },
		{ CM_IN_SEND_APR, CM_MSG_APR },
	};
	u8 which = take(1) % ARRAY_SIZE(calls), flags = take(1);
	struct sim_id *id = take_id();
	struct cm_msg msg;
	struct cm_input in = { .type = calls[which].input, .msg = &msg, .delay = flags & 1 };

	take_msg(&msg, calls[which].msg, id);
	in.peer_to_peer = in.type == CM_IN_SEND_REQ && flags & 2;
	if (in.type == CM_IN_SEND_SIDR_REQ)
		in.timeout_ms = take(4) >> 1;
	host_input(&host, id, &in, flags >= 0xf0);
}

/* The inputs that bring no message */
static void notify(void)
{
	static const enum cm_input_type inputs[] = {
		CM_IN_LISTEN, CM_IN_ESTABLISH, CM_IN_MIGRATE, CM_IN_FORGET, CM_IN_DESTROY,
		CM_IN_STALE, CM_IN_SEND_FAILED, CM_IN_RELEASE, CM_IN_DEVICE_GONE, CM_IN_TIMER,
		CM_IN_SENT_LATE, CM_IN_LAP_DELIVERED, CM_IN_LAP_LOADED,
		CM_IN_FENCE, CM_IN_CHECK, CM_IN_ABORT, CM_IN_ABORT_PEER,
	};
	u8 which = take(1);
	struct cm_input in = { .type = inputs[which % ARRAY_SIZE(inputs)] };
	struct sim_id *id = take_id();

	id->listens_on = SERVICE;
	host_input(&host, id, &in, which >= 0xf0);
}

/* What we decode, we can encode again and read the same. */
static void check_round_trip(const struct mad *mad)
{
	struct mad first = {}, second = {};
	struct cm_msg msg;

	if (!cm_msg_decode(&msg, mad, CM_MAD_SIZE))
		return;
	assert(cm_msg_fits(&msg));
	assert(!msg.info_len || (const u8 *)msg.info + msg.info_len <= (const u8 *)msg.data);
	cm_msg_encode(&msg, &first);
	assert(cm_msg_decode(&msg, &first, CM_MAD_SIZE));
	cm_msg_encode(&msg, &second);
	assert(!memcmp(&first, &second, sizeof(first)));
}

static void receive_again(void)
{
	host_receive(&host, &last_received, CM_MAD_SIZE);
}

static void receive(void)
{
	enum cm_msg_type type = take(1) % CM_MSG_TYPES;
	struct cm_msg msg;

	take_msg(&msg, type, take_id());
	if (!cm_msg_fits(&msg))
		return;
	last_received = (struct mad){};
	cm_msg_encode(&msg, &last_received);
	for (int changes = take(1) % (MAX_CHANGES + 1); changes; changes--) {
		u8 offset = take(1);

		last_received.bytes[offset] = take(1);
	}
	check_round_trip(&last_received);
	receive_again();
}

static void answer_fence(void)
{
	struct cm_effects fx;
	struct cm_msg fence;

	cm_make_fence(take_id()->conn.local_id, host.recovery.copies - take(1) % 4, &fence);
	cm_refuse(&fence, CM_CAUSE_NO_CONNECTION, &host.settings, &fx);
	last_received = (struct mad){};
	cm_msg_encode(&fx.msg, &last_received);
	receive_again();
}

static void refuse_query(void)
{
	struct cm_msg rej = {
		.type = CM_MSG_REJ,
		.tid = (u64)CM_QUERY_HI_TID << 32,
		.remote_id = take_id()->conn.local_id,
	};

	last_received = (struct mad){};
	cm_msg_encode(&rej, &last_received);
	receive_again();
}

/* In a buffer of its own length, so that reading past that is a finding */
static void receive_raw(void)
{
	size_t len = take(1) + 1;
	u8 *bytes = malloc(len);

	for (size_t i = 0; i < len; i++)
		bytes[i] = take(1);
	if (len == CM_MAD_SIZE)
		check_round_trip((void *)bytes);
	host_receive(&host, (void *)bytes, len);
	free(bytes);
}

/* Up to 18 minutes */
static void wait(void)
{
	u8 how_long = take(1);

	host_advance(&host, host.now + ((8ULL + how_long % 8) << (5 + how_long / 8)));
}

/* Within the ranges of the module's parameters */
static void change_settings(void)
{
	u8 flags = take(1);

	host.settings = (struct cm_settings){
		.window = take(1) % 8,
		.early_repeats = flags % (CM_MAX_EARLY_REPEATS + 1),
		.early_repeat_ms = 1 + 39 * take(1),
		.connect_timeout_ms = flags & 0x20 ? 55 * take(2) % 3600001 : 0,
		.replay = flags & 0x40,
		.max_closings = flags & 0x80 ? 1 + flags % MAX_IDS : 0,
	};
}

static void record(void)
{
	u8 what = take(1);

	cm_history_add(&history, what % CM_DIAG_STATE, what / 16 % CM_MSG_TYPES, host.now);
	assert(history.length <= CM_HISTORY_LENGTH);
	assert(cm_history_age(&history, host.now) <= host.now);
}

static void check_outputs(void)
{
	const struct output *out;
	struct cm_msg msg;

	while ((out = host_take_output(&host)))
		if (out->kind == OUT_SENT || out->kind == OUT_ANSWERED)
			assert(cm_msg_decode(&msg, &out->mad, CM_MAD_SIZE));
}

int LLVMFuzzerTestOneInput(const u8 *input, size_t size)
{
	static void (*const operations[])(void) = {
		call, receive, wait, notify, receive_again, receive_raw, change_settings,
		record, answer_fence, refuse_query,
	};

	while (msg_fields[nr_msg_fields].name)
		nr_msg_fields++;
	cursor = input;
	input_end = input + size;
	history = (struct cm_history){};
	last_received = (struct mad){};
	host_init(&host);

	host.past_max_peers = take(1) >= 0xf0;
	change_settings();
	while (cursor < input_end) {
		operations[take(1) % ARRAY_SIZE(operations)]();
		check_outputs();
	}
	host_finish(&host);
	return 0;
}
