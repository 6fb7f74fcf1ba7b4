// SPDX-License-Identifier: GPL-2.0
/* A failure in words: what happened, why, and what to check. */

#include <errno.h>

#include "ibcm.h"

/* The first that fits is taken. What is left out fits anything. */
static const struct explanation {
	const char *cause, *message, *direction, *answer;
	unsigned int reason, error;
	bool on_infiniband;
	const char *verb, *why, *check;
} explanations[] = {
	{ "no_listener",
	  .why = "nothing listens on that {kind} on {device}",
	  .check = "Is the server running, and bound to an address of {device}? \"ibcm list state listen\" shows who listens." },
	{ "consumer_rejected",
	  .why = "{owner} refused it on purpose",
	  .check = "That was the decision of {program}: see its log." },
	{ "handler_failed",
	  .why = "the handler of {layer} failed: {error}",
	  .check = "See the kernel log. rdma_cm fails so if its listener is bound to another address or namespace." },
	{ "id_destroyed", "req", "out", .on_infiniband = true, .verb = "abandoned",
	  .why = "{owner} destroyed its id before an answer came",
	  .check = "The caller exited, or has a timeout of its own. Is the peer up, and does it have P_Key {pkey}? See \"smpquery pkeys {lid}\"." },
	{ "id_destroyed", "req", "out", .verb = "abandoned",
	  .why = "{owner} destroyed its id before an answer came",
	  .check = "The caller exited, or has a timeout of its own. Is the peer up, and fast enough?{times}" },
	{ "id_destroyed", "sidr_req", "out", .verb = "abandoned",
	  .why = "{owner} destroyed its id before an answer came",
	  .check = "The caller exited, or has a timeout of its own. Is the peer up?" },
	{ "id_destroyed",
	  .why = "{owner} destroyed its id during the handshake",
	  .check = "It seems that {program} exited, crashed or closed the connection without answering." },
	{ "stale",
	  .why = "its QP {qpn} is stale: we still have an older connection with it",
	  .check = "The peer has rebooted or lost a DREQ. The old connection is being closed, so a retry should work. If not, look for two hosts with GUID {guid}." },
	{ "unreachable", .verb = "is unreachable",
	  .why = "it has stopped answering probes",
	  .check = "Its connections stay, unless keepalive_timeout_ms is set. \"ibcm ping {peer}\" shows whether it is back." },
	{ "forgotten", .verb = "closed",
	  .why = "the peer no longer has it",
	  .check = "The peer has rebooted or crashed, or its DREQ was lost. See its uptime and its log." },
	{ "keepalive_timeout", .verb = "closed",
	  .why = "the peer has been unreachable for keepalive_timeout_ms",
	  .check = "\"ibcm ping {peer}\" shows whether it is back." },
	{ "closed_by_admin", .verb = "closed",
	  .why = "an administrator of this host has asked for that",
	  .check = "Somebody has run \"ibcm close\"." },
	{ "backlog_full", .error = ENOMEM,
	  .why = "the backlog of its listener is full",
	  .check = "The peer will repeat it. Have the server accept sooner, or raise its listen backlog and the sysctl net.rdma_ucm.max_backlog." },
	{ "backlog_full",
	  .why = "a backlog on {device} is full: a listener's, route lookups or sends",
	  .check = "The peer will repeat it. \"ibcm list state listen\" shows a stuck listener. The limit is the parameter max_backlog." },
	{ "bad_pkey",
	  .why = "{place} lacks P_Key {pkey}, or both ends are only limited members",
	  .check = "Compare the subnet manager's partitions with /sys/class/infiniband/{device}/ports/*/pkeys." },
	{ "bad_gid",
	  .why = "its path has no GID or route on {place}",
	  .check = "Is the address that the peer calls still configured here, and is there a route back?" },
	{ "bad_alt_path",
	  .why = "its alternate path is of no use on {device}",
	  .check = "The alternate's GID and P_Key must be on a port of the same device. RoCE has no alternate paths." },
	{ "no_route",
	  .why = "there is no way back to the sender from {place}",
	  .check = "Try \"ip route get {peer}\" and \"ip neigh\". Is the address it was sent to a GID of {device}?" },
	{ "no_path", .error = ENOENT,
	  .why = "{place} lacks P_Key {pkey}",
	  .check = "Have the subnet manager add the port to that partition, or use one from /sys/class/infiniband/{device}/ports/*/pkeys." },
	{ "no_path",
	  .why = "its path cannot be used on {device}: {error}",
	  .check = "Is the source address a GID of {device}, and does the peer's address resolve?" },
	{ "send_failed", .error = EBUSY,
	  .why = "the send queue of {place} is stuck",
	  .check = "The device has stopped completing sends. See the kernel log for a reset of {device}." },
	{ "send_failed",
	  .why = "{place} could not send it: {error}",
	  .check = "See \"rdma link\" and the kernel log for the state of {device}." },
	{ "timeout", "dreq",
	  .why = "the peer did not answer the disconnect, and may still hold the connection",
	  .check = "Is the peer up? With rdma_cm it answers only once its program disconnects too." },
	{ "timeout", "rep",
	  .why = "we accepted, but the peer never confirmed",
	  .check = "The caller has died, or our packets do not reach it. Check the way back to {peer}." },
	{ "timeout", "lap",
	  .why = "the peer did not answer",
	  .check = "The stock ib_cm never answers a LAP. The old alternate path stays." },
	{ "timeout", .on_infiniband = true,
	  .why = "the peer did not answer",
	  .check = "Is it up, with ib_cm loaded? Its HCA also drops the request if the port lacks P_Key {pkey}: see \"smpquery pkeys {lid}\"." },
	{ "timeout",
	  .why = "the peer did not answer",
	  .check = "Is it up, with an RDMA device on that address, and is UDP port 4791 open both ways? A full backlog is silent too: try \"ibcm why\" there." },
	{ "peer_rejected", .answer = "rej", .reason = 4, .verb = "withdrawn by the peer",
	  .why = "it stopped waiting for our answer",
	  .check = "The caller exited, or {owner} was too slow.{times}" },
	{ "peer_rejected", .answer = "rej", .reason = 8,
	  .why = "nothing listens on that {kind} at the peer",
	  .check = "Is the server running there, and bound to that address and device?" },
	{ "peer_rejected", .answer = "sidr_rep", .reason = 1,
	  .why = "nothing listens on that {kind} at the peer",
	  .check = "Is the server running there, and bound to that address and device?" },
	{ "peer_rejected", .answer = "rej", .reason = 10,
	  .why = "our QP is stale to the peer: it still has an older connection with it",
	  .check = "The peer closes that one now, so a retry should work." },
	{ "peer_rejected", .answer = "rej", .reason = 12,
	  .why = "the peer cannot use the path: its GID, or P_Key {pkey}",
	  .check = "Is the peer's port in that partition, and does it still have that address?" },
	{ "peer_rejected", .answer = "rej", .reason = 24, .verb = "redirected",
	  .why = "the peer names another port and CM",
	  .check = "This is no fault if {owner} then connects there." },
	{ "peer_rejected", .answer = "rej", .reason = 28,
	  .why = "the peer's consumer refused, failed or exited",
	  .check = "\"ibcm why\" on the peer tells which. Otherwise see the log of the service there." },
	{ "peer_rejected", .answer = "rej",
	  .why = "the peer says \"{reason_text}\"",
	  .check = "See \"ibcm why\" on the peer, or the log of the service there." },
	{ "peer_rejected",
	  .why = "the peer refused it",
	  .check = "See \"ibcm why\" on the peer, or the log of the service there." },
	{ "malformed",
	  .why = "it is no valid CM message",
	  .check = "\"ibcm capture\" shows what the sender sends." },
	{ "foreign_source",
	  .why = "it names a connection that we have with another address",
	  .check = "Has the peer changed its address, or is there NAT on the way? Otherwise the message is forged." },
	{ "wrong_qpn",
	  .why = "it names another QP than its connection has",
	  .check = "\"ibcm capture\" shows what the sender sends." },
	{ "unsupported",
	  .why = "RoCE has no alternate paths",
	  .check = "Turn path migration off at the peer." },
	{ "no_memory",
	  .why = "the kernel had no memory for it",
	  .check = "The peer will repeat it. Look for memory pressure on this host." },
	{ .why = "{cause}", .check = "A newer ibcm has words for this cause." },
};

