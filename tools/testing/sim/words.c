// SPDX-License-Identifier: GPL-2.0
/* The vocabulary of scripts: the names of values and of fields. */

#include <strings.h>

#include "sim.h"

#define WORD(value, text) \
	[value] = (text)
#define STATE(name)		WORD(CM_##name, #name)
#define INPUT(name)		WORD(CM_IN_##name, #name)
#define EVENT(name)		WORD(CM_EV_##name, #name)

static const char *const states[CM_STATES] = {
	STATE(IDLE), STATE(LISTEN), STATE(REQ_SENT), STATE(REQ_RCVD),
	STATE(MRA_REQ_SENT), STATE(MRA_REQ_RCVD), STATE(REP_SENT),
	STATE(REP_RCVD), STATE(MRA_REP_SENT), STATE(MRA_REP_RCVD),
	STATE(ESTABLISHED), STATE(DREQ_SENT), STATE(DREQ_RCVD),
	STATE(TIMEWAIT), STATE(SIDR_REQ_SENT), STATE(SIDR_REQ_RCVD),
	STATE(LAP_SENT), STATE(LAP_RCVD), STATE(MRA_LAP_SENT),
	STATE(MRA_LAP_RCVD), STATE(ABORT_SENT), STATE(LAST_ACK),
	STATE(LINGERING), STATE(DESTROYED),
};

static const char *const inputs[CM_INPUTS] = {
	INPUT(LISTEN), INPUT(SEND_REQ), INPUT(SEND_REP), INPUT(SEND_RTU),
	INPUT(SEND_MRA), INPUT(SEND_REJ), INPUT(SEND_DREQ), INPUT(SEND_DREP),
	INPUT(SEND_SIDR_REQ), INPUT(SEND_SIDR_REP), INPUT(ESTABLISH),
	INPUT(MIGRATE), INPUT(FORGET), INPUT(DESTROY), INPUT(NEW_REQ),
	INPUT(NEW_SIDR_REQ), INPUT(STALE), INPUT(SEND_FAILED),
	INPUT(RX_DUP_REQ), INPUT(RX_MRA_REQ), INPUT(RX_MRA_REP),
	INPUT(RX_MRA_LAP), INPUT(RX_REJ), INPUT(RX_REJ_STALE), INPUT(RX_REP),
	INPUT(RX_RTU), INPUT(RX_DREQ), INPUT(RX_DREP), INPUT(RX_DUP_SIDR_REQ),
	INPUT(RX_SIDR_REP), INPUT(RX_LAP), INPUT(RX_DUP_LAP), INPUT(RX_APR),
	INPUT(SEND_LAP), INPUT(SEND_APR), INPUT(RX_REJ_TOO_SOON),
	INPUT(RX_WINNING_REQ), INPUT(RX_LOSING_REQ), INPUT(RX_OWN_REQ),
	INPUT(RX_BAD_LAP), INPUT(LINGER), INPUT(RELEASE), INPUT(DEVICE_GONE),
	INPUT(WAIT), INPUT(EARLY_RETRY), INPUT(RETRY), INPUT(EXPIRE),
	INPUT(RX_REJ_QPN_BUSY), INPUT(RX_FENCE_DREP), INPUT(SENT_LATE),
	INPUT(LAP_DELIVERED), INPUT(LAP_LOADED), INPUT(RECOVER), INPUT(RX_QUERY_REJ),
	INPUT(FENCE), INPUT(TEST), INPUT(CHECK), INPUT(ABORT), INPUT(ABORT_PEER),
	INPUT(RX_CHECK_ANSWER), INPUT(RX_FORGOTTEN),
};

static const char *const events[CM_EVENT_TYPES] = {
	EVENT(NONE), EVENT(REQ_ERROR), EVENT(REQ_RECEIVED), EVENT(REP_ERROR),
	EVENT(REP_RECEIVED), EVENT(RTU_RECEIVED), EVENT(USER_ESTABLISHED),
	EVENT(DREQ_ERROR), EVENT(DREQ_RECEIVED), EVENT(DREP_RECEIVED),
	EVENT(TIMEWAIT_EXIT), EVENT(MRA_RECEIVED), EVENT(REJ_RECEIVED),
	EVENT(LAP_RECEIVED), EVENT(SIDR_REQ_ERROR), EVENT(SIDR_REQ_RECEIVED),
	EVENT(SIDR_REP_RECEIVED), EVENT(LAP_ERROR), EVENT(APR_RECEIVED),
};

