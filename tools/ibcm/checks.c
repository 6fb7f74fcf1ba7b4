// SPDX-License-Identifier: GPL-2.0
/* What ibcm selftest asks of the host, and of each port. */

#include <limits.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "trial.h"

/* No more than this many address handles are kept idle by default. */
#define IDLE_HANDLES	1024
#define MELLANOX	0x02c9
#define CONNECTX2_VF	0x1002
#define CONNECTX3_VF	0x1004

/* Once one of a port's checks has failed, each of the rest would only wait for its timeout. */
struct series {
	const struct target *target;
	const char *failed;
};

static bool may_try(const struct series *series, const char *check)
{
	if (series->failed)
		record(series->target, check, SKIPPED,
		       words("not tried, since %s has failed", series->failed));
	return !series->failed;
}

static void judge(struct series *series, const char *check, const struct trial *trial, bool good,
		  struct words success)
{
	if (!good)
		series->failed = check;
	record(series->target, check, good ? PASSED : FAILED,
	       good ? words("%s, in %s", success.text, duration(now_us() - trial->started_us).text) :
		      words("%s: %s", series->target->address.text, trial->problem.text));
}

static void step(struct series *series, const char *check, struct trial *trial,
		 bool (*action)(struct trial *trial), struct words success)
{
	if (may_try(series, check))
		judge(series, check, trial, action(trial), success);
}

static void call_once(struct series *series, const char *check, enum rdma_port_space space,
		      enum listener listener, const char *success)
{
	struct trial trial = { series->target, space, listener, 1 };

	step(series, check, &trial, make_calls, words("%s", success));
	end_trial(&trial);
}

static void check_connection(struct series *series)
{
	struct trial trial = { series->target, RDMA_PS_TCP, TALKS, 1 };

	step(series, "connect", &trial, make_calls,
	     words("to %s%s, with all private data", options.peer_name ? "" : "itself at ",
		   series->target->address.text));
	step(series, "data", &trial, exchange_data, words("a message has crossed each way"));
	step(series, "close", &trial, disconnect_clients, words("both ends were told"));
	end_trial(&trial);
}

static void check_lookup(struct series *series)
{
	if (options.peer_name && series->target->route.to.ss_family == AF_IB)
		record(series->target, "sidr", SKIPPED,
		       words("rdma_cm gives no lookup by GID to a listener on all addresses"));
	else
		call_once(series, "sidr", RDMA_PS_UDP, ACCEPTS,
			  "answered with the QPN and all private data");
}

/* Most of a small device's QPs and address handles are left to others. */
static unsigned int burst_size(const struct target *target)
{
	int room = MIN(target->limits.max_qp / 8, (target->limits.max_ah ?: INT_MAX) / 4);

	return MAX(1, MIN(room, MAX_CALLS));
}

static bool connect_and_close(struct trial *trial)
{
	uint64_t started_us;

	if (!make_calls(trial))
		return false;
	started_us = trial->started_us;
	if (!disconnect_clients(trial))
		return false;
	trial->started_us = started_us;
	return true;
}

static void check_burst(struct series *series)
{
	struct trial burst = { series->target, RDMA_PS_TCP, ACCEPTS, burst_size(series->target) };
	struct trial next = { series->target, RDMA_PS_TCP, ACCEPTS, 1 };

	step(series, "burst", &burst, make_calls, words("%u connections at once", burst.calls));
	step(series, "exit", &burst, abandon_clients,
	     words("%u clients have vanished, and each server was told", burst.calls));
	step(series, "reconnect", &next, connect_and_close,
	     words("while those closings were unanswered"));
	end_trial(&next);
	end_trial(&burst);
}

static void check_burst_to_peer(struct series *series)
{
	bool serves = series->target->peer_port;
	struct trial burst = {
		series->target, RDMA_PS_TCP, serves ? ACCEPTS : NOBODY, burst_size(series->target)
	};

	step(series, "burst", &burst, serves ? connect_and_close : make_calls,
	     words("%u %s", burst.calls, serves ? "connections at once were made and closed" :
						  "requests at once were all rejected"));
	end_trial(&burst);
}

/* On RoCE v2 each lookup has its own flow label, and so needs a handle of its own. */
static void check_handles(struct series *series)
{
	int room = series->target->limits.max_ah;
	uint64_t started_us = now_us();
	struct trial trial;
	bool good = true;

	if (room <= 0) {
		record(series->target, "handles", SKIPPED,
		       words("the device does not say how many address handles it has"));
		return;
	}
	if (room > IDLE_HANDLES) {
		record(series->target, "handles", PASSED,
		       words("the device has room for %d address handles", room));
		return;
	}
	if (!may_try(series, "handles"))
		return;
	for (int i = 0; i <= room && good; i++) {
		trial = (struct trial){ series->target, RDMA_PS_UDP, NOBODY, 1 };
		good = make_calls(&trial);
		end_trial(&trial);
	}
	trial.started_us = started_us;
	judge(series, "handles", &trial, good,
	      words("more lookups in a row than its %d address handles", room));
}