static bool fits(json_object *failure, const char *name, const char *wanted)
{
	return !wanted || is(failure, name, wanted);
}

static const struct explanation *explanation_of(json_object *failure)
{
	const struct explanation *one = explanations;

	while (!fits(failure, "cause", one->cause) || !fits(failure, "message", one->message) ||
	       !fits(failure, "direction", one->direction) ||
	       !fits(failure, "answer", one->answer) ||
	       (one->reason && one->reason != number(failure, "reason")) ||
	       (one->error && one->error != number(failure, "errno")) ||
	       (one->on_infiniband && !member(member(failure, "remote"), "lid")))
		one++;
	return one;
}

static struct words value_of(json_object *failure, const char *name)
{
	const char *id = string(member(failure, "local"), "id");
	json_object *remote = member(failure, "remote");
	struct words owner = owner_name(failure);

	if (!strcmp(name, "kind"))
		return words("%s", member(failure, "port_space") ? "port" : "service id");
	if (!strcmp(name, "place"))
		return place(failure);
	if (!strcmp(name, "peer"))
		return host(remote);
	if (!strcmp(name, "error"))
		return words("%s", strerror(number(failure, "errno")));
	/* Ids are hidden from a reader without privilege. */
	if (!strcmp(name, "times"))
		return words(*id ? " \"ibcm show %s\" has the times." : "%s", id);
	if (!strcmp(name, "program") && !strcmp(owner.text, "rdma_cm"))
		return words("the program or driver on top of rdma_cm");
	if (!strcmp(name, "owner") || !strcmp(name, "program"))
		return words("%s", *owner.text ? owner.text : "the consumer");
	if (!strcmp(name, "layer"))
		return words("%s", *owner.text ? string(failure, "owner") : "the consumer");
	return words("%s", member(remote, name) ? string(remote, name) :
			   member(failure, name) ? string(failure, name) : "?");
}