static const char *const transports[] = { "RC", "UC", "XRC", "UNKNOWN" };
static const char *const subjects[] = { "REQ", "REP", "OTHER" };

const struct words state_words = { states, CM_STATES };
const struct words input_words = { inputs, CM_INPUTS };
const struct words event_words = { events, CM_EVENT_TYPES };
const struct words msg_words = { cm_msg_names, CM_MSG_TYPES };
const struct words cause_words = { cm_cause_names, CM_CAUSES };
static const struct words transport_words = { transports, CM_TRANSPORT_UNKNOWN + 1 };
static const struct words subject_words = { subjects, CM_ABOUT_OTHER + 1 };

#define FIELD(type, label, member, values) \
	{ label, offsetof(type, member), sizeof(((type *)0)->member), values }
#define MSG(member)	FIELD(struct cm_msg, #member, member, NULL)
#define CONN(member)	FIELD(struct sim_id, #member, conn.member, NULL)

const struct field msg_fields[] = {
	MSG(tid), MSG(service_id), MSG(ca_guid), MSG(local_id), MSG(remote_id),
	MSG(qpn), MSG(eecn), MSG(qkey), MSG(psn), MSG(attr_mod), MSG(vendor_id),
	MSG(pkey), MSG(reason), MSG(data_len), MSG(info_len), MSG(mtu),
	MSG(responder_resources), MSG(initiator_depth), MSG(local_timeout),
	MSG(remote_timeout), MSG(service_timeout), MSG(max_retries),
	MSG(retry_count), MSG(rnr_retry_count), MSG(ack_delay), MSG(failover),
	MSG(flow_control), MSG(srq),
	MSG(primary.ack_timeout), MSG(primary.packet_life_time),
	MSG(alternate.ack_timeout), MSG(alternate.packet_life_time),
	MSG(alternate.local_lid), MSG(alternate.present),
	FIELD(struct cm_msg, "about", about, &subject_words),
	FIELD(struct cm_msg, "transport", transport, &transport_words),
	{}
};

const struct field id_fields[] = {
	CONN(remote_id), CONN(local_qpn), CONN(remote_qpn), CONN(local_psn),
	CONN(remote_psn), CONN(mtu), CONN(responder_resources),
	CONN(initiator_depth), CONN(retry_count), CONN(rnr_retry_count),
	CONN(ack_timeout), CONN(alt_ack_timeout),
	FIELD(struct sim_id, "retries_left", conn.retry.retries_left, NULL),
	FIELD(struct sim_id, "transport", conn.transport, &transport_words),
	FIELD(struct sim_id, "state", conn.state, &state_words),
	FIELD(struct sim_id, "remember_ms", remember_ms, NULL),
	FIELD(struct sim_id, "replay", replay, &msg_words),
	{}
};

#define SETTING(member)	FIELD(struct host, #member, settings.member, NULL)

const struct field host_fields[] = {
	SETTING(window), SETTING(early_repeats), SETTING(early_repeat_ms),
	SETTING(connect_timeout_ms), SETTING(max_closings), SETTING(replay),
	FIELD(struct host, "copy_pending", copy_pending, NULL),
	FIELD(struct host, "congested", window.congested, NULL),
	FIELD(struct host, "trusted", liveness.trusted, NULL),
	FIELD(struct host, "past_max_peers", past_max_peers, NULL),
	{}
};

/* Returns -1 for an unknown word. Case does not matter. */
int word_value(const struct words *words, const char *word)
{
	unsigned int value;

	for (value = 0; value < words->count; value++)
		if (!strcasecmp(words->names[value], word))
			return value;
	return -1;
}

const struct field *field_find(const struct field *fields, const char *name)
{
	for (; fields->name; fields++)
		if (!strcmp(fields->name, name))
			return fields;
	return NULL;
}

static_assert(__BYTE_ORDER == __LITTLE_ENDIAN, "fields are copied as bytes");

u64 field_get(const struct field *field, const void *object)
{
	u64 value = 0;

	memcpy(&value, object + field->offset, field->size);
	return value;
}

/* Returns false if the value does not fit. */
bool field_set(const struct field *field, void *object, u64 value)
{
	memcpy(object + field->offset, &value, field->size);
	return field_get(field, object) == value;
}
