// SPDX-License-Identifier: GPL-2.0
/* Netlink attributes as JSON. The names here are the interface of -j. */

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <rdma/rdma_user_cm.h>

#include "ibcm.h"

enum form { UNKNOWN, TEXT, NAME, NUMBER, HEX, PKEY, GUID, ADDRESS, BYTES, NEST, NESTS };

static const struct attribute {
	const char *name;
	enum form form;
} attributes[IB_CM_NL_A_MAX + 1] = {
	[IB_CM_NL_A_DEVICE]		= { "device", TEXT },
	[IB_CM_NL_A_PORT]		= { "port", NUMBER },
	[IB_CM_NL_A_SERVICE_ID]		= { "service_id", HEX },
	[IB_CM_NL_A_PKEY]		= { "pkey", PKEY },
	[IB_CM_NL_A_LOCAL]		= { "local", NEST },
	[IB_CM_NL_A_REMOTE]		= { "remote", NEST },
	[IB_CM_NL_A_ID]			= { "id", HEX },
	[IB_CM_NL_A_QPN]		= { "qpn", NUMBER },
	[IB_CM_NL_A_GID]		= { "gid", ADDRESS },
	[IB_CM_NL_A_LID]		= { "lid", NUMBER },
	[IB_CM_NL_A_GUID]		= { "guid", GUID },
	[IB_CM_NL_A_IP]			= { "ip", ADDRESS },
	[IB_CM_NL_A_IP_PORT]		= { "ip_port", NUMBER },
	[IB_CM_NL_A_STATE]		= { "state", TEXT },
	[IB_CM_NL_A_ROLE]		= { "role", TEXT },
	[IB_CM_NL_A_OWNER]		= { "owner", TEXT },
	[IB_CM_NL_A_AGE_US]		= { "age_us", NUMBER },
	[IB_CM_NL_A_REPEATS]		= { "repeats", NUMBER },
	[IB_CM_NL_A_RETRIES_LEFT]	= { "retries_left", NUMBER },
	[IB_CM_NL_A_WAITING_FOR]	= { "waiting_for", TEXT },
	[IB_CM_NL_A_SERVICE_MASK]	= { "service_mask", HEX },
	[IB_CM_NL_A_BACKLOG]		= { "backlog", NUMBER },
	[IB_CM_NL_A_HISTORY]		= { "history", NESTS },
	[IB_CM_NL_A_OFFSET_US]		= { "offset_us", NUMBER },
	[IB_CM_NL_A_EVENT]		= { "event", TEXT },
	[IB_CM_NL_A_MESSAGE]		= { "message", TEXT },
	[IB_CM_NL_A_DIRECTION]		= { "direction", TEXT },
	[IB_CM_NL_A_CAUSE]		= { "cause", TEXT },
	[IB_CM_NL_A_ANSWER]		= { "answer", TEXT },
	[IB_CM_NL_A_REASON]		= { "reason", NUMBER },
	[IB_CM_NL_A_REASON_TEXT]	= { "reason_text", TEXT },
	[IB_CM_NL_A_ERROR]		= { "errno", NUMBER },
	[IB_CM_NL_A_OLD_STATE]		= { "old_state", TEXT },
	[IB_CM_NL_A_COUNT]		= { "count", NUMBER },
	[IB_CM_NL_A_TIME_US]		= { "time_us", NUMBER },
	[IB_CM_NL_A_FIRST_TIME_US]	= { "first_time_us", NUMBER },
	[IB_CM_NL_A_SEQUENCE]		= { "sequence", NUMBER },
	[IB_CM_NL_A_MAD]		= { "mad", BYTES },
	[IB_CM_NL_A_SL]			= { "sl", NUMBER },
	[IB_CM_NL_A_COUNTER]		= { "counters", NESTS },
	[IB_CM_NL_A_GROUP]		= { "group", TEXT },
	[IB_CM_NL_A_NAME]		= { "name", TEXT },
	[IB_CM_NL_A_CONNECT_TIME]	= { "connect_times", NESTS },
	[IB_CM_NL_A_SUM_US]		= { "sum_us", NUMBER },
	[IB_CM_NL_A_BUCKET]		= { "buckets", NESTS },
	[IB_CM_NL_A_BELOW_US]		= { "below_us", NUMBER },
	[IB_CM_NL_A_PKEY_VIOLATIONS]	= { "pkey_violations", NUMBER },
	[IB_CM_NL_A_CONSUMER]		= { "consumer", TEXT },
	[IB_CM_NL_A_PROCESS]		= { "process", NAME },
	[IB_CM_NL_A_PID]		= { "pid", NUMBER },
	[IB_CM_NL_A_NETNS]		= { "netns", NUMBER },
	[IB_CM_NL_A_CGROUP]		= { "cgroup", NAME },
	[IB_CM_NL_A_USER]		= { "users", NESTS },
	[IB_CM_NL_A_PART]		= { "parts", NESTS },
	[IB_CM_NL_A_DELAYED_BY]		= { "delayed_by", TEXT },
	[IB_CM_NL_A_CONNECTIONS]	= { "connections", NUMBER },
	[IB_CM_NL_A_RTT_US]		= { "rtt_us", NUMBER },
	[IB_CM_NL_A_REQUESTS]		= { "requests", NUMBER },
	[IB_CM_NL_A_REPEATED]		= { "repeated", NUMBER },
	[IB_CM_NL_A_REPEAT_PERCENT]	= { "repeat_percent", NUMBER },
	[IB_CM_NL_A_FAILURES]		= { "failures", NUMBER },
	[IB_CM_NL_A_TIMEOUTS]		= { "timeouts", NUMBER },
	[IB_CM_NL_A_HELD]		= { "held", NUMBER },
	[IB_CM_NL_A_UNANSWERED]		= { "unanswered", NUMBER },
	[IB_CM_NL_A_LIVENESS]		= { "liveness", TEXT },
	[IB_CM_NL_A_CHECKED]		= { "checked", TEXT },
};