static void check_guid(const struct target *target)
{
	struct words own = read_file(words(DEVICES "/%s/node_guid", target->device).text);
	json_object *names = names_of(DEVICES "/*");
	const char *twin = NULL;

	for (size_t i = 0; i < length(names); i++) {
		const char *name = json_object_get_string(element(names, i));

		if (strcmp(name, target->device) &&
		    !strcmp(read_file(words(DEVICES "/%s/node_guid", name).text).text, own.text))
			twin = name;
	}
	if (!target->limits.node_guid)
		record(target, "guid", WARNED,
		       words("the node GUID is 0, so peers may take this host for another: assign one"));
	else if (twin)
		record(target, "guid", WARNED,
		       words("%s has the same node GUID, so equal QPNs look stale to a peer", twin));
	else
		record(target, "guid", PASSED, words("%s is set, and unique on this host", own.text));
	json_object_put(names);
}

static void check_driver(const struct target *target)
{
	uint32_t part = target->limits.vendor_part_id;

	if (target->limits.vendor_id == MELLANOX && (part == CONNECTX2_VF || part == CONNECTX3_VF))
		record(target, "driver", WARNED,
		       words("mlx4 with SR-IOV drops probes, so lost messages are repeated no sooner than with stock"));
}

/* These are the causes that point at a driver, and not at a consumer or a peer. */
static const char *const faults[] = {
	"cm_rx_errors/malformed", "cm_rx_errors/foreign_source", "cm_rx_errors/bad_gid",
	"cm_rx_errors/bad_pkey", "cm_rx_errors/no_route", "cm_rx_errors/no_memory",
	"cm_failures/send_failed", NULL
};

static const char *const repeats[] = {
	"cm_tx_retries/req", "cm_tx_retries/rep", "cm_tx_retries/sidr_req", NULL
};

struct counters {
	const char *const *names;
	bool missing;
	uint64_t values[ARRAY_SIZE(faults)];
};

static struct counters read_counters(const struct target *target, const char *const *names)
{
	struct counters counters = { names };

	for (size_t i = 0; names[i]; i++) {
		struct words value = read_file(words(DEVICES "/%s/ports/%u/%s", target->device,
						     target->port, names[i]).text);

		counters.missing |= !*value.text;
		counters.values[i] = strtoull(value.text, NULL, 10);
	}
	return counters;
}

/* Other traffic counts too, so growth is only a warning. */
static void check_counters(const struct series *series, const char *check,
			   const struct counters *before, const char *success, const char *hint)
{
	struct counters after = read_counters(series->target, before->names);

	if (before->missing || after.missing) {
		record(series->target, check, SKIPPED,
		       words("this ib_cm shows no such counters here"));
		return;
	}
	for (size_t i = 0; after.names[i]; i++) {
		if (after.values[i] > before->values[i]) {
			record(series->target, check, WARNED,
			       words("%s has grown by %" PRIu64 ": %s", after.names[i],
				     after.values[i] - before->values[i], hint));
			return;
		}
	}
	if (may_try(series, check))
		record(series->target, check, PASSED, words("%s", success));
}

void check_port(const struct target *target)
{
	struct counters old_faults = read_counters(target, faults);
	struct counters old_repeats = read_counters(target, repeats);
	struct series series = { target };

	check_guid(target);
	check_driver(target);
	if (options.peer_name && !target->peer_port) {
		record(target, "connect", SKIPPED,
		       words("for whole connections, run \"ibcm selftest serve\" at the peer"));
	} else {
		check_connection(&series);
		call_once(&series, "reject", RDMA_PS_TCP, REJECTS,
			  "with reason 28 and all private data");
		check_lookup(&series);
	}
	call_once(&series, "no-listener", RDMA_PS_TCP, NOBODY, "rejected with reason 8");
	call_once(&series, "no-service", RDMA_PS_UDP, NOBODY, "SIDR refused with status 1");
	if (options.peer_name)
		check_burst_to_peer(&series);
	else
		check_burst(&series);
	check_handles(&series);
	check_counters(&series, "drops", &old_faults,
		       "no message was malformed, misaddressed or unsendable", "see \"ibcm why\"");
	check_counters(&series, "repeats", &old_repeats, "no request or reply was sent twice",
		       "messages were lost, or answered late");
}

/* Drivers differ in how they report a VLAN and the version of IP. */
void check_further_address(const struct target *target)
{
	struct trial trial = { target, RDMA_PS_TCP, ACCEPTS, 1 };
	struct series series = { target };

	step(&series, "address", &trial, connect_and_close,
	     words("connected and closed at %s too", target->address.text));
	end_trial(&trial);
}

void check_host(void)
{
	json_object *module = loaded_module();
	struct utsname system;

	uname(&system);
	if (is(module, "module", "none"))
		record(NULL, "module", FAILED, words("ib_cm is not loaded: see \"ibcm status\""));
	else if (is(module, "module", "ours") &&
		 strchr(read_file("/sys/module/ib_core/taint").text, 'O'))
		record(NULL, "module", WARNED,
		       words("ours is loaded on a vendor's ib_core, which it was not built for"));
	else
		record(NULL, "module", PASSED,
		       words("%s, on Linux %s", string(module, "module"), system.release));
	json_object_put(module);
}