/* Sets a member to @start, and then @template with each {name} filled in. */
static void set_text(json_object *failure, const char *key, const char *start,
		     const char *template)
{
	char text[1024];
	FILE *out = fmemopen(text, sizeof(text), "w");
	const char *open, *close;

	if (!out)
		errx(EXIT_FAILURE, "out of memory");
	fputs(start, out);
	for (; (open = strchr(template, '{')); template = close + 1) {
		close = strchr(open, '}');
		fwrite(template, open - template, 1, out);
		fputs(value_of(failure, words("%.*s", (int)(close - open - 1), open + 1).text).text,
		      out);
	}
	fputs(template, out);
	fclose(out);
	set_string(failure, key, text);
}

static struct words subject(json_object *failure)
{
	bool inbound = is(failure, "direction", "in");
	struct words peer = host(member(failure, "remote"));
	const char *name = *peer.text ? peer.text : "an unknown address";

	if (member(failure, "message"))
		return words("%s %s %s", upper(string(failure, "message")).text,
			     inbound ? "from" : "to", name);
	if (is(failure, "cause", "unreachable"))
		return words("Peer %s", name);
	return words(is(failure, "cause", "malformed") ? "Message from %s" : "Connection with %s",
		     name);
}

static struct words outcome(json_object *failure, const struct explanation *explanation)
{
	const char *verb = explanation->verb;

	if (member(failure, "answer"))
		return words(is(failure, "answer", "rej") ? "%s (%s)" : "%s (status %s)",
			     verb ?: "rejected", string(failure, "reason"));
	if (!verb && is(failure, "cause", "timeout"))
		verb = "timed out";
	return words("%s", verb ?: is(failure, "direction", "in") ? "dropped" : "failed");
}

/* Adds the members "text" and "check". */
void explain(json_object *failure)
{
	const struct explanation *explanation = explanation_of(failure);
	struct words wanted = service(failure);

	set_text(failure, "text",
		 words("%s%s%s %s: ", subject(failure).text, *wanted.text ? " for " : "",
		       wanted.text, outcome(failure, explanation).text).text, explanation->why);
	set_text(failure, "check", "", explanation->check);
}