static uint64_t number_in(const struct nlattr *attr)
{
	return mnl_attr_get_payload_len(attr) == sizeof(uint64_t) ?
	       mnl_attr_get_u64(attr) : mnl_attr_get_u32(attr);
}

static struct words address_in(const struct nlattr *attr)
{
	bool short_one = mnl_attr_get_payload_len(attr) == sizeof(struct in_addr);
	struct words address;

	inet_ntop(short_one ? AF_INET : AF_INET6, mnl_attr_get_payload(attr),
		  address.text, sizeof(address.text));
	return address;
}

static struct words guid_words(uint64_t guid)
{
	return words("%04x:%04x:%04x:%04x", (uint16_t)(guid >> 48), (uint16_t)(guid >> 32),
		     (uint16_t)(guid >> 16), (uint16_t)guid);
}

static int add_attribute(const struct nlattr *attr, void *object)
{
	int size = mnl_attr_get_payload_len(attr);
	const struct attribute *known;
	json_object *nested;
	char *name;

	/* A newer module's */
	if (mnl_attr_get_type(attr) > IB_CM_NL_A_MAX)
		return MNL_CB_OK;
	known = &attributes[mnl_attr_get_type(attr)];
	switch (known->form) {
	case UNKNOWN:
		break;
	case TEXT:
		/* A device's name is whatever somebody has typed. */
		set_string(object, known->name, words("%.*s", size, mnl_attr_get_str(attr)).text);
		break;
	case NAME:
		name = escape(mnl_attr_get_str(attr), size);
		set_string(object, known->name, name);
		free(name);
		break;
	case NUMBER:
		set_number(object, known->name, number_in(attr));
		break;
	case HEX:
	case PKEY:
		set_string(object, known->name,
			   words("0x%0*" PRIx64, known->form == PKEY ? 4 : 2 * size,
				 number_in(attr)).text);
		break;
	case GUID:
		set_string(object, known->name, guid_words(number_in(attr)).text);
		break;
	case ADDRESS:
		set_string(object, known->name, address_in(attr).text);
		break;
	case BYTES:
		set(object, known->name,
		    json_object_new_string_len(mnl_attr_get_payload(attr), size));
		break;
	case NEST:
		return mnl_attr_parse_nested(attr, add_attribute,
					     child(object, known->name, json_type_object));
	case NESTS:
		nested = new_object();
		json_object_array_add(child(object, known->name, json_type_array), nested);
		return mnl_attr_parse_nested(attr, add_attribute, nested);
	}
	return MNL_CB_OK;
}

/* rdma_cm's service ids are a port space and a port. */
static void add_ip_service(json_object *object)
{
	uint64_t service_id = number(object, "service_id");
	uint64_t space = service_id >> 16;
	const char *name = space == RDMA_PS_TCP ? "tcp" : space == RDMA_PS_UDP ? "udp" :
			   space == RDMA_PS_IB ? "ib" : NULL;

	if (space == RDMA_PS_IPOIB && (is(object, "owner", "rdma_cm") ||
				       member(member(object, "local"), "ip")))
		name = "ipoib";
	if (!name || member(object, "service_mask"))
		return;
	set_string(object, "port_space", name);
	set_number(object, "service_port", (uint16_t)service_id);
}

json_object *message_to_object(const struct nlmsghdr *header)
{
	json_object *object = new_object();

	mnl_attr_parse(header, sizeof(struct genlmsghdr), add_attribute, object);
	add_ip_service(object);
	name_netns(object);
	describe_users(object);
	return object;
}
